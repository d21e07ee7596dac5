"""The short form of scripts/chaos.py."""

import pytest

from tests.lab.chaos import BRIEF, campaign


@pytest.mark.parametrize(("server", "kinds"), [("sshd", BRIEF[::2]), ("adbd", BRIEF[1::2])])
def test_faults_lose_no_result_double_none_and_get_none_wrong(server, kinds):
    found = campaign(server, seed=1, faults=3, kinds=kinds)
    assert found["wrong"] == []
    assert [found["made"][kind] for kind in kinds] == [1, 1, 1]

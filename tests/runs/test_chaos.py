"""The short form of scripts/chaos.py."""

import pytest

from tests.lab.chaos import BRIEF, campaign

LATE = ["slow case", "same case again", "retry", "exit", "very end"]


@pytest.mark.parametrize(("server", "kinds"), [("sshd", BRIEF[:-1:2]), ("adbd", BRIEF[1::2])])
def test_faults_lose_no_result_double_none_and_get_none_wrong(server, kinds):
    found = campaign(server, seed=1, faults=kinds, moments=["deployment", *LATE])
    assert found["wrong"] == []
    assert found["kinds"] == dict.fromkeys(kinds, 1)

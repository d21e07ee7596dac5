"""Two accounts with rights of their own on one board."""

import pytest

from tests.project import target


@pytest.mark.xdist_group("arm64_board")
def test_a_user_takes_the_lease_and_ends_a_reservation_that_root_made(project, arm64_board):
    keys = target(arm64_board, arm64_board.platform)
    del keys["workdir"]
    project.bundle("scripted", arm64_board.platform)
    project.configure({"root": keys | {"user": "root"}, "pi": keys})
    assert project.farm("exec", "root", "--", "true").status == 0
    assert project.farm("reserve", "root", "--state", "other").status == 0
    assert project.run("--target", "pi").causes == ["device-reserved"]
    assert project.farm("release", "pi", "--force").status == 0
    assert project.farm("exec", "pi", "--", "pwd").stdout.startswith("/var/tmp/farm-pi/")

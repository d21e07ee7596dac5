"""How often a warm run waits for the link. They are counted, so a busy machine changes nothing."""

import subprocess
import sys

import pytest

from tests.lab.turns import TurnTaking
from tests.project import target
from tests.runs.many_models import lay_out

# Renewals go by the clock, and the release would wait for one that is under way.
_WITHOUT_RENEWALS = """
from farm.targets import leases
leases.BEAT, leases.STALE = 1000, 5000
from farm.__main__ import run
run()
"""


def round_trips(project, link, summary="OK: 6 passed"):
    command = [sys.executable, "-c", _WITHOUT_RENEWALS, "run"]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as farm:
        count = link.count(farm)
        assert summary in farm.stdout.read()
    return count


@pytest.mark.parametrize("server", ["sshd", "dropbear"])
def test_a_few_cases_on_a_board(project, server, request):
    machine = request.getfixturevalue(server)
    project.bundle("scripted")
    board = target(machine)
    project.configure({"board": board})
    assert project.run().status == 0
    with TurnTaking(machine) as link:
        project.configure({"board": board | link.settings})
        assert 6 < round_trips(project, link) <= 14


def test_200_cases_of_which_50_crash(project, sshd):
    project.bundle("chained")
    board = target(sshd, env={"DEEDS": "segv pass pass pass " * 50, "DIARY": "/dev/null"})
    project.configure({"board": board})
    assert project.run("--case", "pass1").status == 0
    with TurnTaking(sshd) as link:
        project.configure({"board": board | link.settings})
        assert 6 < round_trips(project, link, "50 crashed") <= 20


def test_20_models_are_judged_and_timed(project, sshd):
    configure = lay_out(project, 20)
    board = target(sshd)
    configure(board)
    assert project.run().status == 0
    with TurnTaking(sshd) as link:
        configure(board | link.settings, timing=None)
        assert 6 < round_trips(project, link, "OK: 20 passed") <= 40
    assert [each["measured"] for each in project.stored().report["speed"]] == [True] * 20


def test_a_few_cases_on_a_phone_of_another_host(project, sshd, adbd, monkeypatch):
    project.bundle("scripted")
    phone = target(adbd)
    project.configure({"phone": phone})
    assert project.run().status == 0
    with TurnTaking(sshd, adbd) as link:
        (project.folder / ".ssh").mkdir()
        (project.folder / ".ssh/config").write_text(
            f"Host bench\nHostName 127.0.0.1\nPort {link.settings['port']}\n"
            f"IdentityFile {sshd.identity_file}\n"
            f"UserKnownHostsFile {link.settings['known_hosts']}\n"
        )
        monkeypatch.setenv("HOME", str(project.folder))
        project.configure({"phone": phone | {"via": "farm@bench"}})
        assert 6 < round_trips(project, link) <= 16

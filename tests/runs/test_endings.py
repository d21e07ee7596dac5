"""Every way that a case can end gets its verdict, on every transport, CPU and doctest."""

import pytest

from tests.project import NATIVE, target

CASES = 47


def run_endings(project, machine, platform=NATIVE, doctest="2.4.9", **keys):
    project.bundle("endings", platform, doctest=doctest)
    short = {"when": {"name": "timeout*"}, "timeout": "0.3s"}
    project.configure({"board": target(machine, platform, **keys)}, overrides=[short])
    run = project.run()
    wrong = [r for r in run.results if r["outcome"] != r["name"].partition(":")[0]]
    assert wrong == []
    assert len({(r["backend"], r["id"]) for r in run.results}) == len(run.results) == CASES
    assert (run.status, run.causes) == (1, [])
    return run


def test_on_every_transport(project, machine):
    run = run_endings(project, machine)

    assert run.result("passed: a check")["output"] == "a line of its own"
    assert run.result("passed: after a crash")["output"] == ""
    assert "last words" in run.result("crashed: segfault")["output"]
    assert run.result("crashed: segfault")["details"] == {"signal": "SIGSEGV"}
    assert run.result("crashed: exit(0)")["details"] == {"exit_status": 0}
    assert (
        run.result("timeout: silent")["output"].partition("\n[the device's log]")[0]
        == "about to hang"
    )
    assert run.result("timeout: silent")["details"]["timeout"] == 0.3
    lines = run.result("failed: a check")["output"].splitlines()
    assert lines[0] == "no end of line"
    assert lines[1].endswith(": ERROR: CHECK( 1 == 2 ) is NOT correct!")
    assert lines[2:] == ["  values: CHECK( 1 == 2 )", "  logged: a <note>"]
    assert "THREW exception: thrown & lost" in run.result("failed: an exception")["output"]
    long = run.result("passed: prints a lot")["output"]
    assert long.startswith("the head") and long.endswith("the tail") and len(long) <= 64_000


@pytest.mark.parametrize("doctest", ["2.4.8", "2.5.2"])
def test_with_other_doctests(project, local, doctest):
    run_endings(project, local, doctest=doctest)


def test_on_aarch64_over_ssh(project, sshd):
    run_endings(project, sshd, "linux-aarch64")


def test_on_armv7_over_adb(project, adbd):
    run_endings(project, adbd, "linux-armv7")


def test_with_more_slots_than_one_connection_has_channels(project, sshd):
    run_endings(project, sshd, slots=12)

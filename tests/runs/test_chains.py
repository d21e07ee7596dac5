"""The device goes on after a crash by itself, and that changes no verdict."""

import subprocess
import sys
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.lab.host import program
from tests.lab.quirks import Android11, Buildroot, chatty_board
from tests.project import eventually, target
from tests.runs.hanging import is_gone

CRASHES = "segv pass abort fail segv segv pass pass"
OUTCOMES = "crashed passed crashed failed crashed crashed passed passed"
PROCESSES = [[0], [1, 2], [3, 4], [5], [6, 7]]


class Start(NamedTuple):
    name: str
    process: str
    session: str

    @property
    def number(self):
        return int(self.name.lstrip("abcdefghijklmnopqrstuvwxyz-"))


class Lab:
    def __init__(self, project, machine, deeds, doctest="2.4.9", timeout="60s", env=(), **keys):
        self._project = project
        diary = machine.new_workdir()
        self._diary = machine.host_path(diary)
        project.bundle("chained", doctest=doctest)
        env = {"DEEDS": deeds, "DIARY": diary, **dict(env)}
        project.configure({"board": target(machine, env=env, **keys)}, timeout=timeout)

    def run(self, *arguments):
        """Gives the cases' outcomes in order, and then that of the exit if it has one."""
        self.finished = self._project.run(*arguments)
        outcomes = self.finished.outcomes
        names = [each.name for each in sorted(self.starts, key=lambda each: each.number)]
        return " ".join(outcomes[name] for name in dict.fromkeys([*names, *outcomes]))

    @property
    def starts(self):
        lines = self._diary.read_text().splitlines() if self._diary.exists() else []
        return [Start(*line.split()) for line in lines]

    @property
    def processes(self):
        return self._numbers_by(lambda start: start.process)

    @property
    def jobs(self):
        return self._numbers_by(lambda start: start.session)

    def _numbers_by(self, key):
        return [[each.number for each in group] for _, group in groupby(self.starts, key)]


def assert_one_job_follows_the_first_crash(lab):
    assert lab.run() == OUTCOMES
    assert (lab.processes, lab.jobs) == (PROCESSES, [[0], [1, 2, 3, 4, 5, 6, 7]])
    for name, crash in (("abort2", "SIGABRT"), ("segv4", "SIGSEGV")):
        result = lab.finished.result(name)
        assert result["details"]["signal"] == crash
        assert result["output"].startswith(f"I am {name}@")
        assert result["output"].count("@") == 1


def test_it_goes_on_by_itself(project, machine):
    assert_one_job_follows_the_first_crash(Lab(project, machine, CRASHES))


@pytest.mark.parametrize("kind", [Android11, chatty_board])
def test_on_devices_with_quirks(project, kind):
    with kind() as machine:
        assert_one_job_follows_the_first_crash(Lab(project, machine, CRASHES))


@pytest.mark.parametrize("doctest", ["2.4.8", "2.5.2"])
def test_with_other_releases_of_doctest(project, local, doctest):
    assert_one_job_follows_the_first_crash(Lab(project, local, CRASHES, doctest))


def test_among_cases_that_a_filter_brings_together(project, local):
    lab = Lab(project, local, "segv fail segv fail pass segv fail pass")
    assert lab.run("--case", "segv*,pass*") == "crashed crashed passed crashed passed"
    assert lab.jobs == [[0], [2, 4, 5, 7]]


def test_a_device_without_tee_is_told_after_each_crash(project):
    with Buildroot() as machine:
        (machine.folder / "bin/tee").unlink()
        lab = Lab(project, machine, CRASHES)
        assert lab.run() == OUTCOMES
        assert lab.jobs == lab.processes == PROCESSES


def test_a_process_that_leaves_another_behind_ends_the_chain(project, machine):
    lab = Lab(project, machine, "segv child-segv segv daemon-segv segv daemon-spoil")
    assert lab.run() == "crashed crashed crashed crashed crashed passed crashed"
    assert lab.jobs == [[0], [1], [2, 3], [4, 5]]
    assert lab.finished.result("DelegateUnitTests")["details"]["signal"] == "SIGABRT"


def run_with_ids_of_its_own(project):
    """In a PID namespace, where a case may choose the next id. Gives the outcomes."""
    unshare = [program("unshare", "util-linux"), "--map-root-user", "--pid", "--fork"]
    script = 'echo 20000 >/proc/sys/kernel/ns_last_pid; "$@"; exit'
    farm = [sys.executable, "-m", "farm", "run", "--json", "results.json"]
    command = [*unshare, "--mount-proc", "sh", "-ec", script, "sh", *farm]
    assert subprocess.run(command, cwd=project.folder, timeout=120).returncode == 1
    return list(project.read("results.json").outcomes.values())


def test_process_ids_that_wrap_round_neither_end_a_chain_nor_hide_a_child(project, local):
    lab = Lab(project, local, "segv wrap-segv segv wrap-child-segv segv pass")
    assert sorted(run_with_ids_of_its_own(project)) == [*["crashed"] * 5, "passed"]
    assert lab.jobs == [[0], [1, 2, 3], [4, 5]]


def test_a_child_in_another_group_is_killed_though_the_ids_wrap_round(project, local):
    Lab(project, local, "apart-wrap-lock-segv lock", timeout="5s")
    assert sorted(run_with_ids_of_its_own(project)) == ["crashed", "passed"]


@pytest.mark.parametrize(
    ("deed", "outcome", "details"),
    [
        ("kill", "crashed", {"signal": "SIGKILL"}),
        ("exit", "crashed", {"exit_status": 0}),
        ("group", "crashed", {"signal": "SIGUSR1"}),
        ("mute", "passed", {}),
        ("hang", "timeout", {"timeout": 1}),
        ("fragile-hang", "timeout", {"timeout": 1}),
    ],
)
def test_any_other_ending_is_judged_as_ever(project, local, deed, outcome, details):
    lab = Lab(project, local, f"segv segv pass {deed} segv fail", timeout="1s")
    assert lab.run() == f"crashed crashed passed {outcome} crashed failed"
    assert lab.finished.result(f"{deed}3")["details"].items() >= details.items()
    assert lab.jobs[1][:3] == [1, 2, 3]


@pytest.mark.parametrize("lie", ["2", "3", "4", "09"])
def test_false_totals_make_it_neither_skip_nor_repeat_a_verdict(project, local, lie):
    lab = Lab(project, local, "segv pass lie fail pass", env={"LIE": lie})
    assert lab.run() == "crashed passed crashed failed passed"
    assert lab.finished.result("lie2")["details"]["signal"] == "SIGSEGV"


def test_a_crash_whose_status_the_launcher_loses_is_confirmed_alone(project, machine):
    """toybox's `timeout` does this now and then."""
    lab = Lab(project, machine, "segv segv pass", launcher=["sh", "-c", '"$@" || exit 127', "sh"])
    assert lab.run() == "crashed crashed passed"
    assert lab.jobs == [[0], [0], [1], [1], [2]]


def test_the_chain_dies_with_farm(project, machine):
    """Even a process in a group of its own, such as a launcher may make."""
    lab = Lab(project, machine, "segv segv apart-hang pass")
    with project.start("run") as farm:
        eventually(lambda: len(lab.starts) == 3)
        hanging = lab.starts[2]
        ids = [machine.host_pid(int(each)) for each in (hanging.process, hanging.session)]
        farm.kill()
    eventually(lambda: all(is_gone(Path("/proc", str(each))) for each in ids))
    assert lab.jobs == [[0], [1, 2]]

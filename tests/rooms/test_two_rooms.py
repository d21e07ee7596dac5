"""Whole runs through a server and two workers, and what may happen to each part meanwhile."""

import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.lab import keeper
from tests.project import eventually
from tests.rooms.rig import PATIENCE, Rig, far_target, two_rooms, verdicts_in

pytestmark = pytest.mark.xdist_group("rooms")

CASES = ["one", "two", "three", "four", "five", "seven"]
BEFORE = 3
"""How many cases end before the one in which a board is held."""


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    with two_rooms(tmp_path_factory.mktemp("rooms")) as rig:
        rig.client.bundle("scripted")
        yield rig


@pytest.fixture
def rig(shared_rig):
    shared_rig.mend()
    yield shared_rig
    shared_rig.client.end_all()
    print(logs := shared_rig.logs())
    assert "Traceback" not in logs


class HeldRun:
    """A run that stands in one case on both boards until `go_on`. Each case notes that it began."""

    def __init__(self, rig: Rig, label: str, folder: Path) -> None:
        self.rig, self.label, self._folder = rig, label, folder
        self._hold = folder / "hold"

    def start(self, *arguments, more_targets=()) -> None:
        targets = dict(more_targets)
        for room in self.rig.rooms:
            (diary := self._folder / room.name).touch()
            wait = f"[ $(wc -l <{diary}) -le {BEFORE} ] || while [ -e {self._hold} ]"
            script = f"echo $CASE >>{diary}; {wait}; do sleep 0.1; done; false"
            targets[room.target] = far_target(room.name, env={"FAIL_IF": script})
        self._hold.touch()
        self.rig.client.configure(targets, timeout="10m")
        self.client = self.rig.start_run(self.label, *arguments)
        self._await(lambda: all(len(self.begun(room)) > BEFORE for room in self.rig.rooms))
        self._await(lambda: len(self.passed()) == 2 * BEFORE)

    def begun(self, room) -> list[str]:
        return (self._folder / room.name).read_text().split()

    def passed(self) -> list[tuple[str, str]]:
        """As the server has stored it."""
        results = self.rig.server.stored_run(self.label).results
        return sorted((r.cell.target, r.case.name) for r in results if r.outcome == "passed")

    def go_on(self) -> None:
        self._hold.unlink(missing_ok=True)

    def go_on_to_the_last_case(self) -> None:
        self.go_on()
        self._await(lambda: all(len(self.begun(room)) == len(CASES) for room in self.rig.rooms))

    def check_whole(self, cut_off=()) -> None:
        """Every case passed at its one attempt. Only one that was cut off in a room began twice."""
        stored = self.rig.server.stored_run(self.label)
        rooms = self.rig.rooms
        assert self.passed() == sorted((room.target, case) for room in rooms for case in CASES)
        assert len(stored.results) == len(rooms) * len(CASES)
        assert {(len(r.attempts), r.blame, *r.flags) for r in stored.results} == {(1, None)}
        assert (stored.exit_code, list(stored.problems)) == (0, [])
        for room in rooms:
            begun = self.begun(room)
            again = [begun[BEFORE]] if room in cut_off else []
            assert sorted(begun) == sorted(CASES + again)

    def check_client_saw_it_whole(self, cut_off=()) -> None:
        finished = self.client.wait()
        assert finished.status == 0, finished.stderr
        assert len(self.rig.report(self.label)["results"]) == len(self.passed())
        self.check_whole(cut_off)

    def _await(self, condition) -> None:
        eventually(lambda: condition() or not self.client.is_running, PATIENCE)
        assert condition(), self.client.said


@pytest.fixture
def to_hold(rig, tmp_path):
    run = HeldRun(rig, tmp_path.name, tmp_path)
    yield run
    run.go_on()


@pytest.fixture
def held(to_hold):
    to_hold.start()
    return to_hold


def findings(report):
    """All but times and process ids."""
    outputs = [re.sub(r"pid=\d+", "", result["output"] or "") for result in report["results"]]
    return list(zip(verdicts_in(report), outputs, strict=True))


def test_a_run_over_two_workers_gives_what_local_runs_in_the_rooms_give(rig):
    env = {"room-a": {"FAIL_AT": "one"}, "room-b": {"CRASH_AT": "four"}}
    # One file for both ways, so the client even has the boards' addresses and keys.
    targets = {room.target: {**room.reach, "env": env[room.name]} for room in rig.rooms}
    rig.client.configure(targets)
    config = rig.client.folder / "farm.yaml"

    far = rig.start_run("both").wait()

    report, local = rig.report("both"), []
    for room in rig.rooms:
        flags = ("--config", config, "--state", "local", "--json", "local.json")
        assert room.farm("run", "--target", room.target, *flags).status == far.status == 1
        local += findings(room.read("local.json").report)
    assert findings(report) == local
    outcomes = Counter(result["outcome"] for result in report["results"])
    assert outcomes == {"passed": 10, "failed": 1, "crashed": 1}
    for site in (rig.client, rig.server):
        login = [*site.host.inside, *rig.rooms[0].board.shell_command("true")]
        assert b"Connection refused" in subprocess.run(login, capture_output=True).stderr


def test_a_killed_worker_and_a_stopped_one_go_on_from_what_had_finished(rig, held):
    killed, stopped = rig.rooms
    killed.process.end()
    assert stopped.process.end(signal.SIGTERM).status == 143
    rig.mend()
    eventually(lambda: all(len(held.begun(room)) == BEFORE + 2 for room in rig.rooms), PATIENCE)
    held.go_on()

    held.check_client_saw_it_whole(cut_off=rig.rooms)


def test_the_boards_go_on_while_the_server_is_dead(rig, held):
    rig.server.process.end()
    held.go_on_to_the_last_case()
    assert len(held.passed()) == 2 * BEFORE
    rig.server.ensure_started()

    held.check_client_saw_it_whole()


def test_a_killed_temporal_is_started_again(rig, held):
    first = rig.server.temporal()
    keeper.send(signal.SIGKILL, [first])
    eventually(lambda: rig.server.temporal() not in (None, first), PATIENCE)
    held.go_on()

    held.check_client_saw_it_whole()


def test_a_room_that_is_cut_off_keeps_its_results(rig, held):
    room = rig.rooms[0]
    rig.network.part(room.host)
    held.go_on_to_the_last_case()
    eventually(lambda: len(held.passed()) == BEFORE + len(CASES), PATIENCE)
    assert held.client.is_running
    rig.network.join(room.host)

    held.check_client_saw_it_whole()


def test_a_client_that_dies_does_not_end_the_run(rig, held):
    held.client.end()
    held.go_on()

    eventually(lambda: rig.server.stored_run(held.label).finished, PATIENCE)
    held.check_whole()


def test_ctrl_c_stops_both_rooms_and_resume_runs_the_rest(rig, held):
    assert held.client.end(signal.SIGINT).status == 130
    outcomes = Counter(result["outcome"] for result in rig.report(held.label)["results"])
    assert outcomes == {"passed": 2 * BEFORE, "not_run": 2 * (len(CASES) - BEFORE)}
    held.go_on()

    resumed = rig.client.farm("run", "--server", rig.server.url, "--resume", held.label)

    assert resumed.status == 0, resumed.stderr
    held.check_whole(cut_off=rig.rooms)


def test_workers_that_never_come_or_stay_away_are_named_and_the_other_finishes(rig, to_hold):
    to_hold.start("--wait", "1s", more_targets={"board-c": far_target("room-c")})
    rig.network.part(rig.rooms[0].host)
    to_hold.go_on()

    finished = to_hold.client.wait()

    stored = rig.server.stored_run(to_hold.label)
    lost, absent = sorted(stored.problems, key=lambda problem: problem.target)
    assert (finished.status, lost.cause, absent.cause) == (3, "worker-lost", "worker-absent")
    assert "room-a" in lost.message and "room-c" in absent.message
    assert "room-a" in finished.stdout and "room-c" in finished.stdout
    assert Counter((result.cell.target, result.outcome) for result in stored.results) == {
        ("board-a", "passed"): BEFORE,
        ("board-a", "not_run"): len(CASES) - BEFORE,
        ("board-b", "passed"): len(CASES),
    }
    assert {each.status for each in stored.cells if each.cell.target == "board-c"} == {"not_run"}

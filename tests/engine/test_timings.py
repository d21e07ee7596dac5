"""When the scheduler has models timed, driven message by message."""

from pathlib import Path

import pytest

from farm.config import load_config
from farm.core.cells import COMMON, Case, Kind
from farm.core.errors import DeviceFault, DeviceLost, Fault
from farm.core.events import CaseFinished, ProblemFound
from farm.core.results import Outcome, Verdict
from farm.core.selection import Selection
from farm.engine import messages as m
from farm.engine.request import Request
from farm.engine.scheduling.scheduler import Scheduler
from farm.engine.work import Contents, WorkloadInfo

MODELS = [Case.named(Kind.MODEL, name) for name in ("one", "two")]
TARGET = "{transport: local, platform: linux-x86_64, backends: [CpuRef], slots: 2}"
PASSED = Verdict(Outcome.PASSED, details={"latency": 9.0})


class Lab:
    """Each target has one device and one workload, and all three share a number."""

    def __init__(self, folder: Path, targets="a", more=""):
        listed = "".join(f"  {name}: {TARGET}\n" for name in targets)
        text = f"tflite: [2.9]\nbundle: {{path: b}}\n{more}\ntargets:\n{listed}"
        (folder / "farm.yaml").write_text(text)
        config = load_config(folder / "farm.yaml")
        cells = [cell for cell in config.cells if cell.backend != COMMON]
        self.contents = [Contents({cell: MODELS}) for cell in cells]
        infos = [WorkloadInfo(config.target(cell.target), [cell]) for cell in cells]
        request = Request(
            config=config, selection=Selection(), cells=tuple(cells), state_dir=folder
        )
        self.events = []
        self.scheduler = Scheduler(request, infos, self.events.append)
        self.hear()

    def hear(self, *messages):
        """Gives the assignments that follow."""
        for message in messages:
            self.scheduler.handle(message)
        return [each for each in self.scheduler.orders() if isinstance(each, m.Assignment)]

    def connect(self, device):
        connected = m.Connected(device, m.Machine("boot", f"lease {device}"))
        return self.hear(connected, m.Installed(device, device, self.contents[device]))

    def judge(self, assignments, verdict=PASSED):
        judged = [m.CaseJudged(a.number, c, verdict) for a in assignments for c in a.batch.cases]
        return self.hear(*judged, *(m.BatchEnded(each.number) for each in assignments))

    def time(self, assignment, latency=1.0):
        assert assignment.alone
        assert assignment.batch.is_timing
        number = assignment.number
        timed = [
            m.ModelTimed(number, case, {"latency": latency}) for case in assignment.batch.cases
        ]
        return self.hear(*timed, m.BatchEnded(number))

    def first_timing(self):
        assert self.judge(self.connect(0)) == []
        [timing] = self.hear(m.InstallingEnded(0))
        return timing

    def details(self, target="a"):
        results = [each.result for each in self.events if isinstance(each, CaseFinished)]
        assert {result.outcome for result in results} == {Outcome.PASSED}
        assert not any(isinstance(event, ProblemFound) for event in self.events)
        return list({r.case: r.details for r in results if r.cell.target == target}.values())


def test_models_are_judged_together_and_then_timed_in_one_slot(tmp_path):
    lab = Lab(tmp_path)
    one, two = lab.connect(0)
    assert lab.hear(m.InstallingEnded(0)) == lab.judge([one]) == []
    [timing] = lab.judge([two])
    assert lab.time(timing) == []
    assert lab.details() == [{"latency": 1.0}] * 2
    assert lab.scheduler.done


def test_a_neighbour_that_turns_up_spoils_a_timing_and_gets_its_verdicts_first(tmp_path):
    lab = Lab(tmp_path, "ab")
    spoilt = lab.first_timing()
    assert lab.connect(1) == []
    theirs = lab.time(spoilt, 50.0)
    assert [(each.device, each.batch.is_timing) for each in theirs] == [(1, False)] * 2
    assert lab.judge(theirs) == []  # It is still deploying.
    out = lab.hear(m.InstallingEnded(1))
    while out:
        [alone] = out
        out = lab.time(alone)
    assert lab.details("a") == lab.details("b") == [{"latency": 1.0}] * 2


@pytest.mark.parametrize(
    "then",
    [m.DeviceFailed(0, DeviceFault("unreachable", "Gone.")), m.Refused(0, 0, Fault("x", "Full."))],
)
def test_a_device_lost_while_timing_costs_no_verdict_and_is_no_problem(tmp_path, then):
    lab = Lab(tmp_path)
    cut_off = m.BatchEnded(lab.first_timing().number, m.Interruption(m.Stage.LOADING))
    lab.hear(m.LinkLost(0, DeviceLost("It went.")), cut_off)
    lab.hear(then, m.InstallingEnded(0))
    assert lab.scheduler.done
    assert [each["not_timed"] for each in lab.details()] == [
        "the device was lost meanwhile",
        "the device could no longer run it",
    ]


def test_only_the_model_that_was_being_timed_is_not_timed_again_after_a_loss(tmp_path):
    lab = Lab(tmp_path)
    cut_off = m.BatchEnded(lab.first_timing().number, m.Interruption(m.Stage.IN_CASE, MODELS[1]))
    lab.hear(m.LinkLost(0, DeviceLost("It went.")), cut_off)
    lab.connect(0)
    [again] = lab.hear(m.InstallingEnded(0))
    lab.time(again)
    lost = {"latency": 9.0, "not_timed": "the device was lost meanwhile"}
    assert lab.details() == [{"latency": 1.0}, lost]


def test_a_deadline_during_timing_is_no_problem(tmp_path):
    lab = Lab(tmp_path)
    lab.first_timing()
    lab.scheduler.conclude(Fault("deadline", "Time is up."))
    assert lab.details() == [{"latency": 9.0, "not_timed": "the run was stopped first"}] * 2


@pytest.mark.parametrize(("more", "outcome"), [("timing: 0", Outcome.PASSED), ("", Outcome.FAILED)])
def test_what_is_not_timed(tmp_path, more, outcome):
    lab = Lab(tmp_path, more=more)
    lab.judge(lab.connect(0), Verdict(outcome, details=PASSED.details))
    assert lab.hear(m.InstallingEnded(0)) == []
    assert lab.scheduler.done

"""When the scheduler has models timed, driven message by message."""

import pytest

from farm.core.errors import DeviceFault, DeviceLost, Fault
from farm.core.results import Outcome, Verdict
from farm.engine import messages as m
from tests.engine.scheduled import MODELS, PASSED, Lab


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

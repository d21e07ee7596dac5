"""The engine under the simulator, and the simulator against faults that are planted for it."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from farm.core.results import ONLY_ON, Outcome
from farm.engine.messages import Machine, Stage
from farm.engine.scheduling import case_tracker, sibling_tries
from farm.engine.scheduling.case_planner import CasePlanner
from farm.engine.scheduling.exit_checks import ExitChecks
from farm.engine.scheduling.picks import Picks
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.scheduling.siblings import Siblings
from farm.engine.scheduling.suspects import Loss
from farm.engine.workloads import processes
from farm.engine.workloads.chaining import Chain
from farm.store import Store
from farm.targets.watching import _StepTimer
from tests.simulator.checks import Violation
from tests.simulator.scenarios import (
    Ailment,
    Blow,
    Does,
    ScriptedCase,
    case_named,
    draw_many_crashes,
    draw_unlike_siblings,
)
from tests.simulator.simulation import World, failure_of


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_every_run_ends_with_true_verdicts(first):
    for seed in range(first, first + 100):
        if failure := failure_of(seed):
            pytest.fail(failure, pytrace=False)


def test_a_sick_device_costs_no_verdict_and_excuses_no_failure():
    for seed in (*range(120), 135, 304, 707, 2906):
        if failure := failure_of(seed, draw_unlike_siblings):
            pytest.fail(failure, pytrace=False)


def test_a_device_that_goes_on_by_itself_gives_true_verdicts():
    for seed in range(60):
        if failure := failure_of(seed, draw_many_crashes):
            pytest.fail(failure, pytrace=False)


def _draw_crashes_in_one_slot(random):
    deeds = [Does.FAIL_IF_SPOILT, Does.FAIL_AT_FIRST, Does.CALL_EXIT, Does.CRASH_THE_EXIT]
    lab = draw_many_crashes(random, deeds)
    target = lab.config.targets[0]
    target = replace(target, devices=target.devices[:1], slots=1)
    return replace(lab, config=replace(lab.config, targets=(target,)), strikes=[], picks=None)


def test_a_chain_changes_neither_a_result_nor_a_process(monkeypatch):
    def summaries():
        worlds = [World(seed, _draw_crashes_in_one_slot).simulate() for seed in range(30)]
        results = [
            {(it.cell, it.case): (it.outcome, it.flags) for it in world.runs[-1].results}
            for world in worlds
        ]
        started = [[list(each.started) for each in world.processes] for world in worlds]
        return results, started, len({each.job for world in worlds for each in world.processes})

    *chained, fewer_jobs = summaries()
    monkeypatch.setattr(Chain, "script", lambda chain, program, numbering: program)
    *unchained, jobs = summaries()
    assert chained == unchained
    assert fewer_jobs < jobs - 30


def _draw_one_backend_failing_on_a1(suites, random):
    """The last case is in another backend's cell."""
    cases = [
        ScriptedCase(case_named(f"case_{number}", suite), Does.PASS, 0.15, (), is_known=False)
        for number, suite in enumerate(suites)
    ]
    ailments = {"a1": Ailment(Does.FAIL, [each.case.name for each in cases[:-1]], after=0)}
    lab = draw_unlike_siblings(random)
    config = replace(lab.config, retries=0)
    return replace(lab, config=config, cases=cases, strikes=[], ailments=ailments, lacking={})


@pytest.mark.parametrize(
    "suites",
    [["CpuRef"] * 8 + ["Plain"], [f"Suite{number}" for number in range(8)] + ["CpuRef"]],
    ids=["one suite", "many suites"],
)
def test_a_bug_that_shows_on_one_device_alone_is_not_taken_for_sickness(suites):
    draw = partial(_draw_one_backend_failing_on_a1, suites)
    runs = [World(seed, draw).simulate().runs[-1] for seed in range(10)]
    assert {each.details.get(ONLY_ON) for run in runs for each in run.results} == {None, "a1"}
    assert not any(run.problems for run in runs)


def test_a_restart_that_common_already_shows_is_not_charged_to_a_backend_on_a_resume():
    assert failure_of(69340) is None


def test_a_stop_keeps_a_crash_at_exit_that_farm_has_just_heard_of():
    assert failure_of(94780) is None


def test_a_seed_replays_exactly_whatever_the_hash_seed():
    program = (
        "from tests.simulator.simulation import World\n"
        "for seed in range(40): print(World(seed).simulate().trace())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
        )
        for hash_seed in "12"
    )
    assert first == second
    assert b"***" in first and b"resumes" in first


def test_its_store_holds_what_the_real_one_would(tmp_path):
    def summary(run):
        results = [(each.cell, each.case, each.outcome, each.attempts) for each in run.results]
        return results, [(each.status, len(each.unseen_exits)) for each in run.cells]

    outcomes = set()
    with Store(tmp_path) as store:
        for seed in range(40):
            world = World(seed).simulate()
            run = world.runs[-1]
            recorder = store.begin(run.selection, [each.cell for each in run.cells], run.criteria)
            for event in world.stored.events:
                recorder(event)
            recorder.finish()
            real = store.load(recorder.run_id)
            assert (summary(real), real.exit_code) == (summary(run), run.exit_code)
            outcomes |= {each.outcome for each in real.results}
    assert outcomes == set(Outcome) - {Outcome.SKIPPED}


def _always_in_case(device, machine, stage, alone):
    return Loss(device, machine, Stage.IN_CASE, alone)


_BY_FARM_S_CLOCK = [
    (_StepTimer, "is_up", lambda timer, limit: timer.seconds >= limit),
    (_StepTimer, "proves", lambda timer, limit: True),
    (_StepTimer, "was_ever_held_up", False),
]
# Each has what to replace, the deed and the blows that show it, and the check that must fail.
PLANTED = {
    "an exit is lost with the link": (
        [(ExitChecks, "check", lambda checks, unseen: checks.clear(unseen))],
        (Does.CRASH_THE_EXIT, [Blow.CUT], "green-exit"),
    ),
    "an exit is lost with farm": (
        [(RunningBatch, "take_exiting", lambda running: {})],
        (Does.HANG_THE_EXIT, [Blow.KILL_FARM], "green-exit"),
    ),
    "an overrun passes": (
        [(processes, "overran", lambda verdict, batch: False)],
        (Does.TAKE_JUST_TOO_LONG, [Blow.STALL], "false-pass"),
    ),
    "a pick that is gone is forgotten": (
        [(Picks, "missing_in", lambda picks, cell: [])],
        (Does.PASS, [Blow.CUT], "green-unrun"),
    ),
    "a link that drops is blamed on the case": (
        [(Machine, "has_restarted_since", lambda machine, earlier: True)],
        (Does.KILL_THE_LINK, [Blow.CUT], "false-restart"),
    ),
    "a case that had not started is blamed": (
        [(case_tracker, "Loss", _always_in_case)],
        (Does.PASS, [Blow.RESET], "false-restart"),
    ),
    "a neighbour is blamed": (
        [(Machine, "is_same_as", lambda machine, other: False)],
        (Does.RESTART, [Blow.STALL], "false-restart"),
    ),
    "a slow link is a timeout": (
        _BY_FARM_S_CLOCK,
        (Does.CHATTER, [Blow.SLOW_DOWN], "false-timeout"),
    ),
    "a freeze is a timeout": (_BY_FARM_S_CLOCK, (Does.PASS, [Blow.FREEZE], "false-timeout")),
    "a suspension is a timeout": (
        _BY_FARM_S_CLOCK,
        (Does.CHATTER, [Blow.SUSPEND_FARM], "false-timeout"),
    ),
}


def _distrust_all(planner, device, distrust=CasePlanner.distrust):
    for each in (device, "a0"):
        distrust(planner, each)


# By the check that must fail.
PLANTED_AMONG_SIBLINGS = {
    "sick-cost": [(CasePlanner, "distrust", lambda planner, device: None)],
    "excused": [(CasePlanner, "distrust", _distrust_all)],
    "false-sick": [
        (sibling_tries, "_CASES_FOR_PROOF", 1),
        (sibling_tries.SiblingTries, "_last_chances", lambda tries, record: []),
    ],
    "lacking": [(Siblings, "suits", lambda siblings, device, workload, batch: True)],
}


@pytest.mark.parametrize("fault", PLANTED)
def test_it_catches_a_planted_fault(fault, monkeypatch):
    replacements, (deed, blows, rule) = PLANTED[fault]
    _catch(monkeypatch, replacements, rule, deeds=[deed], blows=blows)


@pytest.mark.parametrize("rule", PLANTED_AMONG_SIBLINGS)
def test_it_catches_a_planted_fault_among_siblings(rule, monkeypatch):
    narrowing = {"draw": draw_unlike_siblings, "deeds": [Does.FAIL_AT_FIRST]}
    _catch(monkeypatch, PLANTED_AMONG_SIBLINGS[rule], rule, **narrowing)


def _catch(monkeypatch, replacements, rule, **narrowing):
    def broken_rule(seed):
        try:
            World(seed, **narrowing).simulate()
        except Violation as violation:
            return violation.rule
        return None

    with monkeypatch.context() as planted:
        for each in replacements:
            planted.setattr(*each)
        seed = next((seed for seed in range(300) if broken_rule(seed) == rule), None)
    assert seed is not None
    assert broken_rule(seed) is None

"""`farm import RUN.json`."""

import json
from datetime import timedelta
from itertools import permutations

import pytest
from msgspec.structs import replace

from farm.analysis.gate import as_baseline
from farm.core.criteria import Criteria
from farm.core.events import CaseFinished, CellListed
from farm.core.gate import Baseline, BriefResult, Gate, GateFinding, Topic
from farm.core.results import EXIT_UNSEEN, Outcome
from farm.core.runs import CellRecord, ExitStatus
from farm.core.selection import Selection
from farm.core.stacks import Frame
from farm.reports import render
from farm.store import Store
from tests.builders import CELL, STARTED, a_case, a_result, a_run
from tests.reports.nights import a_rich_night
from tests.stacks import a_crash, in_delegate
from tests.store.test_upgrade import REPORTS


def a_night(day=0, outcome=Outcome.PASSED, microseconds=1, **fields):
    started = STARTED + timedelta(days=day, microseconds=microseconds)
    times = {"started": started, "finished": started + timedelta(minutes=1)}
    fields = {"id": f"{started:%Y%m%d-%H%M%S}", "label": "nightly", **times, **fields}
    return replace(a_run(a_result(outcome=outcome)), **fields)


def a_gate():
    flaky = frozenset((CELL, name) for name in "abcdef")
    finding = GateFinding(Topic.REGRESSED, CELL, a_case(), None, BriefResult(Outcome.FAILED))
    criteria = Criteria(baseline=Baseline("20250113-031500", "nightly", "abc", flaky))
    return a_night(0, Outcome.FAILED, criteria=criteria, gate=Gate(findings=(finding,)))


def a_stopped_run():
    unseen = a_result("binary", Outcome.NOT_RUN, cause=EXIT_UNSEEN)
    left = a_result(outcome=Outcome.NOT_RUN, cause="interrupted")
    cell = CellRecord(CELL, True, (left,), "9f2c", {"tflite": "2.7.0"}, unseen_exits=[unseen])
    return a_night(cells=[cell], stopped_with=ExitStatus.SIGTERM, config="lab", revision="abc")


def a_night_with_a_stack():
    frames = [in_delegate("Add::Execute"), Frame(None, None, None, "libc.so.6")]
    crashes = (a_crash("Add", frames), a_crash("Pad", why="no core was written"))
    return a_night(cells=a_run(*crashes).cells)


def bring(desk, *runs):
    for run in runs:
        assert desk.farm("import", desk.save(render(run, "json"))) == 0, desk.err


def stored(desk, name=None):
    with Store(desk.folder / ".farm") as store:
        return store.load(name)


def ids(desk):
    with Store(desk.folder / ".farm") as store:
        return [each.id for each in store.entries()]


@pytest.mark.parametrize("make", [a_rich_night, a_gate, a_stopped_run, a_night_with_a_stack])
def test_a_run_comes_back_as_it_was(desk, make):
    bring(desk, make(), make())
    assert "already stored" in desk.out
    assert ids(desk) == [make().id]
    assert render(stored(desk), "json") == render(make(), "json")
    assert desk.farm("report", "--format", "html", "-o", "page.html") == 0, desk.err


@pytest.mark.parametrize("then", REPORTS, ids=lambda report: report["run"])
def test_a_report_of_the_first_release(desk, then):
    for _ in range(2):
        assert desk.farm("import", desk.save(json.dumps(then))) == 0, desk.err
    assert ids(desk) == [then["run"]]
    now = json.loads(render(stored(desk), "json"))
    for key in ("started", "finished", "exit_code", "label", "imported"):
        assert now[key] == then[key]
    for key in ("cells", "results", "problems"):
        assert all(old.items() <= new.items() for old, new in zip(then[key], now[key], strict=True))


def test_its_failures_have_rerun_commands(desk):
    bring(desk, a_night(0, Outcome.FAILED))
    assert desk.farm("report") == 0
    assert "farm run --target rpi4 --tflite 2.7 --backend CpuAcc" in desk.out


def test_two_jobs_of_one_second_both_survive(desk):
    one, other = a_night(), a_night(microseconds=2)
    bring(desk, one, other, one, other)
    assert ids(desk) == [f"{one.id}-002", one.id]


def test_a_gate_keeps_its_baseline_when_another_job_has_taken_its_id(desk):
    other, baseline = a_night(0, Outcome.FAILED, microseconds=2), a_night()
    gate = a_night(1, Outcome.FAILED, criteria=Criteria(baseline=as_baseline(baseline, {})))
    bring(desk, other, gate)
    assert desk.farm("diff", "--strict") == 2
    bring(desk, baseline)
    assert desk.farm("diff", "--strict") == 1


@pytest.mark.parametrize("days", list(permutations(range(3))))
def test_runs_take_their_place_in_time(desk, days):
    nights = [a_night(0), a_night(1), a_night(2, Outcome.FAILED)]
    bring(desk, *(nights[day] for day in days))
    assert [stored(desk, f"nightly~{n}").id for n in (2, 1, 0)] == [each.id for each in nights]
    assert desk.farm("diff", "--format", "json") == 1
    assert nights[1].id in desk.out
    assert nights[0].id not in desk.out


def test_a_run_under_way_goes_on_while_an_earlier_one_arrives(desk):
    with Store(desk.folder / ".farm") as store:
        recorder = store.begin(Selection(), [CELL], label="nightly")
        recorder(CellListed(CELL))
        recorder.flush()
        bring(desk, a_night())
        recorder(CaseFinished(a_result(outcome=Outcome.FAILED)))
        recorder.finish()
    assert [stored(desk, name).exit_code for name in ("nightly~1", "nightly")] == [0, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_state_of_a_run_is_kept(desk, order):
    bring(desk, *[a_night(0, Outcome.NOT_RUN, finished=None), a_night(0, Outcome.FAILED)][::order])
    assert (len(ids(desk)), stored(desk).exit_code) == (1, 1)


FAILED = render(a_night(0, Outcome.FAILED), "json")
UNCHECKED = {k: v for k, v in json.loads(FAILED).items() if k not in ("record", "checksum")}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (FAILED[:-20], "cut short"),
        (FAILED * 2, "more than a report"),
        (FAILED.replace('"failed"', '"passed"').replace('code": 1', 'code": 0'), "checksum"),
        (json.dumps(UNCHECKED | {"exit_code": 0}), "do not bear out"),
        (json.dumps(UNCHECKED | {"exit_code": 0, "results": []}), "counts"),
        (json.dumps(UNCHECKED | {"cells": []}), "none of its cells"),
        (json.dumps(UNCHECKED | {"run": "../x"}), "not the id"),
        (json.dumps(UNCHECKED | {"started": "2025-01-14T03:15:00"}), "started"),
        (json.dumps(UNCHECKED | {"schema": 2}), "Upgrade"),
        (json.dumps(UNCHECKED | {"schema": "1"}), "not a whole number"),
        (json.dumps(UNCHECKED).replace('"details": {}', '"details": {"latency": ""}'), "latency"),
        ('{"tests": 3}', "not the report of a run"),
        ("[" * 100_000, "cannot be read"),
        ("[doctest] Status: SUCCESS!", "--target and --tflite"),
    ],
    ids=lambda value: value[:24],
)
def test_one_unfit_file_and_nothing_is_stored(desk, text, why):
    good = desk.folder / "good.json"
    good.write_text(render(a_night(1), "json"))
    assert desk.farm("import", good, desk.save(text)) == 2
    assert why in " ".join(desk.err.split())
    assert ids(desk) == []


def test_layout_and_encoding_do_not_matter(desk):
    text = json.dumps(json.loads(FAILED), indent=1, sort_keys=True).replace(": 0.0,", ": 0,")
    assert desk.farm("import", desk.save(text.encode("utf-16"))) == 0, desk.err
    assert render(stored(desk), "json") == FAILED


def test_a_report_is_not_taken_for_a_log(desk):
    assert desk.attempt(FAILED) == 2
    assert "without --target" in " ".join(desk.err.split())

"""What a gate answers, for runs in a real store."""

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from farm.analysis.diff import diff_runs
from farm.analysis.gate import as_baseline, decide_gate
from farm.core.cells import Case, Kind
from farm.core.criteria import Criteria
from farm.core.gate import Baseline, Doubt, Topic
from farm.core.results import Flag, Outcome
from farm.core.runs import ExitStatus
from farm.core.selection import Selection
from farm.core.speed import Comparison, Level, Measurement, Method, Speed, SpeedFinding
from farm.reports import render
from farm.reports.markdown import LIMIT
from tests.builders import CELL, a_case, a_result
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped

KNOWN = {"flags": (Flag.EXPECTED,)}
OTHER_VARIANT = replace(CELL, variant=(("release", "23.08"),))


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def said(gate):
    return gate.answer, *(f"{each.topic} {each.case.name}" for each in gate.findings)


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ([passed()], [passed()], ("passed",)),
        ([failed()], [failed()], ("passed",)),
        ([failed()], [passed()], ("passed",)),
        ([crashed(cause="segfault")], [failed()], ("passed",)),
        ([failed(**KNOWN)], [failed()], ("passed",)),
        ([not_run()], [passed()], ("passed",)),
        ([not_run()], [failed(**KNOWN)], ("passed", "excused Add")),
        ([passed()], [failed(**KNOWN)], ("passed", "excused Add")),
        ([passed()], [passed(flags=(Flag.FLAKY,))], ("passed", "flaky Add")),
        ([passed(), passed("Pad")], [passed()], ("passed", "gone Pad")),
        ([passed(), skipped("Pad")], [passed(), skipped("Pad")], ("passed",)),
        ([passed(), crashed(BINARY)], [passed(), crashed(BINARY)], ("passed",)),
        ([passed()], [failed()], ("failed", "regressions Add")),
        ([failed()], [crashed()], ("failed", "regressions Add")),
        ([failed(cause="a", **KNOWN)], [failed(cause="b")], ("failed", "regressions Add")),
        ([passed()], [passed(), failed("Pad")], ("failed", "regressions Pad")),
        ([passed()], [passed(), crashed(BINARY)], ("failed", f"regressions {BINARY.name}")),
        ([not_run()], [passed(), crashed(BINARY)], ("undecided", f"uncompared {BINARY.name}")),
        ([not_run()], [failed()], ("undecided", "uncompared Add")),
        ([skipped()], [failed()], ("undecided", "uncompared Add")),
        ([failed(cell=OTHER_VARIANT)], [failed()], ("undecided", "uncompared Add")),
        ([failed(cause="a")], [failed(cause="b")], ("undecided", "uncompared Add")),
        ([passed(), passed("Pad")], [passed(), skipped("Pad")], ("undecided", "no_verdict Pad")),
        ([passed()], [failed(), not_run("Pad")], ("undecided", "regressions Add")),
        ([skipped()], [skipped()], ("undecided",)),
        ([passed()], [], ("undecided", "gone Add")),
    ],
)
def test_the_answer(nights, before, now, expected):
    baseline = nights.run(*before)
    assert said(decide_gate(diff_runs(nights.run(*now), baseline))) == expected


@pytest.mark.parametrize("how", [{"listed": False}, {"selection": Selection(cases=("Add",))}])
def test_a_baseline_that_never_looked_for_a_case_does_not_make_it_new(nights, how):
    baseline = nights.run(passed(), **how)
    gate = decide_gate(diff_runs(nights.run(passed(), failed("Pad")), baseline))
    assert said(gate) == ("undecided", "uncompared Pad")


@pytest.mark.parametrize("end", [{"finished": None}, {"stopped_with": ExitStatus.SIGINT}])
def test_a_run_that_was_cut_short_never_passes(nights, end):
    baseline, run = nights.run(passed()), nights.run(passed())
    assert decide_gate(diff_runs(replace(run, **end), baseline)).doubts == (Doubt.UNFINISHED,)


def test_fail_on_holds_for_a_known_failure_that_now_passes(nights):
    baseline, flags = nights.run(failed(**KNOWN)), (Flag.UNEXPECTED_PASS,)
    run = nights.run(passed(flags=flags), criteria=Criteria(fail_on=flags))
    assert said(decide_gate(diff_runs(run, baseline))) == ("failed", "regressions Add")


def model(outcome=Outcome.PASSED, name="net", setup=None, file="a", **details):
    """It was timed if it has a `setup`."""
    if setup:
        measured = Measurement("run", "board", None, 0.01)
        details["speed"] = to_builtins(Speed(setup, measured, Level(measured, "run")))
    return a_result(Case.named(Kind.MODEL, name), outcome, details={"model_hash": file, **details})


TIMED, OTHER = model(setup="usual"), model(name="other", setup="usual")
COUNTED = model(total_ops=1, delegated_ops=1, fallback_ops={})


@pytest.mark.parametrize(
    ("flag", "before", "now", "why"),
    [
        (Flag.SLOWER, [TIMED], [TIMED], None),
        (Flag.SLOWER, [OTHER], [TIMED, OTHER], None),
        (Flag.SLOWER, [model(Outcome.FAILED)], [TIMED], None),
        (Flag.SLOWER, [model(Outcome.FAILED)], [model(Outcome.FAILED)], None),
        (Flag.SLOWER, [TIMED], [model(setup="new", file="b")], None),
        (Flag.SLOWER, [model(), OTHER], [model(), OTHER], None),
        (Flag.SLOWER, [model()], [model()], "was not timed"),
        (Flag.SLOWER, [TIMED, OTHER], [model(), OTHER], "was not timed"),
        (Flag.SLOWER, [TIMED], [model(not_timed="the device was lost")], "device was lost"),
        (Flag.SLOWER, [model()], [TIMED], "baseline did not time it"),
        (Flag.SLOWER, [model(Outcome.NOT_RUN)], [TIMED], "did not run in the baseline"),
        (Flag.SLOWER, [TIMED], [model(setup="new")], "other inputs, options"),
        (Flag.LESS_DELEGATED, [COUNTED], [COUNTED], None),
        (Flag.LESS_DELEGATED, [COUNTED], [model()], "not counted"),
        (Flag.LESS_DELEGATED, [model(Outcome.NOT_RUN)], [COUNTED], "did not run in the baseline"),
    ],
)
def test_a_gate_on_speed_or_coverage_passes_only_what_it_compared(nights, flag, before, now, why):
    baseline, run = nights.run(*before), nights.run(*now)
    assert decide_gate(diff_runs(run, baseline)).answer == "passed"
    gate = decide_gate(diff_runs(replace(run, criteria=Criteria(fail_on=(flag,))), baseline))
    assert said(gate) == (("undecided", "unmeasured net") if why else ("passed",))
    assert all(why in each.note for each in gate.findings)


def test_a_gate_that_fails_on_a_slowdown_offers_to_search_for_it(nights):
    baseline = nights.run(TIMED, revision="aaa")
    measured = Measurement("later", "board", None, 0.02)
    figures = {"run": "run", "bundle": None, "ratio": 2, "before": 0.01, "now": 0.02}
    found = Comparison(finding=SpeedFinding.SLOWER, way=Method.IN_TURN, **figures)
    speed = Speed("usual", measured, Level(measured, "run"), (found,))
    slower = replace(model(speed=to_builtins(speed)), flags=(Flag.SLOWER,))
    criteria = Criteria(fail_on=(Flag.SLOWER,), baseline=Baseline(baseline.id, revision="aaa"))
    run = nights.run(slower, criteria=criteria, revision="bbb")
    run = replace(run, gate=decide_gate(diff_runs(run, baseline)))
    assert said(run.gate) == ("failed", "regressions net")

    cell = "--target rpi4 --tflite 2.7 --backend CpuAcc"
    offer = f"farm bisect --good aaa --bad bbb {cell} --model net --slower"
    assert offer in render(run, "terminal")
    assert offer in render(run, "markdown")


def test_a_failure_by_chance_in_the_baseline_excuses_nothing(nights):
    nights.run(passed(flags=(Flag.FLAKY,)), passed("Pad", flags=(Flag.FLAKY,)), passed("Mul"))
    nights.run(passed(), failed("Pad"), passed("Mul"))
    failures = failed(), failed("Pad"), failed("Mul")
    baseline = nights.run(*failures)
    nights.run(passed("Mul", flags=(Flag.FLAKY,)))  # It is later, so no part of that history.
    taken = as_baseline(baseline, nights.store.troubled_cases(baseline))
    assert taken.flaky == {(CELL, a_case(name).id) for name in ("Add", "Pad")}

    gate = decide_gate(
        diff_runs(nights.run(*failures, criteria=Criteria(baseline=taken)), baseline)
    )
    assert (said(gate), gate.old_failures) == (("undecided", "uncompared Add"), 2)


def test_a_gate_with_no_stored_answer_is_undecided(nights):
    run = nights.run(passed(), criteria=Criteria(baseline=Baseline("earlier")))
    assert run.exit_code == nights.store.runs(1)[0].exit_code == 3
    assert render(run, "markdown").startswith("# Gate undecided")


def test_a_baseline_is_kept_as_long_as_its_gate(nights):
    first, second, third = (nights.run(passed()).id for _ in range(3))
    for _ in range(30):
        nights.run(passed(), criteria=Criteria(baseline=Baseline(first)))
    assert nights.store.prune(1, sparing=second) == [third]


def test_a_flood_of_findings_fits_a_comment_and_stays_text(nights):
    names = [f"<b>@someone {number} {'é' * 200}" for number in range(150)]
    baseline = nights.run(*map(passed, names), *(passed(f"old {name}") for name in names))
    criteria = Criteria(baseline=Baseline(baseline.id, "<b>@night"))
    run = nights.run(*(failed(name, output=name * 9) for name in names), criteria=criteria)
    run = replace(run, gate=decide_gate(diff_runs(run, baseline)))
    assert len(run.gate.about(Topic.GONE)) == 150

    markdown = render(run, "markdown")
    assert len(markdown.encode()) <= LIMIT
    below_the_fold = markdown.rpartition("</details>\n\n")[2]
    assert below_the_fold.startswith(f"`farm report {run.id} ")
    assert below_the_fold.endswith("` has everything.\n")
    assert markdown.startswith("# Gate failed: 150 regressions against `<b>@night`")
    assert "### Gone" in markdown and "<b>@" not in render(run, "html")

import pytest
from msgspec.structs import replace

from farm.analysis.usability import Usability, answer_for
from farm.analysis.versions import Axis, Dependence, Dependences, steps, versions_of
from farm.core.cells import Cell
from farm.core.results import Flag, Outcome
from farm.core.runs import CellRecord
from tests.builders import CELL, a_result, a_run

PASSED, FAILED, NOT_RUN = Outcome.PASSED, Outcome.FAILED, Outcome.NOT_RUN


def on(tflite, target="rpi4", backend="CpuAcc", **outcomes):
    cell = Cell(target, tflite, backend)
    return [a_result(f"{name}_{backend}", outcome, cell) for name, outcome in outcomes.items()]


def names(results):
    return [result.case.name.partition("_")[0] for result in results]


def test_versions_go_by_age():
    run = a_run(*on("nightly", A=PASSED), *on("2.10", A=PASSED), *on("2.9", A=PASSED))
    assert versions_of(run) == ["2.9", "2.10", "nightly"]


def test_a_step_passes_over_a_version_in_which_nothing_ran():
    [step] = steps(
        a_run(
            *on("2.5", Broken=PASSED, Fixed=FAILED, Gone=PASSED, Unsure=FAILED, Same=FAILED),
            *on("2.7", Broken=NOT_RUN),
            *on("2.9", Broken=FAILED, Fixed=PASSED, New=PASSED, Unsure=NOT_RUN, Same=FAILED),
        )
    )
    assert (step.before.tflite, step.after.tflite) == ("2.5", "2.9")
    found = (step.broken, step.fixed, step.added, step.removed, step.only_before, step.only_after)
    assert [*map(names, found)] == [["Broken"], ["Fixed"], ["New"], ["Gone"], ["Unsure"], []]


def test_a_case_that_fails_in_another_way_is_a_change():
    old = on("2.5", Worse=FAILED, Other=FAILED, Same=FAILED)
    worse, other, same = on("2.7", Worse=Outcome.CRASHED, Other=FAILED, Same=FAILED)
    [step] = steps(a_run(*old, worse, replace(other, cause="wrong-values"), same))
    assert (names(step.altered), step.changed) == (["Worse", "Other"], True)


def test_absence_from_a_partial_cell_is_neither_a_fix_nor_a_removal():
    log = CellRecord(CELL, True, on("2.7", B=FAILED), unnamed={PASSED: 9})
    [step] = steps(a_run(*on("2.5", A=FAILED), cells=[log]))
    assert (step.fixed, step.removed, names(step.only_before)) == ([], [], ["A"])


@pytest.mark.parametrize(
    ("axis", "fails"),
    [
        (Axis.VERSION, lambda tflite, target, backend: tflite == "2.7"),
        (Axis.BACKEND, lambda tflite, target, backend: backend == "CpuAcc"),
        (Axis.DEVICE, lambda tflite, target, backend: target == "rpi4"),
    ],
)
def test_a_failure_follows_the_one_thing_whose_change_makes_it_pass(axis, fails):
    results = [
        result
        for tflite in ("2.5", "2.7")
        for target in ("rpi4", "phone")
        for backend in ("CpuRef", "CpuAcc")
        for result in on(
            tflite, target, backend, A=FAILED if fails(tflite, target, backend) else PASSED
        )
    ]
    failures = [result for result in results if result.outcome is FAILED]
    others = [each for each in Axis if each is not axis]
    assert Dependences(a_run(*results)).of(failures) == Dependence([axis], others)


def test_a_lone_cell_says_nothing_of_what_a_failure_follows():
    results = on("2.7", A=FAILED)
    assert Dependences(a_run(*results)).of(results) == Dependence([], [])


def test_a_failure_from_another_cause_says_nothing_of_what_this_one_follows():
    [old], [new] = on("2.5", A=FAILED), on("2.7", A=FAILED)
    assert Dependences(a_run(old, new)).of([new]) == Dependence([], [Axis.VERSION])
    assert Dependences(a_run(replace(old, cause="xnnpack-first"), new)).of([new]) == Dependence(
        [], []
    )


def test_one_failure_that_a_console_log_shares_does_not_speak_for_the_rest():
    log = CellRecord(CELL, True, on("2.7", A=FAILED), unnamed={PASSED: 9})
    failures = on("2.5", A=FAILED, B=FAILED, C=FAILED)
    spreads = Dependences(a_run(*failures, cells=[log]))
    assert spreads.of(failures) == Dependence([], [])
    assert spreads.of(failures[:1]) == Dependence([], [Axis.VERSION])


KNOWN = a_result("K", FAILED, flags=(Flag.EXPECTED,))
BYPASSED = a_result("B", flags=(Flag.FALLBACK,), output="Operator DELEGATE [51] is not supported")


@pytest.mark.parametrize(
    ("results", "usability"),
    [
        ([a_result()], Usability.USABLE),
        ([a_result(), KNOWN], Usability.KNOWN_FAILURES),
        ([KNOWN], Usability.UNPROVEN),
        ([a_result(), BYPASSED], Usability.UNPROVEN),
        ([a_result(), a_result("N", NOT_RUN)], Usability.UNPROVEN),
        ([a_result("F", FAILED), a_result("N", NOT_RUN)], Usability.NOT_USABLE),
        ([a_result("S", Outcome.SKIPPED)], Usability.UNTESTED),
    ],
)
def test_only_what_ran_and_passed_in_the_delegate_is_usable(results, usability):
    run = a_run(*results)
    assert answer_for(run.cells[0], run).usability is usability

import pytest
from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.analysis.expectations import stale_expectations
from farm.core.criteria import Criteria, Expectation
from farm.core.results import Flag, Outcome
from farm.core.runs import ExitStatus
from farm.core.selection import Selection
from tests.builders import a_result, a_run

PROD = Expectation("Old.", name=("prod*",), tflite=("2.7",), outcomes=(Outcome.FAILED,))


def judged(*results, entries=(PROD,), fail_on=()):
    criteria = Criteria(expectations=entries, fail_on=fail_on)
    return replace(a_run(*(diagnose(result, criteria) for result in results)), criteria=criteria)


@pytest.mark.parametrize(
    ("outcome", "flags", "status"),
    [
        (Outcome.FAILED, (Flag.EXPECTED,), ExitStatus.OK),
        (Outcome.CRASHED, (), ExitStatus.FAILURES),
        (Outcome.PASSED, (Flag.UNEXPECTED_PASS,), ExitStatus.OK),
        (Outcome.SKIPPED, (), ExitStatus.OK),
    ],
)
def test_an_entry_excuses_only_the_outcome_that_it_names(outcome, flags, status):
    run = judged(a_result("Prod", outcome))
    assert (run.results[0].flags, run.exit_code) == (flags, status)


def test_nothing_excuses_a_case_that_did_not_run():
    run = judged(a_result("Prod", Outcome.NOT_RUN), entries=(Expectation("Anything."),))
    assert (run.results[0].flags, run.exit_code) == ((), ExitStatus.INCOMPLETE)


def test_an_entry_narrowed_by_cause_hides_no_other():
    entries = (Expectation("Old.", causes=("tflite-too-old",)),)
    old = a_result("A", Outcome.FAILED, output="Op builtin_code out of range: 150")
    run = judged(old, a_result("B", Outcome.FAILED), entries=entries)
    assert [result.details.get("known") for result in run.results] == ["Old.", None]


def test_fail_on_makes_a_flag_fail_the_run():
    assert judged(a_result("Prod"), fail_on=(Flag.UNEXPECTED_PASS,)).exit_code == 1
    assert judged(a_result("Prod"), fail_on=(Flag.FLAKY,)).exit_code == 0


@pytest.mark.parametrize(
    ("results", "why"),
    [
        ([a_result("Prod", Outcome.FAILED), a_result("Prod2")], []),
        ([a_result("Prod")], ["its cases passed"]),
        ([a_result("Prod", flags=(Flag.FLAKY,))], []),
        ([a_result("Prod", Outcome.CRASHED)], ["its cases now fail in another way"]),
        ([a_result("Add")], ["it names no case"]),
        ([a_result("Prod"), a_result("Prod2", Outcome.NOT_RUN)], []),
    ],
)
def test_an_entry_is_stale_only_when_its_cases_have_had_their_chance(results, why):
    assert [stale.why for stale in stale_expectations(judged(*results))] == why


def test_an_entry_outside_the_selection_is_not_stale():
    run = replace(judged(a_result("Add")), selection=Selection(cases=("Add",)))
    assert stale_expectations(run) == []

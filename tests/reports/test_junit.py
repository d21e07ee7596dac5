from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import Criteria
from farm.core.results import Flag, Outcome, Problem
from farm.core.runs import CellRecord, Run
from farm.reports import render
from tests.builders import CELL, a_case, a_result, a_run


def cases_in(run: Run) -> list[ElementTree.Element]:
    return list(ElementTree.fromstring(render(run, "junit").encode("ascii")).iter("testcase"))


def test_snapshot(bad_night, snapshot):
    snapshot("junit.xml", render(bad_night, "junit"))


@pytest.mark.parametrize(
    ("outcome", "flags", "elements"),
    [
        (Outcome.PASSED, (), []),
        (Outcome.FAILED, (), ["failure"]),
        (Outcome.FAILED, (Flag.EXPECTED,), ["skipped"]),
        (Outcome.CRASHED, (), ["error"]),
        (Outcome.CRASHED, (Flag.EXPECTED,), ["skipped"]),
        (Outcome.TIMEOUT, (Flag.EXPECTED,), ["skipped"]),
        (Outcome.TIMEOUT, (), ["error"]),
        (Outcome.SKIPPED, (), ["skipped"]),
        (Outcome.NOT_RUN, (), ["error"]),
    ],
)
def test_outcomes(outcome, flags, elements):
    [case] = cases_in(a_run(a_result(outcome=outcome, flags=flags)))
    assert [child.tag for child in case] == elements


def test_a_cell_that_was_not_listed_is_an_error_that_gives_its_problem():
    problems = [
        Problem("rpi4", "2.5", "bundle-missing", "Build it."),
        Problem("rpi4", None, "unreachable", "Plug it in."),
    ]
    [case] = cases_in(a_run(cells=[CellRecord(CELL, listed=False)], problems=problems))
    assert case.findtext("error") == "rpi4: unreachable\nPlug it in."


def test_messages_give_cause_blame_reason_and_what_failed_the_run(rich_night):
    messages = {
        (child.tag, child.get("message").split(": ERROR")[0])
        for case in cases_in(rich_night)
        for child in case
        if child.get("message")
    }
    assert messages >= {
        ("failure", "failed (xnnpack-first); blame: the bundle"),
        ("skipped", "failed (tflite-too-old, expected); blame: TFLite; known: No GELU yet."),
        (
            "failure",
            "passed (unexpected_pass); fails the run by --fail-on unexpected_pass; "
            "known: No GELU yet.",
        ),
    }


def test_a_known_failure_is_red_where_it_fails_the_run():
    run = a_run(a_result(outcome=Outcome.CRASHED, flags=(Flag.EXPECTED,)))
    [case] = cases_in(replace(run, criteria=Criteria(fail_on=(Flag.EXPECTED,))))
    assert [child.tag for child in case] == ["error"]


def test_cases_that_a_log_only_counts_are_not_lost():
    record = CellRecord(CELL, True, unnamed={Outcome.PASSED: 85, Outcome.FAILED: 2})
    [suite] = ElementTree.fromstring(render(a_run(cells=[record]), "junit"))
    properties = {each.get("name"): each.get("value") for each in suite.iter("property")}
    assert (properties["partial"], properties["unnamed.passed"]) == ("true", "85")
    assert [each.get("message") for each in suite.iter("failure")] == ["2 cases"]


def test_names_are_unique():
    cases = [a_case("a"), a_case("a", repeat=1), a_case("a #2"), a_case("a", repeat=2)]
    names = [case.get("name") for case in cases_in(a_run(*map(a_result, cases)))]
    assert names == ["a", "a #3", "a #2", "a #4"]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.text(st.characters()))
@example("".join(map(chr, range(256))) + "\ud800\ufffe\uffff\U0001ffff]]></testcase>")
def test_any_text_gives_well_formed_xml(text):
    cell = Cell(text, text, text)
    case = Case(Kind.TEST, "id", text, text, text)
    results = [a_result(case, outcome, cell, output=text, cause=text) for outcome in Outcome]
    record = CellRecord(cell, False, results, text, {text: text})

    cases = cases_in(a_run(cells=[record], problems=[Problem(text, text, text, text, text)]))
    assert len({(each.get("classname"), each.get("name")) for each in cases}) == len(Outcome) + 1

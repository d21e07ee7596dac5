from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from farm.core.cells import Case, Cell, Kind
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
        (Outcome.CRASHED, (Flag.EXPECTED,), ["error"]),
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

import subprocess

import click
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from farm.cli.run import run as run_command
from farm.core.cells import Case, Cell, Kind
from farm.core.results import Flag, Outcome, Problem
from farm.core.runs import CellRecord
from farm.core.selection import Selection, matches
from farm.reports.commands import Commands
from farm.reports.content import content_of
from tests.builders import CELL, a_case, a_result, a_run
from tests.reports.nights import IMMUTABLE, REFUSED, a_failure


def answers(run):
    return [
        (*each.versions, each.verdict.text, each.why)
        for row in content_of(run).matrix.rows
        for each in row.answer
    ]


def selection_of(command):
    """What `farm run` makes of the command, once a real shell has split it."""
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {command}".encode()]).decode()
    context: click.Context = run_command.make_context("run", words.split("\0")[2:-1])
    return Selection(
        **{field: context.params[field] for field in Selection.__slots__ if field != "picked"}
    )


def test_the_usable_versions_come_first_and_share_a_line():
    cells = [replace(CELL, tflite=version) for version in ("2.10", "2.5", "2.9")]
    run = a_run(a_failure("Add", IMMUTABLE), *(a_result(cell=cell) for cell in cells))
    assert answers(run) == [
        ("2.5", "2.9", "2.10", "usable", ""),
        ("2.7", "NOT USABLE", "1 failure from xnnpack-first (blame: the bundle)"),
    ]


@pytest.mark.parametrize(
    ("record", "verdict", "why"),
    [
        (CellRecord(CELL, False), "UNPROVEN", "nothing ran (unreachable)"),
        (CellRecord(CELL, False, [a_result()]), "UNPROVEN", "not everything ran (unreachable)"),
        (
            CellRecord(CELL, True, [a_result(outcome=Outcome.SKIPPED)]),
            "not tested",
            "every case was skipped",
        ),
        (
            CellRecord(CELL, True, [a_result()], observed={"tflite": "2.5.3"}),
            "UNPROVEN",
            "the runtime says that it is TFLite 2.5.3, not 2.7",
        ),
        (
            CellRecord(CELL, True, [a_result(flags=(Flag.FALLBACK,))]),
            "usable",
            "every pass ran partly or wholly in TFLite",
        ),
        (
            CellRecord(CELL, True, unnamed={Outcome.PASSED: 5, Outcome.FAILED: 2}),
            "NOT USABLE",
            "2 failures that the log does not name",
        ),
    ],
)
def test_why_a_version_is_not_simply_usable(record, verdict, why):
    run = a_run(cells=[record], problems=[Problem("rpi4", None, "unreachable", "Plug it in.")])
    assert answers(run) == [("2.7", verdict, why)]


def test_a_partial_cell_has_its_logs_counts_and_no_fix_or_command():
    old = CellRecord(CELL, True, [a_failure("Add", IMMUTABLE)], unnamed={Outcome.PASSED: 85})
    new = CellRecord(replace(CELL, tflite="2.9"), True, unnamed={Outcome.PASSED: 86})
    content = content_of(replace(a_run(cells=[old, new]), imported=True))

    counts = content.matrix.rows[0].cells[0].counts
    assert [entry.text for entry in counts] == ["85 passed", "1 FAILED", "(partial)"]
    assert content.closing.text == "FAILED: 171 passed, 1 failed (run 20250114-031500, imported)"
    [movement] = content.changes[0].movements
    assert movement.words == "1 case failed on 2.7, with no verdict on 2.9 (xnnpack-first)"
    assert content.suites.rows[0][-1].text == "not named"
    assert content.causes[0].failures[0].rerun == ""


def test_an_operator_is_accepted_only_where_a_case_that_uses_it_passed():
    run = a_run(
        a_failure("Pad", REFUSED, replace(CELL, tflite="2.5")),
        a_result("Add"),
        a_result("Pad", cell=replace(CELL, tflite="2.9")),
    )
    [row] = content_of(run).operators.rows
    assert [entry.text for entry in row] == ["PAD", "CpuAcc", "refused in 1 case", "-", "accepted"]


def test_a_problem_of_several_versions_is_given_once():
    problems = [Problem("rpi4", version, "disk-full", "Free it.") for version in ("2.5", "2.7")]
    [entry] = content_of(a_run(problems=problems)).problems
    assert (entry.heading, entry.blame) == ("rpi4 2.5, 2.7: disk-full", "device")


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.text())
@example("a, b")
@example(" -x ")
@example("--help")
@example("~ $(echo x) `x` 'q' \"q\" \\ [a] {a,b} !1 ; #")
@example("\n\x1b\0\xa0")
def test_a_command_selects_its_case_whatever_the_names(name):
    case = a_case(name, name)
    command = Commands().rerun(a_result(case, cell=Cell(name, name, name)))
    selection = selection_of(command)

    assert command.isprintable()
    assert selection.includes(case)
    for globs in (selection.targets, selection.tflite, selection.backends, selection.cases):
        assert len(globs) == 1
        assert matches(globs, name)
        assert not name or not matches(globs, f"{name}2")


def test_commands_for_a_star_a_model_and_a_crash_at_exit():
    star, model, process = (
        selection_of(Commands().rerun(a_result(Case.named(kind, "a*"))))
        for kind in (Kind.TEST, Kind.MODEL, Kind.PROCESS)
    )
    assert not star.includes(a_case("all"))
    assert (model.models, model.wants_tests) == ((r"a\*",), False)
    assert (process.includes(a_case()), process.wants_models) == (True, False)

from io import BytesIO, StringIO, TextIOWrapper

import pytest
from msgspec.structs import replace
from rich.console import Console

from farm.core.cells import Cell
from farm.core.results import Outcome, Problem
from farm.core.runs import CellRecord, ExitStatus, Run
from farm.reports import render
from farm.reports.page import Page
from farm.reports.terminal import print_report
from tests.builders import CELL, a_result, a_run
from tests.reports.nights import IMMUTABLE, a_failure


def shown(run: Run, *, full: bool = False, encoding: str = "utf-8", width: int = 80) -> str:
    raw = BytesIO()
    file = TextIOWrapper(raw, encoding)
    print_report(run, Console(file=file, width=width, color_system=None), full)
    return "".join(line.rstrip() + "\n" for line in raw.getvalue().decode(encoding).splitlines())


def test_report_at_the_end_of_a_run(bad_night, snapshot):
    snapshot("brief.txt", shown(bad_night))


def test_a_table_lines_up_any_text_and_never_cuts_or_obeys_it():
    rows = [["NAME", "WHY"], ["[red]a[/] :tada:", "x" * 40], ["模型", "a\nb\x1b[2J"], ["", "-"]]
    file = StringIO()
    Page(Console(file=file, width=20, color_system=None)).columns(rows)
    assert file.getvalue().splitlines() == [
        "NAME              WHY",
        "[red]a[/] :tada:  " + "x" * 40,
        r"模型              a\nb\x1b[2J",
        "                  -",
    ]


def test_full_report(bad_night, snapshot):
    snapshot("full.txt", render(bad_night, "terminal"))


def test_a_good_run_is_only_the_matrix_and_the_closing_line(snapshot):
    cells = [Cell("rpi4", version, "CpuAcc") for version in ("2.5", "2.7", "2.9")]
    results = [a_result(f"Case{n}", cell=cell) for cell in cells for n in range(190)]
    snapshot("good.txt", shown(a_run(*results)))


def test_a_wall_of_failures_reads_as_one_cause_and_hides_no_crash():
    wall = [a_failure(f"Case{n}", IMMUTABLE) for n in range(143)]
    run = a_run(*wall, a_result("Last", Outcome.CRASHED))

    brief = shown(run)
    assert len(brief.splitlines()) <= 24
    assert brief.startswith("xnnpack-first: 143 failures (blame: the bundle)\n")
    assert "-DTFLITE_ENABLE_XNNPACK=OFF" in brief
    assert "Suite / Last" in brief
    assert f"farm report {run.id}" in brief
    assert shown(run, full=True).count("\n    farm run ") == 144


def test_causes_output_places_and_problems_are_capped_only_in_the_summary():
    output = "".join(f"line {n}\n" for n in range(100))
    cells = [Cell(f"board{n}", "2.7", "CpuAcc") for n in range(8)]
    run = a_run(
        *(a_result("Pad", Outcome.CRASHED, cell, output=output) for cell in cells),
        *(a_result(f"Case{n}", Outcome.FAILED, cause=f"cause{n}") for n in range(12)),
        problems=[Problem(f"phone{n}", None, "offline", "Plug it in.") for n in range(12)],
    )

    brief, full = (" ".join(shown(run, full=full).split()) for full in (False, True))
    assert "| line 97 | line 98 | line 99 Where" in brief
    assert all(f"| line {n} " in full for n in range(100))
    assert "board3 CpuAcc 2.7; and 4 more" in brief
    assert "board7 CpuAcc 2.7" in full
    assert "3 more causes, with 3 failures" in brief
    assert "cause11: 1 failure" in full
    assert (brief.count("Plug it in."), full.count("Plug it in.")) == (5, 12)
    assert "7 more problems" in brief


def test_a_run_with_every_part(rich_night, snapshot):
    snapshot("rich-brief.txt", shown(rich_night))
    snapshot("rich-full.txt", render(rich_night, "terminal"))


def test_versions_that_do_not_fit_continue_in_another_table():
    versions = [f"2.{minor}" for minor in range(3, 15)]
    text = shown(a_run(*(a_result(cell=replace(CELL, tflite=each)) for each in versions)))

    headings = [line for line in text.splitlines() if line.startswith("Target")]
    assert len(headings) > 1
    assert [word for line in headings for word in line.split() if word[0] == "2"] == versions
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("width", [10, 80])
def test_hostile_names_stay_text_in_an_ascii_locale(width, full):
    name = "[bold]caf\xe9[/nope] :smile: \x1b]0;title\x07\nOK"
    cell = Cell(name, name, name)
    run = a_run(
        a_result(name, Outcome.FAILED, cell, output=name, cause=name),
        problems=[Problem(name, name, name, name, name)],
    )

    text = shown(run, encoding="ascii", width=width, full=full)
    assert r"Suite / [bold]caf\xe9[/nope] :smile: \x1b]0;title\x07\nOK" in " ".join(text.split())
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("run", "closing"),
    [
        (a_run(a_result(outcome=Outcome.FAILED)), "FAILED: 1 failed (run 20250114-031500, 1m 12s)"),
        (a_run(cells=[CellRecord(CELL, listed=True)]), "NOTHING SELECTED: no cases"),
        (a_run(cells=[CellRecord(CELL, listed=False)]), "INCOMPLETE: no cases, 1 cell not listed"),
        (a_run(a_result(), stopped_with=ExitStatus.SIGINT), "INTERRUPTED: 1 passed"),
        (
            replace(a_run(a_result()), finished=None),
            "INCOMPLETE: 1 passed (run 20250114-031500, unfinished)",
        ),
    ],
)
def test_closing_line(run, closing):
    assert shown(run).splitlines()[-1].startswith(closing)

"""The report for a terminal. What matters most comes last, where the eye rests."""

from io import StringIO

from rich.console import Console

from farm.analysis.warnings import cell_warnings
from farm.core.runs import ExitStatus, Run
from farm.reports.failures import print_failures
from farm.reports.matrix import matrix_tables
from farm.reports.models import print_models
from farm.reports.page import Page
from farm.reports.wording import STYLES, Tone, duration, in_words, plural, problem_heading, tally

_PROBLEMS_SHOWN = 10
_VERDICTS = {
    ExitStatus.OK: ("OK", "bold green"),
    ExitStatus.FAILURES: ("FAILED", "bold red"),
    ExitStatus.USAGE: ("NOTHING SELECTED", "bold yellow"),
    ExitStatus.INCOMPLETE: ("INCOMPLETE", "bold yellow"),
    ExitStatus.INTERNAL_ERROR: ("STOPPED BY A FAULT IN FARM", "bold red"),
    ExitStatus.SIGINT: ("INTERRUPTED", "bold yellow"),
    ExitStatus.SIGTERM: ("TERMINATED", "bold yellow"),
}


def render(run: Run) -> str:
    """The full report at 80 columns, without colour."""
    file = StringIO()
    print_report(run, Console(file=file, width=80, color_system=None), full=True)
    return "".join(line.rstrip() + "\n" for line in file.getvalue().splitlines())


def print_report(run: Run, console: Console, full: bool = False) -> None:
    """The failures, the problems, the matrix and a closing line. `full` lifts every cap."""
    page = Page(console)
    print_failures(run, page, full)
    print_models(run, page, full)
    _print_problems(run, page, full)
    _print_warnings(run, page)
    for table in matrix_tables(run, console):
        console.print(table)
        page.line()
    _print_closing_line(run, page)


def _print_problems(run: Run, page: Page, full: bool) -> None:
    if not run.problems:
        return
    page.heading("Problems")
    shown = run.problems if full else run.problems[:_PROBLEMS_SHOWN]
    for problem in shown:
        page.line(problem_heading(problem), f"bold {STYLES[Tone.DOUBTFUL]}")
        page.paragraph(problem.message)
        page.line()
    if hidden := len(run.problems) - len(shown):
        page.line(f"... and {plural(hidden, 'more problem')}: farm report {run.id}")
        page.line()


def _print_warnings(run: Run, page: Page) -> None:
    warnings = dict.fromkeys(
        f"warning: {record.cell.target} {record.cell.tflite}: {warning}"
        for record in run.cells
        for warning in cell_warnings(record)
    )
    for warning in warnings:
        page.line(warning, "yellow")
    if warnings:
        page.line()


def _print_closing_line(run: Run, page: Page) -> None:
    verdict, style = _VERDICTS[run.exit_code]
    counts = [in_words(tally(run.results)) or "no cases"]
    if unlisted := sum(not record.listed for record in run.cells):
        counts.append(f"{plural(unlisted, 'cell')} not listed")
    took = duration((run.finished - run.started).total_seconds()) if run.finished else "unfinished"
    page.line(f"{verdict}: {', '.join(counts)} (run {run.id}, {took})", style)

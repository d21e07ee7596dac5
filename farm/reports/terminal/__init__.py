"""The report for a terminal: in full, or as the summary that ends a run."""

from io import StringIO

from rich.console import Console

from farm.core.runs import Run
from farm.reports.content import content_of
from farm.reports.page import Page
from farm.reports.terminal.full import print_full
from farm.reports.terminal.parts import print_gate
from farm.reports.terminal.summary import print_summary


def render(run: Run) -> str:
    """The full report at 100 columns, without colour."""
    file = StringIO()
    print_report(run, Console(file=file, width=100, color_system=None), full=True)
    return "".join(line.rstrip() + "\n" for line in file.getvalue().splitlines())


def print_report(run: Run, console: Console, full: bool = False) -> None:
    content, page = content_of(run), Page(console)
    (print_full if full else print_summary)(content, page)
    if content.gate:
        print_gate(content.gate, page, full)

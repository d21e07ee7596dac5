"""Showing a run as it goes, and its summary at the end."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module

from farm.cli.terminal import completing_problems, stderr, stdout
from farm.core.cells import Cell
from farm.core.events import Listener
from farm.core.runs import Run


@contextmanager
def watching(cells: Sequence[Cell]) -> Iterator[Listener]:
    """Unless a person is waiting, the display loads at the first event, while a device answers."""
    with ExitStack() as stack:

        @cache
        def display() -> Listener:
            from farm.reports.live import progress_display

            import_module("farm.reports.terminal")  # For `show_ending`.
            return stack.enter_context(progress_display(stderr(), cells))

        if sys.stderr.isatty():
            display()
        yield completing_problems(lambda event: display()(event))


def show_ending(run: Run) -> None:
    from farm.reports.terminal import print_report

    print_report(run, stdout())

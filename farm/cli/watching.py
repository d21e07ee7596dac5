"""Showing a run as it goes, and its summary at the end."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module

from farm.cli.terminal import stderr, stdout
from farm.core.cells import Cell
from farm.core.events import CellListed, Event, Listener
from farm.core.runs import Run


class Spectator(ExitStack):
    """A Listener. Unless a person is waiting, its modules load while farm waits for a device."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        super().__init__()
        self._cells = cells
        self._held: list[Event] = []
        self._is_due = sys.stderr.isatty()

    def __call__(self, event: Event) -> None:
        self._held.append(event)
        # Empty cells are listed before any device is contacted.
        self._is_due |= not isinstance(event, CellListed)
        while self._is_due and self._held:
            self._display(self._held.pop(0))

    @cached_property
    def _display(self) -> Listener:
        from farm.reports.live import progress_display

        import_module("farm.reports.terminal")
        return self.enter_context(progress_display(stderr(), self._cells))


def show_ending(run: Run) -> None:
    from farm.reports.terminal import print_report

    print_report(run, stdout())

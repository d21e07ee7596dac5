"""Showing a run while it goes: a board that redraws on a terminal, and plain lines in a log."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from farm.core.cells import Cell
from farm.core.events import CaseFinished, DeviceBusy, Event, IncidentNoted, Listener, ProblemFound
from farm.core.results import SIBLING_TRIES, Flag
from farm.core.stacks import stack_of, why_no_stack
from farm.core.words import plural
from farm.reports.page import Page
from farm.reports.progress import Progress
from farm.reports.wording import (
    STYLES,
    Tone,
    device_heading,
    duration,
    how_it_ended,
    in_order,
    in_words,
    problem_heading,
)

_REDRAWS_PER_SECOND = 5
_BAR_WIDTH = 20
_SURPRISES = {Flag.UNEXPECTED_PASS, Flag.FLAKY, Flag.ORDER_DEPENDENT}


@contextmanager
def progress_display(console: Console, cells: Sequence[Cell]) -> Iterator[Listener]:
    """Yields the Listener that shows the progress of these cells."""
    if not console.is_interactive:
        yield LogDisplay(console, cells)
        return
    board = LiveDisplay(console, cells)
    with Live(
        board,
        console=console,
        transient=True,
        refresh_per_second=_REDRAWS_PER_SECOND,
        # A report on standard output must not be diverted to a display on standard error.
        redirect_stdout=False,
    ):
        yield board


class LogDisplay:
    """A line for each failure, surprising pass, problem and finished cell."""

    def __init__(self, console: Console, cells: Sequence[Cell]) -> None:
        self._page = Page(console)
        self._progress = Progress(cells)
        self._told: dict[Cell, str] = {}
        self._failures: set[str] = set()
        self._surprises: set[str] = set()

    def __call__(self, event: Event) -> None:
        match event:
            case CaseFinished(result) if result.is_unexpected_failure:
                line = f"FAIL     {result.cell}: {result.case}: {how_it_ended(result)}"
                # A crash's result comes again with its stack, or with why it has none.
                has_stack_news = stack_of(result.details) or why_no_stack(result.details)
                is_amended = has_stack_news or result.details.get(SIBLING_TRIES)
                if not (is_amended and line in self._failures):
                    self._failures.add(line)
                    self._page.line(line, STYLES[Tone.BAD])
            case CaseFinished(result) if _SURPRISES.intersection(result.flags):
                line = f"note     {result.cell}: {result.case}: {how_it_ended(result)}"
                if line not in self._surprises:  # A model's result comes again once it is timed.
                    self._surprises.add(line)
                    self._page.line(line, STYLES[Tone.DOUBTFUL])
            case DeviceBusy(target, device, activity, notable=True):
                self._page.line(f"note     {device_heading(target, device)}: {activity}")
            case ProblemFound() | IncidentNoted():
                _print_problem(event, self._page)
        if cell := self._progress.update(event):
            self._print_done(cell)

    def _print_done(self, cell: Cell) -> None:
        """A cell ends a second time where its binary's exit had to be checked."""
        counts = in_words(in_order(self._progress.counts_of(cell)))
        if not counts or counts == self._told.get(cell):
            return
        again = cell in self._told
        self._page.line(f"note     {cell}: now {counts}" if again else f"done     {cell}: {counts}")
        self._told[cell] = counts


class LiveDisplay:
    """A line for each device above the overall progress.

    An event only updates counters. rich's own thread draws them, a few times a second.
    """

    def __init__(self, console: Console, cells: Sequence[Cell]) -> None:
        self._console = console
        self._progress = Progress(cells)
        self._activities: dict[tuple[str, str], str] = {}
        self._started = time.monotonic()
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        if isinstance(event, ProblemFound | IncidentNoted):
            # Printing redraws the board, so it must happen outside the lock.
            _print_problem(event, Page(self._console))
            return
        with self._lock:
            if isinstance(event, DeviceBusy):
                self._activities[event.target, event.device] = event.activity
            else:
                self._progress.update(event)

    def __rich__(self) -> Group:
        with self._lock:
            lines = [*self._device_lines(), *self._summary_lines()]
        return Group(Text("\n", no_wrap=True, overflow="crop").join(lines))

    def _device_lines(self) -> list[Text]:
        devices = [
            (device_heading(target, device), activity)
            for (target, device), activity in self._activities.items()
        ]
        # A board taller than the terminal cannot be redrawn in place.
        room = max(1, self._console.height - 4)
        if len(devices) > room:
            devices.sort(key=lambda device: not device[1])
        shown, hidden = devices[:room], devices[room:]

        page = Page(self._console)
        rows = [
            [(name, "bold"), (doing, "") if doing else ("idle", "dim")] for name, doing in shown
        ]
        lines = [*map(page.text_of, page.table(rows))]
        if hidden:
            busy = sum(bool(activity) for _, activity in hidden)
            lines.append(Text(f"... and {plural(len(hidden), 'more device')}, {busy} busy", "dim"))
        return lines

    def _summary_lines(self) -> list[Text]:
        progress = self._progress
        finished = progress.counts.total()
        bar = "#" * (_BAR_WIDTH * finished // max(1, progress.planned))
        planned = f"{progress.planned}{'' if progress.is_fully_listed else '+'}"
        elapsed = duration(int(time.monotonic() - self._started))
        return [
            Text(
                f"[{bar:.<{_BAR_WIDTH}}] {finished}/{planned} cases, "
                f"{progress.cells_done}/{progress.cell_count} cells, {elapsed}"
            ),
            Text(", ").join(
                Text(f"{count} {category.words}", STYLES[category.tone])
                for count, category in in_order(progress.counts)
            ),
        ]


def _print_problem(event: ProblemFound | IncidentNoted, page: Page) -> None:
    word = "PROBLEM" if isinstance(event, ProblemFound) else "note"
    message = " ".join(event.problem.message.split())
    page.line(f"{word:9}{problem_heading(event.problem)}: {message}", STYLES[Tone.DOUBTFUL])

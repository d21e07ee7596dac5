"""This run beside the ones before it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Cell
from farm.core.history import RunSummary, Tally
from farm.reports.wording import places_of


class TrendRow(Struct, frozen=True):
    run: RunSummary
    total: Tally
    moves: Sequence[str]
    """The cells whose number of failures moved, such as "rpi4 CpuAcc 2.7: 0 to 143"."""

    @property
    def trouble(self) -> int:
        return self.total.failed + self.total.known + self.total.not_run


def trend_rows(runs: Sequence[RunSummary]) -> list[TrendRow]:
    """Newest first. One run alone is no trend."""
    failures: dict[Cell, int] = {}
    rows = [TrendRow(run, run.total, list(_moves(run, failures))) for run in runs]
    return rows[::-1] if len(rows) > 1 else []


def _moves(run: RunSummary, failures: dict[Cell, int]) -> Iterator[str]:
    """A cell that did not run to its end is passed over, so a dead board never reads as a fix."""
    moved: defaultdict[tuple[Cell, int, int], list[Cell]] = defaultdict(list)
    for cell, tally in run.cells.items():
        now = tally.failed + tally.known
        if tally.not_run or not now + tally.passed:
            continue
        before, failures[cell] = failures.get(cell, now), now
        if before != now:
            moved[replace(cell, variant=()), before, now].append(cell)
    for (_, before, now), cells in moved.items():
        yield from (f"{place}: {before} to {now}" for place in places_of(cells))

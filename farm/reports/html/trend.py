"""This run beside the ones before it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from farm.core.cells import Cell
from farm.core.history import RunSummary, Tally
from farm.reports.wording import places_of


class TrendRow(Struct, frozen=True):
    run: RunSummary
    total: Tally
    moves: Sequence[str]
    """The cells whose number of failures moved, such as "rpi4 CpuAcc 2.7: 0 to 143"."""
    gaps: Sequence[str]
    """The places that are known to lack results."""
    unchecked: int
    """How many more failures those places had when they last ran to their end."""

    @property
    def is_incomplete(self) -> bool:
        return bool(self.gaps or self.run.unlisted)

    @property
    def bar_length(self) -> int:
        return _failures(self.total) + self.unchecked


def trend_rows(runs: Sequence[RunSummary]) -> list[TrendRow]:
    """Newest first. One run alone is no trend.

    A cell is compared only between runs in which it is whole, so a dead board never reads as a fix.
    """
    last_whole: dict[Cell, Tally] = {}
    rows = []
    for run in runs:
        gaps, whole, unchecked = [], {}, 0
        for cell, now in run.cells.items():
            before = last_whole.get(cell, Tally())
            # A cell that could not be listed has no count of what it did not run.
            if now.not_run or (run.unlisted and _size(now) < _size(before)):
                gaps.append(cell)
                unchecked += max(_failures(before) - _failures(now), 0)
            elif now.passed or _failures(now):
                whole[cell] = now
        moves = list(_moves(last_whole, whole))
        rows.append(TrendRow(run, run.total, moves, places_of(gaps), unchecked))
        last_whole |= whole
    return rows[::-1] if len(rows) > 1 else []


def _size(tally: Tally) -> int:
    return sum(astuple(tally))


def _failures(tally: Tally) -> int:
    return tally.failed + tally.known


def _moves(earlier: Mapping[Cell, Tally], later: Mapping[Cell, Tally]) -> Iterator[str]:
    moved: defaultdict[tuple[Cell, int, int], list[Cell]] = defaultdict(list)
    for cell, tally in later.items():
        before, now = _failures(earlier.get(cell, tally)), _failures(tally)
        if before != now:
            moved[replace(cell, variant=()), before, now].append(cell)
    for (_, before, now), cells in moved.items():
        yield from (f"{place}: {before} to {now}" for place in places_of(cells))

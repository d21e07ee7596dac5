"""The names by which an address refers to a view of the page. view.js reads the same ones.

They are names and not positions, so a link holds while a live run gains results.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode
from zlib import crc32

from farm.core.cells import Cell
from farm.core.runs import CellRecord, Run
from farm.reports.content.causes import CauseEntry, ProblemEntry
from farm.reports.content.diff import Line
from farm.reports.text import one_line
from farm.reports.wording import places_of


def filters_of(variant: Iterable[tuple[str, str]] = (), **names: str) -> dict[str, str]:
    """An axis has a prefix, since its name may be that of another filter."""
    axes = {f"axis.{axis}": value for axis, value in variant}
    return {key: one_line(value) for key, value in (names | axes).items()}


def view(variant: Iterable[tuple[str, str]] = (), **names: str) -> str:
    """What follows `#results?` in an address."""
    return urlencode(filters_of(variant, **names))


def place_words(cell: Cell) -> str:
    return one_line(places_of([cell])[0])


def view_of_line(line: Line) -> str:
    """Its case in every cell, with the result that changed opened."""
    assert line.result
    return view(case=line.case, open=f"{line.case} on {place_words(line.result.cell)}")


def cause_keys(causes: Sequence[CauseEntry]) -> list[str]:
    """A cause's id, and where that does not tell its groups apart, a checksum of what does."""
    keys = []
    for cause in causes:
        key = ("known-" if cause.known else "") + one_line(cause.id or "unknown")
        if cause.site or not cause.id:
            key += f"-{crc32(one_line(cause.site or cause.evidence).encode()):08x}"
        keys.append(key)
    return unique_keys(keys)


def unique_keys(keys: Iterable[str]) -> list[str]:
    """One that recurs is numbered."""
    unique, seen = [], Counter[str]()
    for key in keys:
        seen[key] += 1
        unique.append(key if seen[key] == 1 else f"{key}-{seen[key]}")
    return unique


def anchor_of(kind: str, key: str) -> str:
    """An element's id, spelled so that it is the same in an address."""
    return f"{kind}-{quote(one_line(key), safe='')}"


class ProblemLink(NamedTuple):
    cause: str
    heading: str
    anchor: str


class ProblemLinks:
    """From a cell or a result that did not run to the problem that is the reason."""

    def __init__(self, run: Run, entries: Sequence[ProblemEntry]) -> None:
        keys = unique_keys(entry.heading.replace(":", "").replace(" ", "-") for entry in entries)
        self.anchors = [anchor_of("problem", key) for key in keys]
        self._by_cell = {
            record.cell: [
                ProblemLink(entry.problems[0].cause, entry.heading, anchor)
                for entry, anchor in zip(entries, self.anchors, strict=True)
                if any(problem.concerns(record.cell) for problem in entry.problems)
            ]
            for record in run.cells
            if record.status.is_unfinished
        }

    def of(self, record: CellRecord) -> Sequence[ProblemLink]:
        return self._by_cell.get(record.cell, ())

    def instead_of(self, record: CellRecord) -> ProblemLink | None:
        """The first one of a cell that has no verdict to show."""
        if record.has_verdicts:
            return None
        return next(iter(self.of(record)), None)

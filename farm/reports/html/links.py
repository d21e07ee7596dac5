"""The names by which an address refers to a view of the page. view.js reads the same ones.

They are names and not positions, so a link holds while a live run gains results.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from urllib.parse import quote, urlencode
from zlib import crc32

from farm.core.cells import Cell
from farm.reports.content.causes import CauseEntry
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
        key = "known-" * cause.known + one_line(cause.id or "unknown")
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

"""Tables of words."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from farm.reports.wording import Tone


class Entry(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN


NOTHING = Entry("-", Tone.QUIET)


class Grid(Struct, frozen=True):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    labels: int
    """How many of the first columns name the row."""
    note: str = ""
    """How to read it."""

    def __bool__(self) -> bool:
        return bool(self.rows)


def version_heading(version: str) -> str:
    return f"TFLite {version}"

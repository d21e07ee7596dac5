"""Tables of words."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from farm.analysis.usability import Usability
from farm.analysis.variants import Axes, Block, narrowing
from farm.reports.wording import Tone


class Entry(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN


NOTHING = Entry("-", Tone.QUIET)
VERDICTS = {
    Usability.USABLE: Entry("usable", Tone.GOOD),
    Usability.KNOWN_FAILURES: Entry("usable with known failures", Tone.KNOWN),
    Usability.UNPROVEN: Entry("UNPROVEN", Tone.DOUBTFUL),
    Usability.NOT_USABLE: Entry("NOT USABLE", Tone.BAD),
    Usability.UNTESTED: Entry("not tested", Tone.QUIET),
}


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


def axis_labels(block: Block, axes: Axes) -> list[str]:
    """What stands in the column of each axis, in a row that is true of all of this block."""
    named = dict(narrowing(block, axes))
    return [", ".join(named.get(axis, ["each"])) for axis in axes]

"""Keeping each part of the report within its share of a GitHub comment."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

from farm.core.words import plural
from farm.reports.content.grids import Entry
from farm.reports.markdown.syntax import stressed, table_head, table_row
from farm.reports.wording import Tone

Item = TypeVar("Item")

LEFT_OUT = "*Left out for length: "
_LEFT_OUT = f"\n\n{LEFT_OUT}{{}}.*"
_ROOM_FOR_LEFT_OUT = len(_LEFT_OUT) + 30


def size_of(markdown: str) -> int:
    """In bytes, which is never less than any count of its characters."""
    return len(markdown.encode())


def fitted(
    items: Sequence[Item], write: Callable[[Item], str], room: int, noun: str, gap: str = "\n"
) -> str:
    """As many of the first items as fit in `room`, and then how many do not."""
    blocks: list[str] = []
    room -= _ROOM_FOR_LEFT_OUT
    for block in map(write, items):
        room -= size_of(block) + len(gap)
        if room < 0:
            left_out = plural(len(items) - len(blocks), noun)
            return (gap.join(blocks) + _LEFT_OUT.format(left_out)).lstrip()
        blocks.append(block)
    return gap.join(blocks)


def fitted_table(
    headings: Sequence[str], rows: Sequence[Sequence[Sequence[Entry]]], room: int
) -> str:
    """Each cell is a stack of entries. Where rows must be left out, those with bad news stay."""

    def table(ordered: Sequence[Sequence[Sequence[Entry]]]) -> str:
        def write(index: int) -> str:
            line = table_row("<br>".join(map(stressed, cell)) for cell in ordered[index])
            return line if index else f"{table_head(headings)}\n{line}"

        return fitted(range(len(ordered)), write, room, "row")

    if (in_order := table(rows)).endswith("|"):
        return in_order
    return table(sorted(rows, key=lambda row: all(e.tone is not Tone.BAD for e in chain(*row))))

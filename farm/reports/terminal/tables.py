"""The matrix and the other tables, in characters that every locale has."""

from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len

from farm.reports.content.answers import Matrix, MatrixCell
from farm.reports.content.grids import NOTHING, Entry, Grid, version_heading
from farm.reports.page import Page
from farm.reports.wording import STYLES, Tone

_GAP = 3
_BLANK = Entry("")

Line = Sequence[Entry]


def print_matrix(matrix: Matrix, page: Page) -> None:
    """Versions that do not fit side by side continue in another table."""
    cells = [cell for row in matrix.rows for cell in row.cells if cell]
    if not cells:
        return
    digits = len(str(max(cell.record.counts.total() for cell in cells)))
    heading = [*map(Entry, ("Target", "Backend", *map(version_heading, matrix.versions)))]
    lines: list[Line] = [heading]
    for target, rows in groupby(matrix.rows, lambda row: row.target):
        for index, row in enumerate(rows):
            stacks = [[_BLANK if index else Entry(target)], [Entry(row.backend)]]
            stacks += [_stack(cell, digits) for cell in row.cells]
            lines += [
                [stack[depth] if depth < len(stack) else _BLANK for stack in stacks]
                for depth in range(max(map(len, stacks)))
            ]
    target_width, backend_width, *widths = _widths(lines, page)
    fitting = max(1, (page.width - target_width - _GAP - backend_width) // (_GAP + max(widths)))
    for start in range(2, len(heading), fitting):
        part = [[*line[:2], *line[start : start + fitting]] for line in lines]
        _print_lines([line for line in part if any(entry.text for entry in line)], page)


def print_grid(grid: Grid, page: Page) -> None:
    """Where it is too wide, each name in the first column takes a line of its own."""
    if not grid:
        return
    used = [
        index
        for index in range(len(grid.headings))
        if index < grid.labels or any(row[index].text for row in grid.rows)
    ]
    lines = [[line[i] for i in used] for line in ([*map(Entry, grid.headings)], *grid.rows)]
    if sum(_widths(lines, page)) + _GAP * (len(used) - 1) <= page.width:
        _print_lines(lines, page)
    else:
        _print_lines([line[1:] for line in lines], page, [line[0].text for line in lines])
    page.notes([grid.note] if grid.note else [])


def _stack(cell: MatrixCell | None, digits: int) -> list[Entry]:
    """A line for each count, with the numbers under one another."""
    stack = []
    for text, tone in cell.counts if cell else [NOTHING]:
        count, space, words = text.partition(" ")
        stack.append(Entry(f"{count:>{digits}}{space}{words}", tone))
    return stack


def _widths(lines: Sequence[Line], page: Page) -> list[int]:
    return [
        max(cell_len(page.shown(entry.text)) for entry in column)
        for column in zip(*lines, strict=True)
    ]


def _print_lines(lines: Sequence[Line], page: Page, titles: Sequence[str] = ()) -> None:
    """The first line is the headings. `titles` has one for each line, shown where it changes."""
    widths, indent = _widths(lines, page), "  " * bool(titles)
    for index, line in enumerate(lines):
        if titles and index and (index == 1 or titles[index] != titles[index - 1]):
            page.line(titles[index], "bold")
        spans = [(indent, "")]
        for (text, tone), width in zip(line, widths, strict=True):
            padding = " " * (width + _GAP - cell_len(page.shown(text)))
            spans.append((text + padding, STYLES[tone] if index else "bold"))
        page.spans(spans)
        if index == 0:
            rule = "-" * (len(indent) + sum(widths) + _GAP * (len(widths) - 1))
            page.line(rule[: page.width], STYLES[Tone.QUIET])
    page.line()

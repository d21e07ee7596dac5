"""The matrix and the other tables, in characters that every locale has."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len

from farm.reports.content.answers import Matrix, MatrixCell
from farm.reports.content.grids import NOTHING, Entry, Grid, version_heading
from farm.reports.page import Page
from farm.reports.wording import STYLES, Tone

_GAP = 3
_LONGEST_PLACE = 35
_INDENT = "  "
_BLANK = Entry("")

Line = Sequence[Entry]


def print_matrix(matrix: Matrix, page: Page) -> None:
    cells = [cell for row in matrix.rows for cell in row.cells if cell]
    if not cells:
        return
    digits = len(str(max(cell.record.counts.total() for cell in cells)))
    headings = ("Target", "Backend", *matrix.axes, *map(version_heading, matrix.versions))
    lines: list[Line] = [[*map(Entry, headings)]]
    targets, above = [""], ("", "")
    for row in matrix.rows:
        target = "" if row.target == above[0] else row.target
        backend = "" if (row.target, row.backend) == above else row.backend
        stacks = [_stack(cell, digits) for cell in row.cells]
        its_lines = _side_by_side([target, backend, *row.labels], stacks)
        lines += its_lines
        targets += [row.target] * len(its_lines)
        above = (row.target, row.backend)
    labels = 2 + len(matrix.axes)
    if not matrix.axes:
        _print_in_parts(lines, labels, page)
    elif _width(lines, page) <= page.width:
        _print_lines(lines, page)
    else:  # A target takes a line of its own, to make room for the axes.
        narrower = [line[1:] for line in lines]
        if len(_INDENT) + _width(narrower, page) <= page.width:
            _print_lines(narrower, page, targets)
        else:
            _print_in_parts(lines, labels, page)


def print_variants(matrix: Matrix, page: Page) -> None:
    if not matrix.variants:
        return
    lines: list[Line] = [[*map(Entry, (*matrix.axes, *map(version_heading, matrix.versions)))]]
    for row in matrix.variants:
        lines += _side_by_side(row.labels, row.answers)
    if _width(lines, page) <= page.width:
        _print_lines(lines, page)
    else:
        _print_in_parts(lines, len(matrix.axes), page)


def print_grid(grid: Grid, page: Page) -> None:
    """Where it is too wide, each name in the first column takes a line of its own.

    If that is not enough, a long place in the second column, as axes make, joins it there.
    """
    if not grid:
        return
    used = [
        index
        for index in range(len(grid.headings))
        if index < grid.labels or any(row[index].text for row in grid.rows)
    ]
    lines = [[line[i] for i in used] for line in ([*map(Entry, grid.headings)], *grid.rows)]
    rest = [line[1:] for line in lines]
    if _width(lines, page) <= page.width:
        _print_lines(lines, page)
    elif grid.labels > 1 and _is_crowded_by_place(rest, page):
        titles = [f"{line[0].text} on {line[1].text}" for line in lines]
        _print_lines([line[2:] for line in lines], page, titles)
    else:
        _print_lines(rest, page, [line[0].text for line in lines])
    page.notes([grid.note] if grid.note else [])


def _stack(cell: MatrixCell | None, digits: int) -> list[Entry]:
    """A line for each count, with the numbers under one another."""
    stack = []
    for text, tone in cell.counts if cell else [NOTHING]:
        count, space, words = text.partition(" ")
        stack.append(Entry(f"{count:>{digits}}{space}{words}", tone))
    return stack


def _is_crowded_by_place(lines: Sequence[Line], page: Page) -> bool:
    too_wide = len(_INDENT) + _width(lines, page) > page.width
    return too_wide and _widths(lines, page)[0] > _LONGEST_PLACE


def _side_by_side(labels: Sequence[str], stacks: Sequence[Sequence[Entry]]) -> list[Line]:
    return [*zip_longest(*([Entry(label)] for label in labels), *stacks, fillvalue=_BLANK)]


def _print_in_parts(lines: Sequence[Line], labels: int, page: Page) -> None:
    """Versions that do not fit side by side continue in another table."""
    room = page.width - _width([line[:labels] for line in lines], page)
    fitting = max(1, room // (_GAP + max(_widths(lines, page)[labels:])))
    for start in range(labels, len(lines[0]), fitting):
        part = [[*line[:labels], *line[start : start + fitting]] for line in lines]
        _print_lines([line for line in part if any(entry.text for entry in line)], page)


def _width(lines: Sequence[Line], page: Page) -> int:
    return sum(_widths(lines, page)) + _GAP * (len(lines[0]) - 1)


def _widths(lines: Sequence[Line], page: Page) -> list[int]:
    return [
        max(cell_len(page.shown(entry.text)) for entry in column)
        for column in zip(*lines, strict=True)
    ]


def _print_lines(lines: Sequence[Line], page: Page, titles: Sequence[str] = ()) -> None:
    """The first line is the headings. `titles` has one for each line, shown where it changes."""
    indent = _INDENT if titles else ""
    headings = [(entry.text, "bold") for entry in lines[0]]
    rows = ([(text, STYLES[tone]) for text, tone in line] for line in lines[1:])
    for index, line in enumerate(page.table([headings, *rows], _GAP)):
        if titles and index and (index == 1 or titles[index] != titles[index - 1]):
            page.line(titles[index], "bold")
        page.spans([(indent, ""), *line])
        if index == 0:
            rule = "-" * (len(indent) + _width(lines, page))
            page.line(rule[: page.width], STYLES[Tone.QUIET])
    page.line()

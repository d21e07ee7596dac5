"""The matrix for a terminal: targets and backends down the side, TFLite versions across."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from farm.core.cells import Cell
from farm.core.runs import CellRecord, CellStatus, Run
from farm.reports.text import one_line
from farm.reports.wording import STYLES, Tone, tally

_GAP = 3
"""The characters between two columns."""

_RULED_HEAD = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
"""No borders but a rule under the headings, in characters that every locale has."""


def matrix_tables(run: Run, console: Console) -> Iterator[Table]:
    """One table, or several where the versions do not fit side by side."""
    rows = _rows(run)
    if not rows:
        return
    digits = len(str(max(len(record.results) for record in run.cells)))
    entries = {record.cell: _entry(record, digits) for record in run.cells}

    def label(text: str) -> Text:
        return Text(one_line(text, console.encoding))

    columns = [
        [label(f"TFLite {version}")]
        + [
            entries.get(Cell(target, version, backend), _nothing(digits))
            for target, backend in rows
        ]
        for version in _versions(run)
    ]
    targets = [label("Target")] + [
        label(target if index == 0 else "")
        for target, its_rows in groupby(rows, key=lambda row: row[0])
        for index, _ in enumerate(its_rows)
    ]
    backends = [label("Backend")] + [label(backend) for _, backend in rows]

    room = console.width - _width(targets) - _GAP - _width(backends)
    fitting = max(1, room // (_GAP + max(map(_width, columns))))
    for start in range(0, len(columns), fitting):
        yield _table([targets, backends, *columns[start : start + fitting]])


def _rows(run: Run) -> list[tuple[str, str]]:
    """Each target's backends in planned order, without those that are empty in every version."""
    backends: dict[str, dict[str, bool]] = {}
    for record in run.cells:
        in_use = backends.setdefault(record.cell.target, {})
        backend = record.cell.backend
        in_use[backend] = in_use.get(backend, False) or record.status is not CellStatus.EMPTY
    return [
        (target, backend)
        for target, in_use in backends.items()
        for backend, used in in_use.items()
        if used
    ]


def _versions(run: Run) -> list[str]:
    """Oldest first, with 2.10 after 2.9 and names such as `nightly` at the end."""

    def age(version: str) -> list[tuple[int, int, str]]:
        return [
            (0, int(part), "") if part.isdecimal() else (1, 0, part) for part in version.split(".")
        ]

    return sorted(dict.fromkeys(record.cell.tflite for record in run.cells), key=age)


def _entry(record: CellRecord, digits: int) -> Text:
    """A line for each count. Bad news is in capitals, to stand out where there is no colour."""
    lines = [
        Text(
            f"{count:>{digits}} {each.words.upper() if each.alarming else each.words}",
            STYLES[each.tone],
        )
        for count, each in tally(record.results)
    ]
    if not record.listed:
        lines.append(Text(f"{'?':>{digits}} NOT RUN", STYLES[Tone.DOUBTFUL]))
    return Text("\n").join(lines) or _nothing(digits)


def _nothing(digits: int) -> Text:
    return Text("-".rjust(digits), "dim")


def _width(column: Sequence[Text]) -> int:
    return max(cell_len(line) for entry in column for line in entry.plain.split("\n"))


def _table(columns: Sequence[Sequence[Text]]) -> Table:
    table = Table(box=_RULED_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    headings, *rows = zip(*columns, strict=True)
    for heading in headings:
        # rich's default overflow ends in an ellipsis character, which ASCII lacks.
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table

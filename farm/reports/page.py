"""Writing untrusted text to a console. All of it passes through here, and stays text."""

import textwrap
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.style import Style
from rich.text import Text

from farm.reports.ci_commands import inert, inert_inside
from farm.reports.text import COMMAND_IN_PROSE, one_line, printable

_FIELD = len("Remedy: ")
_UNLIMITED = 1_000_000

Span = tuple[str, str | Style]
"""Text, and its style."""


class Page:
    def __init__(self, console: Console) -> None:
        self._console = console

    @property
    def width(self) -> int:
        return self._console.width

    def shown(self, text: str) -> str:
        return inert_inside(one_line(text, self._console.encoding))

    def line(self, text: str = "", style: str = "") -> None:
        """One line, however long, so that it can be searched for and copied."""
        self._print([self.shown(text)], style)

    def lines(self, lines: Iterable[str]) -> None:
        self._print([*map(self.shown, lines)], "")

    def columns(self, rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
        """Headings, and then a line for each row however narrow the terminal, to suit scripts."""
        styled = zip_longest(rows, ["bold", *styles], fillvalue="")
        for line in self.table([[(cell, style) for cell in row] for row, style in styled]):
            self.spans(line)

    def table(
        self, rows: Sequence[Sequence[Span]], gap: int = 2, right: Collection[int] = ()
    ) -> list[list[Span]]:
        """A line for each row, to give to `spans`. No cell is ever wrapped or cut short.

        `right` has the numbers of the columns that line up at their right ends.
        """
        if not rows:
            return []
        from rich.table import Table  # Slow to import.

        table = Table.grid(padding=(0, gap, 0, 0))
        for number in range(len(rows[0])):
            table.add_column(justify="right" if number in right else "left", no_wrap=True)
        for row in rows:
            table.add_row(*(Text(self.shown(text), style) for text, style in row))
        options = self._console.options.update_width(_UNLIMITED)
        lines = self._console.render_lines(table, options, pad=False)
        return [[(each.text, each.style or "") for each in line] for line in lines]

    def heading(self, title: str) -> None:
        self._print([title, "=" * len(title), ""], "bold")

    def spans(self, spans: Iterable[Span]) -> None:
        """One line, from pieces that each have a style."""
        self._console.print(self.text_of(spans), soft_wrap=True)

    def text_of(self, spans: Iterable[Span]) -> Text:
        line = Text.assemble(*((self.shown(text), style) for text, style in spans))
        line.rstrip()
        safe = inert(line.plain)
        return line if safe == line.plain else Text(safe)

    def paragraph(self, text: str, style: str = "", hanging: int = 0) -> None:
        """Indented prose. It keeps its line breaks, and never splits a path or a command."""
        wrapper = textwrap.TextWrapper(
            self.width,
            initial_indent="  ",
            subsequent_indent="  " + " " * hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )
        text = printable(text, self._console.encoding)  # So it holds no NUL.
        text = COMMAND_IN_PROSE.sub(lambda command: command[0].replace(" ", "\0"), text)
        self._print([wrapper.fill(line).replace("\0", " ") for line in text.splitlines()], style)

    def field(self, name: str, text: str) -> None:
        """Prose behind a short name, and nothing where there is no prose."""
        if text:
            self.paragraph(f"{name + ':':{_FIELD}}{self.shown(text.strip())}", hanging=_FIELD)

    def notes(self, notes: Sequence[str]) -> None:
        """Small print below a table."""
        for note in notes:
            self.paragraph(note, "dim")
        if notes:
            self.line()

    def items(self, lines: Iterable[str]) -> None:
        """Names or commands, one to a line."""
        self._print([f"    {self.shown(line)}" for line in lines], "")

    def quote(self, lines: Iterable[str]) -> None:
        """A case's output, behind a bar that keeps it from passing for farm's own words."""
        self._print([f"  | {self.shown(line)}".rstrip() for line in lines], "")

    def _print(self, lines: list[str], style: str) -> None:
        if lines:
            self._console.print(Text(inert("\n".join(lines)), style), soft_wrap=True)

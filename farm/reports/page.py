"""Writing untrusted text to a console. All of it passes through here, and stays text."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from farm.reports.ci_commands import inert, inert_inside
from farm.reports.text import COMMAND_IN_PROSE, one_line, printable

_FIELD = len("Remedy: ")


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
        rows = [[*map(self.shown, row)] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for row, style in zip_longest(rows, ["bold", *styles]):
            self.line("  ".join(map(set_cell_size, row, widths)).rstrip(), style or "")

    def heading(self, title: str) -> None:
        self._print([title, "=" * len(title), ""], "bold")

    def spans(self, spans: Iterable[tuple[str, str]]) -> None:
        """One line, from pieces that each have a style."""
        line = Text.assemble(*((self.shown(text), style) for text, style in spans))
        line.rstrip()
        if (safe := inert(line.plain)) != line.plain:
            line = Text(safe)
        self._console.print(line, soft_wrap=True)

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

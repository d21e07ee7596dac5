"""Writing untrusted text to a console. All of it passes through here, and stays text."""

import textwrap
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from farm.reports.text import one_line, printable


class Page:
    def __init__(self, console: Console) -> None:
        self._console = console

    def line(self, text: str = "", style: str = "") -> None:
        """One line, however long, so that it can be searched for and copied."""
        self._print([one_line(text, self._console.encoding)], style)

    def heading(self, title: str) -> None:
        self._print([title, "=" * len(title), ""], "bold")

    def paragraph(self, text: str, style: str = "") -> None:
        """Indented prose. It keeps its line breaks, and wraps without splitting a path."""
        wrapper = textwrap.TextWrapper(
            self._console.width,
            initial_indent="  ",
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines = printable(text, self._console.encoding).splitlines()
        self._print([wrapper.fill(line) for line in lines], style)

    def quote(self, lines: Iterable[str]) -> None:
        """A case's output, behind a bar that keeps it from passing for farm's own words."""
        encoding = self._console.encoding
        self._print([f"  | {one_line(line, encoding)}".rstrip() for line in lines], "")

    def _print(self, lines: list[str], style: str) -> None:
        if lines:
            self._console.print(Text("\n".join(lines), style), soft_wrap=True)

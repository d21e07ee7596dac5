"""Mending a report that was buffered while a library wrote to the same file.

With `> log 2>&1` the report arrives in blocks that end anywhere, even inside a case's name, and
the library's lines land between the blocks.
"""

import re

from farm.core.output import KEPT_BYTES
from farm.suites.logs.runs import LIBRARY_LINE, Chatter

# doctest's own ERROR and WARNING follow a place, and then come an assertion or "test case".
_DOCTESTS_OWN = re.compile(r"(?::\d+|\(\d+\)): (?:FATAL )?(?:ERROR|WARNING): ")
_FRESH_LINE = re.compile(r"={79}|TEST (?:SUITE|CASE): |  values: |\[doctest\] ")


class Splicer:
    def __init__(self, aside: Chatter) -> None:
        self._aside = aside
        self._stub = ""
        self._blank = False
        self.has_set_aside = False

    def feed(self, line: str) -> list[str]:
        """The report's lines that are now whole. The library's are set aside."""
        if LIBRARY_LINE.match(line) and not self._continues_with(line):
            self._set_aside(line)
            return []
        if self._stub and not line:
            self._blank = True  # The library's, or the end of a line that was whole but for that.
            return []
        stub, self._stub = self._stub, ""
        if stub and self._blank and _FRESH_LINE.match(line):
            return [stub, *self.feed(line)]
        line = stub + line
        own = _DOCTESTS_OWN.search(line)
        intruder = LIBRARY_LINE.search(line, own.end() if own else 1)
        if not intruder or len(line) > KEPT_BYTES or "test case THREW" in line:
            return [line]
        self._stub, self._blank = line[: intruder.start()], False
        self._set_aside(line[intruder.start() :])
        return []

    def _continues_with(self, line: str) -> bool:
        return bool(self._stub) and bool(re.match(r"\w+: (?:CHECK|REQUIRE|WARN|test case)", line))

    def _set_aside(self, line: str) -> None:
        self._aside.add(line)
        self.has_set_aside = True

"""Mending a report that was buffered while a library wrote to the same file.

With `> log 2>&1` the report arrives in blocks that end anywhere, even inside a case's name, and
the library's lines land between the blocks.
"""

import re

from farm.core.output import KEPT_BYTES
from farm.suites.logs.runs import LIBRARY_LINE, LooseLines

_DOCTESTS_OWN = re.compile(r"(?::\d+|\(\d+\)): (?:FATAL )?(?:ERROR|WARNING): ")
_REST_OF_A_REPORT = re.compile(r"\w+: (?:CHECK|REQUIRE|WARN|test case)")
_ENDS_TWICE = ("failed to invoke.", "failed to prepare.", "in schema.")
"""TFLite prints an empty line after these."""


class Splicer:
    def __init__(self, aside: LooseLines) -> None:
        self._aside = aside
        self._stub = ""
        self._empty_line_due = False
        self.has_set_aside = False

    def feed(self, line: str) -> str | None:
        """A line of the report, once it is whole. The library's are set aside."""
        was_due, self._empty_line_due = self._empty_line_due, False
        if was_due and not line:
            return None
        if LIBRARY_LINE.match(line) and not (self._stub and _REST_OF_A_REPORT.match(line)):
            self._set_aside(line)
            return None
        line, self._stub = self._stub + line, ""
        own = _DOCTESTS_OWN.search(line)
        intruder = LIBRARY_LINE.search(line, own.end() if own else 1)
        if not intruder or len(line) > KEPT_BYTES or "test case THREW exception: " in line:
            return line.rstrip()
        self._stub = line[: intruder.start()]
        self._set_aside(line[intruder.start() :])
        return None

    def _set_aside(self, line: str) -> None:
        self._aside.add(line)
        self._empty_line_due = line.endswith(_ENDS_TWICE)
        self.has_set_aside = True

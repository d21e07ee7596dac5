"""The lines that GoogleTest's console reporter writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from farm.core.results import Outcome

# Not from the start of a line: a case may have left its own unfinished.
_LINE = re.compile(rb"\[( RUN {6}| {7}OK |  FAILED  |  SKIPPED |  PASSED  |-{10}|={10})\] (.*)\n")
_LONGEST_LINE = 16_000
_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
_CLOSING = re.compile(r"(.+?)(?:, where .*?)?(?: \(([^ ()]++) ms\))?")
_NUMBER = re.compile(r"[0-9]{1,9}")

FAILURE = re.compile(r"(?m): Failure$")


class Line(NamedTuple):
    word: str
    """Such as RUN, OK or ==========."""
    text: str
    raw: bytes

    @property
    def closing(self) -> tuple[str, Outcome, float] | None:
        """The full name, the outcome and the seconds, if it has the form of a case's end."""
        if self.word in _OUTCOMES and (found := _CLOSING.fullmatch(self.text)):
            # A clock that was set during the case gives any time at all. The verdict still holds.
            return found[1], _OUTCOMES[self.word], (_number(found[2] or "") or 0) / 1000
        return None

    @property
    def cases(self) -> int | None:
        """How many a line of the summary counts. None if it has no number that could be true."""
        return _number(self.text.partition(" ")[0])

    @property
    def is_suite_start(self) -> bool:
        return self.word[0] == "-" and " from " in self.text and not self.is_suite_end

    @property
    def is_suite_end(self) -> bool:
        return self.word[0] == "-" and self.text.endswith(" ms total)")

    @property
    def is_environment(self) -> bool:
        """One comes before all the suites, and one after."""
        return self.word[0] == "-" and self.text.startswith("Global test environment")

    @property
    def is_summary(self) -> bool:
        return self.word[0] == "=" and " ran." in self.text


def _number(text: str) -> int | None:
    return int(text) if _NUMBER.fullmatch(text) else None


class Scanner:
    """Cuts output into the reporter's lines and the bytes between them, wherever pieces end."""

    def __init__(self) -> None:
        self.held = b""

    def feed(self, data: bytes) -> Iterator[Line | bytes]:
        data, at = self.held + data, 0
        whole_lines = data.rfind(b"\n") + 1
        for found in _LINE.finditer(data, 0, whole_lines):
            yield data[at : found.start()]
            yield Line(found[1].decode().strip(), found[2].decode(errors="replace"), found[0])
            at = found.end()
        cut = max(whole_lines, len(data) - _LONGEST_LINE)
        self.held = data[cut:]
        yield data[at:cut]

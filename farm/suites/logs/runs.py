"""What a log says about one process, in whichever format it says it."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Protocol

from msgspec import Struct

from farm.core.output import KEPT_BYTES
from farm.core.results import Outcome, Verdict
from farm.suites.sanitizers import first_report, from_first_report, split_at_exit

LIBRARY_LINE = re.compile(r"(?:ERROR|WARNING|INFO|VERBOSE): ")
"""How TFLite starts a line, its delegates' too."""

_LAST_LINES = 8
_PROMPT = re.compile(r"[$#] |^\+ ")
_SHELL_WORDS = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Illegal instruction": "SIGILL",
    "Bus error": "SIGBUS",
    "Killed": "SIGKILL",
}
_DEATH = re.compile(
    rf"(?:^|: +\d+ |^\[\d+\] +\d+ |^zsh: )({'|'.join(_SHELL_WORDS)})(?:$| +\(core|  )", re.I
)
_OBITUARY = re.compile(  # From qemu, and from Python's faulthandler.
    rf"(?:uncaught target signal \d+ \(|Fatal Python error: )({'|'.join(_SHELL_WORDS)})"
)
_SANITIZER_STOP = re.compile(r"==\d+==ABORTING|^SUMMARY: (?:HW)?AddressSanitizer: ")
_CRASH = re.compile(r"(?:test case CRASHED: |Fatal signal \d+ \()(SIG[A-Z]+)")


class LoggedCase(Struct, frozen=True):
    suite: str
    name: str
    repeat: int
    verdict: Verdict
    lead_in: Sequence[str] = ()
    """Lines printed just before the log named it. The last ones are likeliest to be its own."""


class LoggedRun(Struct):
    cases: list[LoggedCase] = []
    totals: Counter[Outcome] | None = None
    """The summary's `passed` and `failed`. A crash counts as failed."""
    names_passes: bool = False
    filters: dict[str, list[str]] = {}
    """The globs on `suite` and on `case` that selected its cases, where the log shows them."""
    ran_all: bool = False
    """Whether the summary says that nothing was filtered out."""
    gap: str = ""
    """Why cases may be missing from it."""
    garbles_a_name: bool = False
    """Whether a failure may be under a name that is not its own."""
    out_of_step: bool = False
    """Whether the report was buffered, so that a library's lines are not beside their cases."""
    loose: Sequence[str] = ()
    process: Verdict | None = None
    """Set where the process died after its summary."""


class LooseLines:
    """Lines that no reporter wrote, in bounded memory."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.first: list[str] = []
        self.last: deque[str] = deque(maxlen=_LAST_LINES)
        self._size = 0

    def add(self, line: str, times: int = 1) -> None:
        if not line:
            return
        self.last.append(line)
        if len(self.first) < _LAST_LINES:
            self.first.append(line)
        if line in self.counts:
            self.counts[line] += times
        elif self._size + len(line) < KEPT_BYTES or self._has_room_for_report(line):
            self.counts[line] = times
            self._size += len(line) + 1

    def _has_room_for_report(self, line: str) -> bool:
        return self._size < 2 * KEPT_BYTES and bool(from_first_report(line))


class Reader(Protocol):
    """Reads one process's output in one format."""

    def __init__(self, before: LooseLines, command: str) -> None: ...

    @staticmethod
    def starts(line: str) -> bool:
        """Whether a process starts with this line, whatever was being read."""

    @staticmethod
    def recognises(line: str) -> bool:
        """Whether this line shows the format, in a log whose start is missing."""

    def feed(self, line: str) -> bool:
        """False once it has read the run's last line."""

    def finish(self, after: LooseLines) -> LoggedRun: ...


def signal_in(lines: Iterable[str]) -> str | None:
    """The signal that doctest, logcat, qemu, Python or a shell says a process died of."""
    for line in lines:
        if crash := _CRASH.search(line):
            return crash[1]
        if death := _DEATH.search(line) or _OBITUARY.search(line):
            return _SHELL_WORDS[death[1].capitalize()]
    return None


def crashed(output: str, seconds: float = 0.0) -> Verdict:
    signal = signal_in(output.splitlines())
    return Verdict(Outcome.CRASHED, seconds, output, details={"signal": signal} if signal else {})


def is_no_prompt(line: str) -> bool:
    return not _PROMPT.search(line)


def report_ahead(before: LooseLines) -> list[str]:
    """A sanitizer's report that came before its process's first line, as a buffer makes it.

    One before a prompt is another command's, and a leak is that of the process before.
    """
    own = list(takewhile(is_no_prompt, reversed(before.counts)))
    text = split_at_exit("\n".join(reversed(own)))[0]
    return from_first_report(text).splitlines()


def has_died(lines: Sequence[str]) -> bool:
    """Whether these last lines of a log show that its process was ended."""
    return bool(signal_in(lines)) or any(map(_SANITIZER_STOP.search, lines))


def death_at_exit(after: LooseLines) -> Verdict | None:
    """Only the very next lines count: later ones may be another command's."""
    lines = after.first[:2]
    if first_report("\n".join(after.first[:3])):
        return crashed(from_first_report("\n".join(after.counts)))
    if signal_in(lines[:1]) or (lines and re.match(r"double free|free\(\)|corrupted ", lines[0])):
        return crashed("\n".join(lines if signal_in(lines[1:]) else lines[:1]))
    return None

"""What a process printed and how it ended, in bounded memory."""

import signal
from typing import Any

from msgspec import Struct

from farm.core.results import Outcome, Verdict

KEPT_BYTES = 64_000
_HALF = KEPT_BYTES // 2 - 32  # The rest is room for the note of what was left out.
_LINES_QUOTED = 8
_LONGEST_QUOTED_LINE = 300


def it_printed(output: str) -> str:
    """Its last lines, to follow a sentence on why a program did not start."""
    lines = [line[:_LONGEST_QUOTED_LINE] for line in output.strip().splitlines()[-_LINES_QUOTED:]]
    return "\n".join([" It printed:", *lines]) if lines else ""


class Capture:
    """The head and the tail of some output."""

    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = _HALF - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:][-_HALF:])[-_HALF:]

    @property
    def text(self) -> str:
        left_out = self._size - len(self._head) - len(self._tail)
        gap = f"\n[... {left_out:,} bytes left out ...]\n".encode() if left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")


class Ending(Struct, frozen=True):
    """How a process ended."""

    status: int
    """As a shell gives it: 128+N stands for signal N."""
    seconds: float = 0.0
    """Since the last step that it was seen to take."""
    timeout: float | None = None
    """Set where farm killed it for taking longer than this."""
    in_doubt: bool = False
    """Whether some of its time may have gone to a frozen device, a slow link or a paused farm."""

    @property
    def signal(self) -> str | None:
        try:
            return signal.Signals(self.status - 128).name
        except ValueError:
            return None

    def __str__(self) -> str:
        if self.timeout is not None:
            return f"was killed after {self.timeout:g} s"
        return f"died of {self.signal}" if self.signal else f"exited with status {self.status}"

    def verdict(self, output: str) -> Verdict:
        """On whatever the process was in the middle of."""
        details: dict[str, Any]
        if self.timeout is not None:
            return Verdict(Outcome.TIMEOUT, self.seconds, output, details={"timeout": self.timeout})
        details = {"signal": self.signal} if self.signal else {"exit_status": self.status}
        return Verdict(Outcome.CRASHED, self.seconds, output, details=details)

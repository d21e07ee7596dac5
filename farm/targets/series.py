"""Programs that a device runs one after another, without waiting for the link in between."""

import os
import secrets
import time
from collections.abc import Iterable, Sequence
from shlex import quote
from typing import Self

from msgspec import Struct

from farm.core.errors import DeviceLost
from farm.targets.jobs import PATIENCE, Job
from farm.targets.shell import GROUP_SIGNALS, IS_STILL_WANTED, Shell
from farm.targets.watching import watch

TURN = 30
"""Seconds after which a series starts no more programs, so that its caller gets the shell back."""

_LONGEST_SCRIPT = 100_000
"""Bytes. It is one argument of `sh`, and Linux allows 128 KiB for one."""
_TO_LET_GO = 2.0
"""Seconds for which a program's children may hold its output open after it has ended."""

# `step FILE` runs the function `program`. Its `cat` waits for the program's children, so that none
# is there beside the next program. Only the program dies of a signal to its whole group.
_STEP = """
trap '' {signals}; exec 4>&1 2>/dev/null; farm_began=$(date +%s)
step() {{
  ( {before_each}
  ) >/dev/null || exit
  status=$( {{ {{
    ( trap - {signals}; exec 2>&1 3>&- 4>&-; program ); status=$?
    echo "@""{nonce}=$status"; echo $status >&3
  }} | cat >&4 3>&-; }} 3>&1 )
  [ -z "$1" ] || cat "$1"
  [ "$status" = 0 ] && [ $(($(date +%s) - farm_began)) -lt {turn} ] && {is_wanted}; status=$?
  echo "@""{nonce}=$status"; [ $status = 0 ] || exit 0
}}
"""


class Program(Struct, frozen=True):
    script: str
    file: str = ""
    """The path of one that it writes, to be sent once it has ended."""

    @property
    def step(self) -> str:
        return f"program() {{\n{self.script}\n}}; step {quote(self.file)}\n"


def how_many_fit(programs: Iterable[Program]) -> int:
    """Of the first of these, in one series. It is at least one."""
    count = size = 0
    for program in programs:
        size += len(os.fsencode(quote(program.step)))
        if count and size > _LONGEST_SCRIPT:
            break
        count += 1
    return count


class Series(Job):
    """As a job, it is the program whose turn it is. To stop one that still runs ends the series.

    The device goes on only after a program that exited with 0, so what a crash or a kill has left
    can still be looked at.
    """

    def __init__(
        self,
        shell: Shell,
        programs: Sequence[Program],
        functions: str = "",
        before_each: str = ":",
    ) -> None:
        """The programs may call `functions`. The series ends where `before_each` fails."""
        nonce = secrets.token_hex(12)
        step = _STEP.format(
            signals=GROUP_SIGNALS,
            before_each=before_each,
            nonce=nonce,
            turn=TURN,
            is_wanted=IS_STILL_WANTED,
        )
        self._whole = shell.start(f"{functions}{step}{''.join(each.step for each in programs)}")
        super().__init__(self._whole.channel, shell.device.name, nonce)
        self.round_trip = self._whole.round_trip
        self.goes_on = True
        """After `finish_program`, whether the device has started the next one, if there is one."""

    def finish_program(self) -> bytes:
        """After a program's end, what came of its file. The job is then the next program."""
        file = bytearray()
        if self.goes_on:
            self._pass_marker()
            watch(self, file.extend, lambda: _TO_LET_GO, lambda: len(file))
            self.goes_on &= self.status == 0
            self._pass_marker()
        return bytes(file)

    def end(self) -> None:
        """Kill what still runs, and leave the shell free."""
        self.goes_on = False
        self._whole.stop()
        for _ in self._whole.read_to_end(PATIENCE):
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if not isinstance(error, DeviceLost):
            self.end()

    def stop(self) -> None:
        if self.status is None:
            self.goes_on = False
            self._whole.stop()

    def ping(self) -> None:
        self._whole.ping()
        self.pings_unanswered = self._whole.pings_unanswered

    def _pass_marker(self) -> None:
        self._unread, self.status = self._unread.partition(b"\n")[2], None

    def _receive(self, deadline: float) -> bytes:
        data = self._whole.poll(deadline - time.monotonic())
        self.pings_unanswered = self._whole.pings_unanswered
        if data is None:
            raise TimeoutError
        if not data:  # Whatever ended the series has ended the program too.
            self.goes_on = False
            return self.printed(f"={self._whole.status}")
        return data

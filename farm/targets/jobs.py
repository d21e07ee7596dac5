"""One script under way on a device.

Its output stands between two markers. Only the second says that it ended: a child may hold the pipe
open, and adb reports a lost device as a clean exit.
"""

import os
import secrets
import time
from collections.abc import Iterator
from typing import Literal

from farm.core.device import Channel
from farm.core.errors import DeviceLost
from farm.targets.chatter import Chatter
from farm.targets.greeting import PROBE, insist_on_sh

PATIENCE = 20.0
"""Seconds that a healthy device may take over a step that needs no work."""

ANSWER = "here"
"""What stands in an end marker for the status, to answer a ping."""

_KEPT_BEFORE_START = 8000


class Job:
    def __init__(self, channel: Channel, device_name: str, nonce: str = "") -> None:
        self.channel = channel
        self._device_name = device_name
        self._nonce = nonce or secrets.token_hex(12)
        self._end = f"@{self._nonce}=".encode()
        self._unread = b""
        self._undecided = b""
        self._stopped = False
        self.chatter = Chatter()
        """What `read` leaves out."""
        self.round_trip = 0.0
        """The seconds that it took to begin."""
        self.pings_unanswered = 0
        self.status: int | None = None
        """The exit status, once all output has been read. 128+N stands for signal N."""

    def marker(self, suffix: str = "=$?") -> str:
        # In two words, so that a test which lists processes does not print a marker.
        return f'echo "@""{self._nonce}{suffix}"'

    def printed(self, suffix: str) -> bytes:
        """What the command from `marker` prints."""
        return f"@{self._nonce}{suffix}\n".encode()

    def begin(self, command: str) -> None:
        """Returns once the shell has read the whole command, so more input goes to the command."""
        self._send(self._line(command))
        self._await("+")

    def begin_first(self, command: str, *, probe: bool = False) -> Chatter:
        """`begin` on a new channel. With `probe`, it gives the device's chatter."""
        line = self._line(command, f"{self.marker('?')}; {PROBE}; " if probe else "")
        self._send(insist_on_sh(self.marker("-"), self._nonce) + line)
        before, mark = self._await("+", "-")
        if mark == "-":
            self._send(f"\n{self._nonce}\n{line}")
            before, _ = self._await("+")
        return Chatter.of(before.partition(self.printed("?"))[2])

    def read(self, timeout: float) -> bytes:
        """More output, or b"" once it has ended. Raises TimeoutError or DeviceLost."""
        deadline = time.monotonic() + timeout
        while (output := self.poll(deadline - time.monotonic())) is None:
            if time.monotonic() >= deadline:
                raise TimeoutError
        return output

    def poll(self, timeout: float) -> bytes | None:
        """Like `read`, but gives None when the time is up, or as soon as a ping is answered."""
        deadline, pings = time.monotonic() + timeout, self.pings_unanswered
        while self.status is None:
            taken = self._take_output()
            output, self._undecided = self.chatter.split(self._undecided + taken)
            if output:
                return output
            if self.pings_unanswered < pings:
                return None
            if self.status is None and not taken:
                try:
                    self._unread += self._receive(deadline)
                except TimeoutError:
                    return None
        output, self._undecided = self._undecided, b""
        return output

    def read_to_end(self, timeout: float) -> Iterator[bytes]:
        """Takes a silence of `timeout` seconds for a lost device."""
        try:
            yield from iter(lambda: self.read(timeout), b"")
        except TimeoutError:
            raise self.silence(timeout) from None

    def stop(self) -> None:
        """Kill what is left of a job from `Shell.start`. Output so far can still be read."""
        if not self._stopped:
            self._stopped = True
            self.channel.send(b"#KILL\n" if self.status is None else b"#ended\n", PATIENCE)

    def ping(self) -> None:
        """Have a job from `Shell.start` answer, behind the output that it has written so far."""
        self.pings_unanswered += 1
        self.channel.send(b"#ping\n", PATIENCE)

    def signal(self, name: Literal["TERM", "INT", "QUIT", "ABRT"]) -> None:
        """Signal every process of a job from `Shell.start`."""
        self.channel.send(f"#{name}\n".encode(), PATIENCE)

    def silence(self, seconds: float) -> DeviceLost:
        return DeviceLost(
            f"{self._device_name} has not answered for {seconds:g} s. "
            "Check its power and its link, and restart it if it is frozen."
        )

    def _line(self, command: str, before: str = "") -> str:
        return f"{{ {before}{self.marker('+')}; {command}; }} 2>/dev/null\n"

    def _send(self, text: str) -> None:
        self.channel.send(os.fsencode(text), PATIENCE)

    def _await(self, *suffixes: str) -> tuple[bytes, str]:
        """Read past a marker with one of these. Gives the last of what came before, and which."""
        asked = time.monotonic()
        deadline = asked + PATIENCE
        while True:
            for suffix in suffixes:
                before, found, after = self._unread.partition(self.printed(suffix))
                if found:
                    self._unread, self.round_trip = after, time.monotonic() - asked
                    return before, suffix
            try:
                self._unread = self._unread[-_KEPT_BEFORE_START:] + self._receive(deadline)
            except TimeoutError:
                raise self.silence(PATIENCE) from None

    def _take_output(self) -> bytes:
        """What surely comes before the end marker, which may have arrived only in part."""
        if b"@" not in self._unread:  # Far quicker to look for, where a case prints a great deal.
            output, self._unread = self._unread, b""
            return output
        cut = self._unread.find(self._end)
        if cut == 0:
            status, whole, rest = self._unread[len(self._end) :].partition(b"\n")
            if whole and status == ANSWER.encode():
                self._unread, self.pings_unanswered = rest, self.pings_unanswered - 1
            elif whole:
                self.status = int(status)
        elif cut < 0:
            cut = self._unread.rfind(b"@", -len(self._end))
            if cut < 0 or not self._end.startswith(self._unread[cut:]):
                cut = len(self._unread)
        output, self._unread = self._unread[:cut], self._unread[cut:]
        return output

    def _receive(self, deadline: float) -> bytes:
        if data := self.channel.receive(max(deadline - time.monotonic(), 0)):
            return data
        last_words = self._unread.decode(errors="replace").strip()[-200:]
        raise DeviceLost(
            f"The link to {self._device_name} closed"
            + (f" ({last_words})" if last_words else "")
            + ". Check its power and its cable or network."
        )

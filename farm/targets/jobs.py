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

PATIENCE = 20.0
"""Seconds that a healthy device may take over a step that needs no work."""


class Job:
    def __init__(self, channel: Channel, device_name: str) -> None:
        self._channel = channel
        self._device_name = device_name
        self._nonce = secrets.token_hex(12)
        self._end = f"@{self._nonce}=".encode()
        self._unread = b""
        self._stopped = False
        self.status: int | None = None
        """The exit status, once all output has been read. 128+N stands for signal N."""

    def marker(self, suffix: str = "=$?") -> str:
        # In two words, so that a test which lists processes does not print a marker.
        return f'echo "@""{self._nonce}{suffix}"'

    def begin(self, command: str) -> None:
        """Returns once the shell has read the whole command, so more input goes to the command."""
        line = f"{{ {self.marker('+')}; {command}; }} 2>/dev/null\n"
        self._channel.send(os.fsencode(line), PATIENCE)
        deadline = time.monotonic() + PATIENCE
        begun = f"@{self._nonce}+\n".encode()
        try:
            while begun not in self._unread:
                self._unread = self._unread[-1000:] + self._receive(deadline)
        except TimeoutError:
            raise self.silence(PATIENCE) from None
        self._unread = self._unread.partition(begun)[2]

    def read(self, timeout: float) -> bytes:
        """More output, or b"" once it has ended. Raises TimeoutError or DeviceLost."""
        deadline = time.monotonic() + timeout
        while self.status is None:
            if output := self._take_output():
                return output
            if self.status is None:
                self._unread += self._receive(deadline)
        return b""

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
            self._channel.send(b"#KILL\n" if self.status is None else b"#ended\n", PATIENCE)

    def signal(self, name: Literal["TERM", "INT"]) -> None:
        """Signal every process of a job from `Shell.start`."""
        self._channel.send(f"#{name}\n".encode(), PATIENCE)

    def silence(self, seconds: float) -> DeviceLost:
        return DeviceLost(
            f"{self._device_name} has not answered for {seconds:g} s. "
            "Check its power and its link, and restart it if it is frozen."
        )

    def _take_output(self) -> bytes:
        """What surely comes before the end marker, which may have arrived only in part."""
        cut = self._unread.find(self._end)
        if cut == 0:
            status, whole, _ = self._unread[len(self._end) :].partition(b"\n")
            if whole:
                self.status = int(status)
        elif cut < 0:
            cut = self._unread.rfind(b"@", -len(self._end))
            if cut < 0 or not self._end.startswith(self._unread[cut:]):
                cut = len(self._unread)
        output, self._unread = self._unread[:cut], self._unread[cut:]
        return output

    def _receive(self, deadline: float) -> bytes:
        if data := self._channel.receive(max(deadline - time.monotonic(), 0)):
            return data
        last_words = self._unread.decode(errors="replace").strip()[-200:]
        raise DeviceLost(
            f"The link to {self._device_name} closed"
            + (f" ({last_words})" if last_words else "")
            + ". Check its power and its cable or network."
        )

"""All that a transport has to provide. Everything else is built on it once, in POSIX sh."""

from typing import Protocol

FULL_PACKET = 32 * 1024 - 64
"""The bytes that SSH sends at once. Pieces of a round 32 kB would each take two packets."""


class Channel(Protocol):
    """The standard input and the merged output of one `sh` on a device."""

    def send(self, data: bytes, timeout: float) -> None:
        """Raises DeviceLost if the link is gone, or takes nothing for `timeout` seconds."""

    def end_input(self) -> None:
        """Give the shell an end of file. Its output can still be read."""

    def receive(self, timeout: float) -> bytes:
        """Some output, or b"" at its end. Raises TimeoutError if none comes in time."""

    def close(self) -> None:
        """Never blocks or raises. From another thread, it frees a waiting `send` or `receive`."""


class Device(Protocol):
    name: str

    def open(self, timeout: float) -> Channel:
        """Start an `sh` that reads its standard input, connecting first if need be.

        Raises DeviceFault, with what to do about it. Safe to call from several threads.
        """

    def close(self) -> None:
        """Drop the link and every channel. A later `open` connects again."""

"""What the two ways to log in have in common."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from farm.core.device import Channel
from farm.core.errors import DeviceFault, DeviceLost

_WORDS_KEPT = 1000


class NoShell(Exception):
    """A channel was refused, or no shell answered on it. The message is a sentence on how."""

    def __init__(self, how: str, *, timed_out: bool = False) -> None:
        super().__init__(how)
        self.timed_out = timed_out

    @classmethod
    def refused(cls, words: str) -> "NoShell":
        return cls(f'The server refused a session, saying "{one_line(words)}".')


class ShellChannel(Channel, Protocol):
    @property
    def closed(self) -> bool: ...


class SshConnection(Protocol):
    """One login, which carries several shells."""

    @property
    def closed(self) -> bool: ...

    def open(self, timeout: float) -> ShellChannel:
        """Raises NoShell. Its shell need not have answered yet."""

    def answers(self, timeout: float) -> bool:
        """Whether the server itself replies, whatever its shells do."""

    def close(self) -> None:
        """Frees every call that waits on it."""


class FirstChannel:
    """The first of a login, which may turn out to have no shell behind it.

    It is used at once, and the proof is awaited only where an answer would be in any case.
    """

    def __init__(
        self, channel: ShellChannel, timeout: float, explain: Callable[[NoShell], DeviceFault]
    ) -> None:
        self._channel = channel
        self._timeout = timeout
        self._explain = explain
        self._proof: bytes | None = _ask_for_proof(channel, timeout)
        self._unread = b""

    @property
    def closed(self) -> bool:
        return self._channel.closed

    def send(self, data: bytes, timeout: float) -> None:
        try:
            self._channel.send(data, timeout)
        except DeviceLost:
            self._require_proof()
            raise

    def end_input(self) -> None:
        self._channel.end_input()

    def receive(self, timeout: float) -> bytes:
        self._require_proof()
        data, self._unread = self._unread, b""
        return data or self._channel.receive(timeout)

    def close(self) -> None:
        self._proof = None
        self._channel.close()

    def _require_proof(self) -> None:
        if proof := self._proof:
            try:
                self._unread = _await_proof(self._channel, proof, self._timeout)
            except NoShell as failure:
                # Without a proof, another thread has closed it, which is no fault of the login.
                if self._proof:
                    raise self._explain(failure) from None
            finally:
                self._proof = None


def await_shell(channel: Channel, timeout: float) -> None:
    """Returns once a command has run. If none does, closes the channel and raises NoShell."""
    _await_proof(channel, _ask_for_proof(channel, timeout), timeout)


def _ask_for_proof(channel: Channel, timeout: float) -> bytes:
    """Gives what a shell will answer."""
    nonce = secrets.token_hex(12)
    # What a shell said before it ended can still be read.
    with suppress(DeviceLost):
        # In two words, so that a program which repeats its input does not pass for a shell.
        channel.send(f'echo "@""{nonce}"\n'.encode(), timeout)
    return f"@{nonce}\n".encode()


def _await_proof(channel: Channel, proof: bytes, timeout: float) -> bytes:
    """Gives what came after it."""
    end = time.monotonic() + timeout
    said = b""
    timed_out = True
    with suppress(TimeoutError):
        while (left := end - time.monotonic()) > 0:
            if not (more := channel.receive(left)):
                timed_out = False
                break
            said = said[-_WORDS_KEPT:] + more
            if proof in said:
                return said.partition(proof)[2]
    channel.close()
    how = f"No shell answered in {timeout:g} s" if timed_out else "The session ended at once"
    words = one_line(said.decode(errors="replace"))
    raise NoShell(f'{how}, saying "{words}".' if words else f"{how}.", timed_out=timed_out)


def one_line(text: str) -> str:
    """The end of what a server or a program said, fit to be quoted."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[-_WORDS_KEPT:])
    return " ".join(printable.split())[-400:]

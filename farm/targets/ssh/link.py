"""What the two ways to log in have in common."""

import secrets
import time
from contextlib import suppress
from typing import Protocol

from farm.core.device import Channel
from farm.core.errors import DeviceLost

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
        """Raises NoShell. The first channel's shell has answered by the time it is returned."""

    def answers(self, timeout: float) -> bool:
        """Whether the server itself replies, whatever its shells do."""

    def close(self) -> None:
        """Frees every call that waits on it."""


def await_shell(channel: Channel, timeout: float) -> None:
    """Returns once a command has run. If none does, closes the channel and raises NoShell."""
    nonce = secrets.token_hex(12)
    end = time.monotonic() + timeout
    said = b""
    # What a shell said before it ended can still be read.
    with suppress(DeviceLost):
        # In two words, so that a program which repeats its input does not pass for a shell.
        channel.send(f'echo "@""{nonce}"\n'.encode(), timeout)
    timed_out = True
    with suppress(TimeoutError):
        while (left := end - time.monotonic()) > 0:
            if not (more := channel.receive(left)):
                timed_out = False
                break
            said = said[-_WORDS_KEPT:] + more
            if f"@{nonce}\n".encode() in said:
                return
    channel.close()
    how = f"No shell answered in {timeout:g} s" if timed_out else "The session ended at once"
    words = one_line(said.decode(errors="replace"))
    raise NoShell(f'{how}, saying "{words}".' if words else f"{how}.", timed_out=timed_out)


def one_line(text: str) -> str:
    """The end of what a server or a program said, fit to be quoted."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[-_WORDS_KEPT:])
    return " ".join(printable.split())[-400:]

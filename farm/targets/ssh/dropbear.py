"""Keeping the start of a shell apart from the end of another, on one login to dropbear.

When any of a login's processes exits, dropbear 2022.83 closes each channel that has no command
yet. If that command is already on its way, dropbear may then abort the whole login.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import paramiko

from farm.targets.ssh.link import NoShell

_NO_STATUS = -1
_LONGEST_WAIT = 2.0


class ChannelTurns:
    """It holds nothing back on another server."""

    def __init__(self, server_version: str) -> None:
        self._is_needed = "dropbear" in server_version
        self._changed = threading.Condition()
        self._starting = 0
        self._ending: list[paramiko.Channel] = []

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Raises NoShell while a process may exit, so that the shell gets another login."""
        with self._changed:
            self._ending = [each for each in self._ending if each.exit_status == _NO_STATUS]
            if self._ending:
                raise NoShell("Another shell of this login is ending.")
            self._starting += 1
        try:
            yield
        finally:
            with self._changed:
                self._starting -= 1
                self._changed.notify_all()

    def before_ending(self, channel: paramiko.Channel) -> None:
        if self._is_needed and not channel.closed:
            with self._changed:
                self._ending.append(channel)
                self._changed.wait_for(lambda: not self._starting, _LONGEST_WAIT)

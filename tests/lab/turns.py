"""A link that counts a command's round trips without a clock, so a busy machine changes nothing.

It holds back all that is sent until neither end has anything left to do, and then delivers it, both
ways at once. That is half a round trip of a link so slow that all work is free.
"""

import os
import select
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from tests.lab.daemon import LOOPBACK
from tests.lab.machine import Server
from tests.lab.proxy import reached_through

_LOOK_EVERY = 0.01
_IDLE_LOOKS = 3
"""One look can miss work that passes from process to process, and scripts make short pauses."""
_LONGEST_HOLD = 7.0
"""farm takes 20 s with no answer for a lost device. Work that lasts longer adds to the count."""


class TurnTaking:
    """For the length of a `with` block. Nothing passes except during `count`."""

    def __init__(self, server: Server, *behind: Server) -> None:
        """`behind` are the servers that this one passes work on to."""
        self._servers = (server, *behind)
        self._peers: dict[socket.socket, socket.socket] = {}
        self._reading: list[socket.socket] = []
        self._held: list[tuple[socket.socket, bytes]] = []

    def __enter__(self) -> Self:
        self._listener = socket.create_server((LOOPBACK, 0))
        self._server_port, self.settings = reached_through(self._servers[0], self._listener)
        return self

    def __exit__(self, *exception: object) -> None:
        for end in (self._listener, *self._peers):
            end.close()

    def count(
        self, command: subprocess.Popen, on_turn: Callable[[float], None] = lambda so_far: None
    ) -> float:
        """Carry its traffic until it ends, and give the round trips that it waited for."""
        # A server's parent also adopts its orphans.
        keepers = (_state_and_parent(Path(f"/proc/{it.daemon.pid}"))[1] for it in self._servers)
        working = _Processes([command.pid, *keepers])
        round_trips, idle_looks, held_since = 0.0, 0, time.monotonic()
        while command.poll() is None:
            is_idle = not self._receive() and self._held and working.are_idle()
            idle_looks = idle_looks + 1 if is_idle else 0
            if not self._held:
                held_since = time.monotonic()
            elif idle_looks == _IDLE_LOOKS or time.monotonic() - held_since > _LONGEST_HOLD:
                round_trips += 0.5
                on_turn(round_trips)
                self._deliver()
                held_since = time.monotonic()
        while self._receive():
            pass
        self._deliver()
        return round_trips

    def _receive(self) -> bool:
        ready, _, _ = select.select([self._listener, *self._reading], [], [], _LOOK_EVERY)
        for end in ready:
            if end is self._listener:
                self._accept()
                continue
            data = b""
            with suppress(OSError):
                data = end.recv(1 << 20)
            self._held.append((self._peers[end], data))
            if not data:
                self._reading.remove(end)
        return bool(ready)

    def _accept(self) -> None:
        near = self._listener.accept()[0]
        far = socket.create_connection((LOOPBACK, self._server_port))
        self._peers |= {near: far, far: near}
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._reading.append(end)

    def _deliver(self) -> None:
        held, self._held = self._held, []
        for end, data in held:
            with suppress(OSError):
                if data:
                    end.sendall(data)
                else:
                    end.shutdown(socket.SHUT_WR)


class _Processes:
    """Some processes, and all that they start."""

    def __init__(self, ancestors: Iterable[int]) -> None:
        self._family = set(ancestors)
        self._seen: set[int] = set()

    def are_idle(self) -> bool:
        living = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        parents = {pid: _state_and_parent(Path(f"/proc/{pid}"))[1] for pid in living - self._seen}
        self._seen = living
        has_grown = False
        while born := {pid for pid in parents if parents[pid] in self._family} - self._family:
            self._family |= born
            has_grown = True
        self._family &= living
        return not has_grown and not any(map(_is_working, self._family))


def _is_working(pid: int) -> bool:
    try:
        threads = list(Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return True  # It has only just ended, which wakes its parent.
    return any(_state_and_parent(thread)[0] in b"RD" for thread in threads)


def _state_and_parent(task: Path) -> tuple[bytes, int]:
    try:
        state, parent, *_ = (task / "stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return b"R", 0
    return state, int(parent)

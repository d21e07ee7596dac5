"""A channel whose far end is a process on this host: `sh` itself, or a client such as adb."""

import os
import selectors
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from farm.core.errors import DeviceLost


class ProcessChannel:
    """Talks over a socket pair, which unlike a pipe can be shut from another thread."""

    def __init__(
        self, device_name: str, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> None:
        self._device_name = device_name
        self._closing = threading.Lock()
        self._socket, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            # A session of its own: Ctrl-C must reach farm first, or it would read as a crash.
            self._process = subprocess.Popen(
                command, stdin=end, stdout=end, stderr=end, env=env, start_new_session=True
            )
        self._socket.setblocking(False)

    @property
    def closed(self) -> bool:
        return self._closing.locked()

    def send(self, data: bytes, timeout: float) -> None:
        unsent = memoryview(data)
        try:
            while unsent:
                self._wait(selectors.EVENT_WRITE, timeout)
                unsent = unsent[self._socket.send(unsent) :]
        except (OSError, ValueError) as error:
            raise DeviceLost.while_sending(self._device_name, error) from error

    def end_input(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def receive(self, timeout: float) -> bytes:
        try:
            self._wait(selectors.EVENT_READ, timeout)
            return self._socket.recv(256 * 1024)
        except TimeoutError:
            raise
        except (OSError, ValueError):
            return b""

    def close(self) -> None:
        if not self._closing.acquire(blocking=False):
            return
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)

    def __del__(self) -> None:
        # Only now: another thread may still be waiting on this descriptor when `close` returns.
        self._socket.close()

    def _wait(self, event: int, timeout: float) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, event)
            if not selector.select(timeout):
                raise TimeoutError("timed out")


class ProcessDevice:
    """A device whose every channel is one run of `command`."""

    def __init__(self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None):
        self.name = name
        self._command = command
        self._env = env
        self._lock = threading.Lock()
        self._channels: list[ProcessChannel] = []

    def open(self, timeout: float) -> ProcessChannel:
        channel = ProcessChannel(self.name, self._command, self._env)
        with self._lock:
            self._channels = [other for other in self._channels if not other.closed] + [channel]
        return channel

    def close(self) -> None:
        with self._lock:
            channels, self._channels = self._channels, []
        for channel in channels:
            channel.close()

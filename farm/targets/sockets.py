"""A channel over a socket, which unlike a pipe can be shut from another thread."""

import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from farm.core.errors import DeviceLost


class SocketChannel:
    def __init__(
        self, device_name: str, end: socket.socket, on_close: Callable[[], None] = lambda: None
    ) -> None:
        self._device_name = device_name
        self._closing = threading.Lock()
        self._on_close = on_close
        self._socket = end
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
        if self._closing.acquire(blocking=False):
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._on_close()

    def __del__(self) -> None:
        # Only now: another thread may still be waiting on this descriptor when `close` returns.
        self._socket.close()

    def _wait(self, event: int, timeout: float) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, event)
            if not selector.select(timeout):
                raise TimeoutError("timed out")


class OpenChannels:
    """Those of one device, for it to close all at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._channels: list[SocketChannel] = []

    def add(self, channel: SocketChannel) -> None:
        with self._lock:
            self._channels = [other for other in self._channels if not other.closed] + [channel]

    def close(self) -> None:
        with self._lock:
            channels, self._channels = self._channels, []
        for channel in channels:
            channel.close()

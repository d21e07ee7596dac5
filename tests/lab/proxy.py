"""A link between farm and a server of the lab, which a test can slow down or stall."""

import socket
import threading
import time
from contextlib import suppress
from math import inf
from queue import Queue
from typing import Self

from tests.lab.daemon import LOOPBACK
from tests.lab.machine import Server
from tests.lab.ssh import SshServer

_PIECE = 16 * 1024
_PIECES_IN_FLIGHT = 64


class Proxy:
    """For the length of a `with` block. Its attributes can be changed at any time."""

    def __init__(self, server: Server, bytes_per_second: float = inf, delay: float = 0.0) -> None:
        self.bytes_per_second = bytes_per_second
        """For each connection, in each direction."""
        self.delay = delay
        """Seconds, one way."""
        self.is_down = False
        """Whether new connections are dropped."""
        self._server = server
        self._flowing = threading.Event()
        self._flowing.set()

    def stall(self) -> None:
        """Hold everything back until `resume`. Nothing is lost."""
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    def __enter__(self) -> Self:
        self._listener = socket.create_server((LOOPBACK, 0))
        self._server_port, self.settings = reached_through(self._server, self._listener)
        _in_background(self._accept)
        return self

    def __exit__(self, *exception: object) -> None:
        self.resume()
        self._listener.shutdown(socket.SHUT_RDWR)  # Closing alone does not wake `accept`.
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        if self.is_down:
            client.close()
            return
        address = (LOOPBACK, self._server_port)
        with client, suppress(OSError), socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upstream = _in_background(self._carry, client, server)
            self._carry(server, client)
            upstream.join()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        in_flight: Queue[tuple[float, bytes]] = Queue(_PIECES_IN_FLIGHT)
        _in_background(self._receive, source, in_flight)
        while True:
            due, data = in_flight.get()
            time.sleep(max(due - time.monotonic(), 0) + len(data) / self.bytes_per_second)
            self._flowing.wait()
            if not data:
                break
            try:
                sink.sendall(data)
            except OSError:
                _shut_down(source, socket.SHUT_RDWR)
        _shut_down(sink, socket.SHUT_WR)

    def _receive(self, source: socket.socket, in_flight: Queue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while data := source.recv(_PIECE):
                in_flight.put((time.monotonic() + self.delay, data))
        in_flight.put((time.monotonic() + self.delay, b""))


def reached_through(server: Server, listener: socket.socket) -> tuple[int, dict[str, str | int]]:
    """The server's own port, and the keys of a target that lead to the listener in its place."""
    port = listener.getsockname()[1]
    if not isinstance(server, SshServer):
        own_port = int(str(server.settings["adb_server"]).rpartition(":")[2])
        return own_port, {"adb_server": f"{LOOPBACK}:{port}"}
    known_hosts = server.folder / f"known_hosts.{port}"
    known_hosts.write_text(server.known_hosts.read_text().replace(f":{server.port} ", f":{port} "))
    return server.port, {"port": port, "known_hosts": str(known_hosts)}


def _shut_down(end: socket.socket, how: int) -> None:
    with suppress(OSError):
        end.shutdown(how)


def _in_background(task, *arguments) -> threading.Thread:
    thread = threading.Thread(target=task, args=arguments, daemon=True)
    thread.start()
    return thread

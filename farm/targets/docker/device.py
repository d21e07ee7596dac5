"""A container as a device. It lives from the first `open` until `close`."""

import socket
import struct
import threading
import time
from contextlib import suppress
from typing import Any

from docker.types import Mount

from farm.config import DockerSpec
from farm.targets.docker.engine import ERRORS, engine, explained, image_id
from farm.targets.sockets import OpenChannels, SocketChannel

LABEL = "delegate-farm"
_FRAME = struct.Struct(">4xI")
_READY = "farm-ready"
_START_LIMIT = 30


class DockerDevice:
    def __init__(self, spec: DockerSpec, user: str | None = None) -> None:
        self.name = spec.name
        self._spec = spec
        self._user = user
        self._lock = threading.Lock()
        self._container: str | None = None
        self._channels = OpenChannels()

    @property
    def container(self) -> str | None:
        return self._container

    def open(self, timeout: float) -> SocketChannel:
        api = engine()
        image = None if self._container else image_id(self._spec.image, self._spec.image_platform)
        with self._lock:
            container = self._container or self._start(image or self._spec.image)
        with explained("device-lost", f"start a shell in {self.name}"):
            shell = api.exec_create(container, ["sh"], stdin=True)["Id"]
            channel = _Frames(self.name, _own(api.exec_start(shell, socket=True)))
        self._channels.add(channel)
        return channel

    def close(self) -> None:
        with self._lock:
            container, self._container = self._container, None
            self._channels.close()
        if container:
            # It may be on its way out already, so wait for that whoever began it.
            with suppress(*ERRORS):
                engine().kill(container)
            with suppress(*ERRORS):
                engine().wait(container, timeout=5, condition="removed")

    def _start(self, image: str) -> str:
        """Its main process reads from farm, so it ends and is removed even if farm is killed."""
        api = engine()
        mounts = [Mount(v.inside, str(v.outside), "bind", v.read_only) for v in self._spec.volumes]
        settings = api.create_host_config(
            auto_remove=True, init=True, mounts=mounts, network_mode=self._spec.network
        )
        with explained("container-failed", f"start {self._spec.image}"):
            container: str = api.create_container(
                image,
                entrypoint=["sh", "-c", f"echo {_READY}; read -r line"],
                stdin_open=True,
                user=self._user,
                labels=[LABEL],
                host_config=settings,
            )["Id"]
            try:
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                tether = _Frames(self.name, _own(api.attach_socket(container, streams)))
                self._channels.add(tether)
                api.start(container)
                _await_shell(tether)
            except ERRORS:
                with suppress(*ERRORS):
                    api.remove_container(container, force=True)
                raise
        self._container = container
        return container


class _Frames(SocketChannel):
    """The engine puts a header before each piece of output."""

    _header = b""
    _left = 0

    def receive(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while data := super().receive(max(deadline - time.monotonic(), 0)):
            if output := self._unframed(data):
                return output
        return b""

    def _unframed(self, data: bytes) -> bytes:
        data, at, pieces = self._header + data, 0, []
        while at < len(data) and (self._left or len(data) - at >= _FRAME.size):
            if not self._left:
                [self._left] = _FRAME.unpack_from(data, at)
                at += _FRAME.size
            pieces.append(data[at : at + self._left])
            at += len(pieces[-1])
            self._left -= len(pieces[-1])
        self._header = data[at:]
        return b"".join(pieces)


def _await_shell(tether: _Frames) -> None:
    """The engine calls a container started once its init runs, even if `sh` then cannot."""
    said = b""
    while _READY.encode() not in said:
        if not (data := tether.receive(_START_LIMIT)):
            words = said.decode(errors="replace").strip()
            raise OSError(f"{words or 'it ended'}. It needs an `sh` that this machine can run.")
        said += data


def _own(stream: Any) -> socket.socket:
    """A copy of the socket behind a hijacked response, which the package may then close."""
    copy = socket.fromfd(stream.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
    stream._response.close()
    return copy

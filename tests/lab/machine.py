"""The surface that every machine of the lab has, and the ways that a server can be broken."""

import signal
import tempfile
import threading
import uuid
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import Self

from tests.lab import keeper, toolchains
from tests.lab.daemon import Daemon, reserved_port
from tests.lab.host import Command


class Machine(ABC):
    """A device for the length of a `with` block. Its files live in `folder`, and go with it."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    @abstractmethod
    def settings(self) -> dict[str, str | int]:
        """The keys of a target in farm.yaml that reach this machine."""

    @abstractmethod
    def shell_command(self, script: str) -> list[str]:
        """A command line that runs `script` on this machine without farm."""

    def new_workdir(self) -> str:
        """A path on the device that does not exist yet, in a folder that does."""
        return f"{self._scratch}/work-{uuid.uuid4().hex[:8]}"

    def host_path(self, device_path: str | PurePath) -> Path:
        """Where this process sees a path of the device's."""
        return Path(device_path)

    def host_pid(self, pid: int) -> int | None:
        """What this process calls a process of the device's."""
        return pid

    def launcher(self, platform: str) -> list[str]:
        """What goes before a binary built for `platform`."""
        return toolchains.launcher(platform)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix=f"farm-{self.name}-")
            self.folder = Path(stack.enter_context(folder))
            self._set_up(stack)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def _scratch(self) -> str:
        return str(self.folder)

    @abstractmethod
    def _set_up(self, cleanup: ExitStack) -> None: ...


class Local(Machine):
    """This computer."""

    @property
    def settings(self) -> dict[str, str | int]:
        return {"transport": "local"}

    def shell_command(self, script: str) -> list[str]:
        return ["sh", "-c", script]

    def _set_up(self, cleanup: ExitStack) -> None:
        """It is running already."""


class Server(Machine):
    """A machine behind a server. Its process ids are the host's, so a test can watch them."""

    inside: Command = ()
    """Set it to a `Host.inside` before the start, and only that host can reach the server."""
    _daemon: Daemon | None = None

    @property
    def daemon(self) -> Daemon:
        with self._power:
            assert self._daemon, f"{self.name} is not running"
            return self._daemon

    def start(self) -> None:
        """Come back after `kill`, with the same port, keys and files."""
        with self._power:
            if not self._daemon:
                self._daemon = Daemon(self._command, self.folder / f"{self.name}.log", self.inside)

    def kill(self) -> None:
        """Lose power: the server, its connections and the commands they started all end."""
        with self._power:
            if self._daemon:
                self._daemon.kill()
                self._daemon = None

    def restart(self) -> None:
        """It comes back with another boot id, as a machine would."""
        self.kill()
        self.start()

    def freeze(self) -> None:
        """Stop answering, with every connection left open. Commands keep running."""
        keeper.send(signal.SIGSTOP, [self.daemon.pid])  # First, so that it forks no more.
        self.freeze_connections()

    def freeze_connections(self) -> None:
        """As when a router forgets them: they stay silent for good, and new ones work."""
        keeper.send(signal.SIGSTOP, self.daemon.connections())

    def freeze_device(self) -> None:
        """Stand still altogether, commands included. The clock goes on."""
        stopped: set[int] = set()
        while running := [pid for pid in self.daemon.processes() if pid not in stopped]:
            keeper.send(signal.SIGSTOP, running)
            stopped.update(running)

    def thaw(self) -> None:
        # Children first, so that no shell sees one stopped.
        keeper.send(signal.SIGCONT, reversed(self.daemon.processes()))

    def cut(self) -> None:
        """Drop every connection. New ones work."""
        connections = self.daemon.connections()
        # All stop first, or one could still answer after the client has seen another end.
        keeper.send(signal.SIGSTOP, connections)
        keeper.send(signal.SIGKILL, connections)

    def _set_up(self, cleanup: ExitStack) -> None:
        # A client sees the server go or come before `kill` or `start` returns, and may answer that.
        self._power = threading.Lock()
        self.port = cleanup.enter_context(reserved_port())
        self._command = self._prepare(cleanup)
        cleanup.callback(self.kill)
        self.start()

    def _own_boot_id(self) -> list[Command]:
        """The mounts that give it a new boot id at each start."""
        file = self.folder / "boot_id"
        return [
            ["cp", "--no-preserve=mode", "/proc/sys/kernel/random/uuid", file],
            ["mount", "--bind", file, self.host_path("/proc/sys/kernel/random/boot_id")],
        ]

    @abstractmethod
    def _prepare(self, cleanup: ExitStack) -> Command:
        """Write the server's files, and give the command line that starts it."""

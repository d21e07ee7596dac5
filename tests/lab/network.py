"""Hosts that are network namespaces, on a network that leads nowhere else."""

import os
import subprocess
from contextlib import ExitStack
from typing import Self

from tests.lab.host import Command, Unavailable, program, run

_SUBNET = "192.0.2"  # Reserved for examples.
_SWITCH = "switch"


class Host:
    """It has a loopback of its own. It shares its files and process ids with this computer."""

    def __init__(self, name: str, address: str, pid: int) -> None:
        self.name, self.address, self.pid = name, address, pid

    @property
    def inside(self) -> Command:
        """What goes before a command, to run it on this host."""
        if os.geteuid() == 0:
            return _as_root_in(self.pid)
        # sshd would take the namespace's root for the real one.
        as_myself = [f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        return [*_as_root_in(self.pid), program("unshare", "util-linux"), *as_myself]


class Network:
    """A switch, for the length of a `with` block. Nothing outlasts this process."""

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            self._hosts = 0
            self._pid = self._new_namespace([], [] if os.geteuid() == 0 else ["--map-root-user"])
            _ip(self._pid, f"link add name {_SWITCH} up type bridge")
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def add(self, name: str) -> Host:
        self._hosts += 1
        pid = self._new_namespace(_as_root_in(self._pid), [])
        host = Host(name, f"{_SUBNET}.{self._hosts}", pid)
        _ip(self._pid, f"link add name {name} up type veth peer name eth0 netns {pid}")
        _ip(pid, "link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up")
        self.join(host)
        return host

    def part(self, host: Host) -> None:
        """Its packets are dropped both ways. No connection is closed, and its link stays up."""
        _ip(self._pid, f"link set dev {host.name} nomaster")

    def join(self, host: Host) -> None:
        _ip(self._pid, f"link set dev {host.name} master {_SWITCH}")

    def _new_namespace(self, before: Command, options: list[str]) -> int:
        """The process that holds it, which ends when its input closes."""
        unshare = [program("unshare", "util-linux"), "--net", *options]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*before, *unshare, "sh", "-c", "echo; exec cat"]
        holder = self._cleanup.enter_context(subprocess.Popen(command, text=True, **pipes))
        if not holder.stdout.readline():
            raise Unavailable(f"the lab needs root or user namespaces: {holder.stderr.read()}")
        return holder.pid


def _as_root_in(pid: int) -> Command:
    user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    return [program("nsenter", "util-linux"), f"--target={pid}", "--net", *user]


def _ip(pid: int, *commands: str) -> None:
    for command in commands:
        run(*_as_root_in(pid), program("ip", "iproute2"), *command.split())

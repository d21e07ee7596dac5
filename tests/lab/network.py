"""Hosts that are network namespaces, on a network that leads nowhere else."""

import os
import subprocess
from contextlib import ExitStack
from typing import Self

from tests.lab.host import Command, Unavailable, program, run

_SUBNET = "192.0.2"  # Reserved for examples.
_ROUTER = f"{_SUBNET}.254"
# With the second, it also drops what comes from a host that it has no route to.
_SETTINGS = ("ip_forward", "conf/all/rp_filter")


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
    """A router, for the length of a `with` block. Nothing outlasts this process.

    A bridge would write to the kernel's log, which farm quotes in the results of other tests.
    """

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            self._hosts = 0
            self._pid = self._new_namespace([], [] if os.geteuid() == 0 else ["--map-root-user"])
            for setting in _SETTINGS:
                run(*_as_root_in(self._pid), "sh", "-c", f"echo 1 >/proc/sys/net/ipv4/{setting}")
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def add(self, name: str) -> Host:
        self._hosts += 1
        pid = self._new_namespace(_as_root_in(self._pid), [])
        host = Host(name, f"{_SUBNET}.{self._hosts}", pid)
        _ip(self._pid, f"link add name {name} up type veth peer name eth0 netns {pid}")
        _ip(self._pid, f"address add {_ROUTER} dev {name}")
        _ip(pid, "link set lo up", "link set eth0 up", f"address add {host.address} dev eth0")
        _ip(pid, f"route add {_SUBNET}.0/24 via {_ROUTER} dev eth0 onlink")
        self.join(host)
        return host

    def part(self, host: Host) -> None:
        """Its packets are dropped both ways. No connection is closed, and its link stays up."""
        _ip(self._pid, f"route replace blackhole {host.address}")

    def join(self, host: Host) -> None:
        _ip(self._pid, f"route replace {host.address} dev {host.name}")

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

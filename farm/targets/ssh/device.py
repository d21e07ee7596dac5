"""Shells on a board, spread over as few logins as its server allows."""

import threading
import time
from collections import defaultdict

from farm.config import SshSpec
from farm.core.errors import DeviceFault, DeviceLost
from farm.targets.spares import Spares
from farm.targets.ssh import faults
from farm.targets.ssh.fabric_link import BeyondFabric, FabricConnection
from farm.targets.ssh.link import FirstChannel, NoShell, ShellChannel, SshConnection
from farm.targets.ssh.openssh_link import OpenSshConnection
from farm.targets.ssh.route import Hop, find_route

# sshd allows ten, and counts one that is still closing.
_CHANNELS_PER_LINK = 8
_PING_SECONDS = 5.0
_PAUSES_AFTER_HANG_UP = (0.25, 0.5, 1.0)
# Either can revoke a key that known_hosts trusts, and only `ssh` reads them.
_HOST_KEY_SETTINGS = {"revokedhostkeys", "knownhostscommand"}

# Servers drop a handshake when too many are under way: dropbear at five, and sshd, which is what
# a jump host runs, at ten.
_board_handshakes: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(4))
_entry_handshakes: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(8))

_beyond_fabric: set[Hop] = set()
"""Where only `ssh` has logged in. A refused login takes time, and servers count them."""


class SshDevice:
    def __init__(self, spec: SshSpec, shells: int = 1) -> None:
        self.name = spec.name
        self._spec = spec
        self._spares_wanted = min(shells, _CHANNELS_PER_LINK) - 1
        self._spares: Spares[ShellChannel] = Spares()
        self._opening = threading.Lock()
        self._links: dict[SshConnection, list[ShellChannel]] = {}

    def open(self, timeout: float) -> ShellChannel:
        with self._opening:
            if spare := self._take_spare():
                return spare
            if link := self._link_with_room():
                try:
                    return self._add_channel(link, timeout)
                except NoShell as failure:
                    if failure.timed_out or link.closed:
                        link.close()
                        raise self._lost(failure) from failure
                    # This login takes no more for now. Those that it has must live on.
            self._close_idle_links()
            return self._open_on_new_link(timeout)

    def close(self) -> None:
        self._spares.forget()
        links, self._links = self._links, {}
        for link in list(links):
            link.close()

    def _take_spare(self) -> ShellChannel | None:
        return next((each for each in iter(self._spares.take, None) if not each.closed), None)

    def _link_with_room(self) -> SshConnection | None:
        for link, channels in reversed(list(self._links.items())):
            channels[:] = [channel for channel in channels if not channel.closed]
            if link.closed:
                self._links.pop(link, None)
                link.close()
            elif len(channels) < _CHANNELS_PER_LINK:
                return link
        return None

    def _close_idle_links(self) -> None:
        for link, channels in list(self._links.items()):
            if all(channel.closed for channel in channels):
                self._links.pop(link, None)
                link.close()

    def _open_on_new_link(self, timeout: float) -> ShellChannel:
        hop = find_route(self._spec)
        link = _log_in(self.name, hop, timeout)
        self._links[link] = []  # Already, so that `close` can end the wait for its shell.

        def explain(failure: NoShell) -> DeviceFault:
            is_there = link.answers(min(timeout, _PING_SECONDS))
            link.close()
            return faults.runs_nothing(hop, failure) if is_there else self._lost(failure)

        self._spares.open(self._spares_wanted, lambda: self._add_channel(link, timeout))
        self._spares_wanted = 0
        try:
            channel: ShellChannel | None = self._add_channel(link, timeout)
        except NoShell as failure:
            # The spares may have taken all the sessions that the server allows.
            if not (channel := self._take_spare()):
                raise explain(failure) from None
        assert channel
        return FirstChannel(channel, timeout, explain)

    def _add_channel(self, link: SshConnection, timeout: float) -> ShellChannel:
        channel = link.open(timeout)
        self._links.setdefault(link, []).append(channel)
        return channel

    def _lost(self, failure: NoShell) -> DeviceLost:
        return DeviceLost(
            f"{self.name} did not start a shell. {failure} "
            "Check its power and its link, and that `ssh` to it can run a command."
        )


def _log_in(device_name: str, hop: Hop, timeout: float) -> SshConnection:
    with _board_handshakes[" ".join(map(str, hop.hops))], _entry_handshakes[str(hop.hops[0])]:
        # The server also counts other programs' handshakes, and those that have just failed.
        for pause in _PAUSES_AFTER_HANG_UP:
            try:
                return _by_fabric_or_ssh(device_name, hop, timeout)
            except faults.HungUp:
                time.sleep(pause)
        return _by_fabric_or_ssh(device_name, hop, timeout)


def _by_fabric_or_ssh(device_name: str, hop: Hop, timeout: float) -> SshConnection:
    if hop in _beyond_fabric or any(each.settings & _HOST_KEY_SETTINGS for each in hop.hops):
        return OpenSshConnection(device_name, hop, timeout)
    try:
        return FabricConnection(device_name, hop, timeout)
    except BeyondFabric as fault:
        first = fault
    try:
        link = OpenSshConnection(device_name, hop, timeout)
    except DeviceFault as second:
        raise _more_telling(first, second) from None
    _beyond_fabric.add(hop)
    return link


def _more_telling(fabric_fault: DeviceFault, ssh_fault: DeviceFault) -> DeviceFault:
    """ssh gets at least as far, but it shows no fingerprint of a key that it does not know."""
    if isinstance(ssh_fault, faults.HungUp):
        return ssh_fault
    doubts_key = fabric_fault.cause.startswith("host-key-")
    if doubts_key and ssh_fault.cause in (fabric_fault.cause, "unreachable"):
        return fabric_fault
    return ssh_fault

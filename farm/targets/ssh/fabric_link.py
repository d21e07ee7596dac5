"""A login by fabric, through its jump hosts, with every host's key checked."""

import logging
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import fabric
import paramiko
from paramiko.common import MSG_DEBUG, MSG_GLOBAL_REQUEST
from paramiko.packet import Packetizer

from farm.core.errors import DeviceFault
from farm.targets.ssh import faults
from farm.targets.ssh.command import environment
from farm.targets.ssh.dropbear import ChannelTurns
from farm.targets.ssh.fabric_channel import LINK_ERRORS, FabricChannel
from farm.targets.ssh.link import NoShell
from farm.targets.ssh.route import Hop, HostKey, known_keys
from farm.targets.ssh.watchdog import deadline

_TIMED_OUT = ("banner", "No existing session", "Negotiation failed")
"""What paramiko says, depending on which of its threads a deadline reaches first."""
_LARGEST_PACKET = 128 * 1024
_OPEN_RETRIES = 8
_DIALLING_SETTINGS = {"bindaddress", "bindinterface"}

# Or paramiko prints a traceback for each fault that farm reports in words.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class BeyondFabric(DeviceFault):
    """A failure to log in that `ssh`, which knows more keys and algorithms, may not have."""

    def __init__(self, fault: DeviceFault) -> None:
        super().__init__(fault.cause, str(fault))


class FabricConnection:
    def __init__(self, device_name: str, hop: Hop, timeout: float) -> None:
        self._device_name = device_name
        self._transports: list[paramiko.Transport] = []
        self._proxy: subprocess.Popen[bytes] | None = None
        try:
            # Held, since a client that is collected closes its transport.
            self._connection = self._connect(hop, timeout)
        except BaseException:
            self.close()
            raise
        self._transport: paramiko.Transport = self._connection.transport
        self._turns = ChannelTurns(self._transport.remote_version)

    @property
    def closed(self) -> bool:
        return not self._transport.is_active()

    def open(self, timeout: float) -> FabricChannel:
        try:
            return self._open_channel(timeout)
        except paramiko.ChannelException as refusal:
            raise NoShell.refused(refusal.text) from refusal
        except LINK_ERRORS as error:
            how = f"The session did not start ({str(error).rstrip('.') or 'no answer'})."
            raise NoShell(how, timed_out="Timeout" in how) from error

    def answers(self, timeout: float) -> bool:
        with suppress(*LINK_ERRORS), deadline(timeout, self.close):
            self._transport.global_request("keepalive@openssh.com", wait=True)
        return not self.closed

    def close(self) -> None:
        """Frees every call that waits on it. The first hop goes first, as it cannot block."""
        for transport in self._transports:
            with suppress(*LINK_ERRORS):
                transport.close()
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()

    def _open_channel(self, timeout: float) -> FabricChannel:
        opening = partial(
            FabricChannel, self._device_name, self._transport, self.close, self._turns
        )
        # dropbear fails a channel that is opened just as another one's process dies unasked.
        for _ in range(_OPEN_RETRIES):
            try:
                return opening(timeout)
            except paramiko.SSHException as error:
                refused = isinstance(error, paramiko.ChannelException)
                if refused or "Timeout" in str(error) or self.closed:
                    raise
        return opening(timeout)

    def _connect(self, hop: Hop, timeout: float) -> fabric.Connection:
        gateway = self._connect(hop.jump, timeout) if hop.jump else None
        timeout = max(timeout, hop.connect_timeout)
        check = _HostKeyCheck(hop)
        options: dict[str, Any] = {
            "key_filename": [str(file) for file in hop.identities],
            "look_for_keys": False,
            "banner_timeout": timeout,
            "transport_factory": lambda sock, **more: self._new_transport(sock, check.keys),
        }
        if hop.proxy_command:
            options["sock"] = self._start_proxy(hop.proxy_command)
        connection = fabric.Connection(
            hop.host,
            user=hop.user,
            port=hop.port,
            config=fabric.Config(lazy=True),
            gateway=gateway,
            connect_timeout=timeout,
            connect_kwargs=options,
        )
        # fabric's default accepts any key.
        connection.client.set_missing_host_key_policy(check)
        end = time.monotonic() + timeout
        try:
            with deadline(timeout, self.close):
                connection.open()
        except DeviceFault:
            raise
        except Exception as error:  # A key that paramiko cannot parse raises errors of any type.
            raise self._failure(hop, error, check.passed, time.monotonic() >= end) from error
        return connection

    def _failure(self, hop: Hop, error: Exception, key_passed: bool, late: bool) -> DeviceFault:
        unreachable = faults.unreachable(hop, _reason(error))
        if late or not self._transports:
            # Nothing would answer ssh either, unless it dials in another way.
            return BeyondFabric(unreachable) if hop.settings & _DIALLING_SETTINGS else unreachable
        if key_passed:
            return BeyondFabric(faults.login_refused(hop))
        if not self._proxy and not self._transports[-1].remote_version:
            return faults.HungUp(hop)
        return BeyondFabric(unreachable)

    def _new_transport(self, sock: Any, keys: list[HostKey]) -> paramiko.Transport:
        if is_tcp := getattr(sock, "family", None) in (socket.AF_INET, socket.AF_INET6):
            # Nagle's algorithm would add 40 ms to each command.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = _Unattended(
            sock,
            default_max_packet_size=_LARGEST_PACKET,
            packetizer_class=_Prompt if is_tcp else None,
        )
        # A server has keys of several types. Ask first for those that can be checked.
        known = {key.type for key in keys}
        security = transport.get_security_options()
        security.key_types = sorted(
            security.key_types,
            key=lambda kind: ("ssh-rsa" if kind.startswith("rsa-") else kind) not in known,
        )
        # It needs no separate MAC, which takes a third off the cost of a packet.
        security.ciphers = sorted(security.ciphers, key=lambda cipher: "gcm" not in cipher)
        self._transports.append(transport)
        return transport

    def _start_proxy(self, command: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self._proxy = subprocess.Popen(
                ["sh", "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=environment(),
                start_new_session=True,
            )
        return ours


class _Unattended(paramiko.Transport):
    def auth_interactive_dumb(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """paramiko would ask on the terminal, where a server wants a password after the key."""
        raise paramiko.AuthenticationException("The server asks for a second factor.")


class _Prompt(Packetizer):
    """After a login, sshd holds back its next answer until its notices are acknowledged.

    They get no reply that could carry that, so Linux would wait 40 ms for one.
    """

    def __init__(self, sock: socket.socket) -> None:
        super().__init__(sock)
        self._socket = sock

    def read_message(self) -> tuple[int, paramiko.Message]:
        kind, message = super().read_message()
        if kind in (MSG_GLOBAL_REQUEST, MSG_DEBUG) and sys.platform == "linux":
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return kind, message


class _HostKeyCheck(paramiko.MissingHostKeyPolicy):
    """paramiko is given no keys, so it asks here about every one, before it logs in."""

    def __init__(self, hop: Hop) -> None:
        self._hop = hop
        self.keys = known_keys(hop)
        self.passed = False

    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        hop = self._hop
        offered = f"{key.get_name()} {key.fingerprint}"
        same = [known for known in self.keys if known.base64 == key.get_base64()]
        if revoked := [known for known in same if known.revoked]:
            raise faults.key_revoked(hop, offered, revoked[0].file)
        if same:
            self.passed = True
            return
        # ssh may know the host by a certificate, or by a type of key that paramiko lacks.
        if trusted := [known for known in self.keys if not known.revoked]:
            raise BeyondFabric(faults.key_changed(hop, offered, trusted[0].file))
        raise BeyondFabric(faults.key_unknown(hop, offered))


def _reason(error: Exception) -> str:
    if isinstance(error, paramiko.ssh_exception.NoValidConnectionsError):
        error = next(iter(error.errors.values()))
    reason = getattr(error, "strerror", None) or str(error)
    if isinstance(error, EOFError) or any(words in reason for words in _TIMED_OUT):
        return "no SSH server answered in time"
    return reason

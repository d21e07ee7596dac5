"""One authenticated connection, through its jump hosts, with every host's key checked."""

import logging
import shlex
import socket
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from typing import Any

import fabric
import paramiko
from paramiko.common import MSG_DEBUG, MSG_GLOBAL_REQUEST
from paramiko.packet import Packetizer

from farm.core.errors import DeviceFault
from farm.targets.ssh.route import Hop, HostKey, known_keys
from farm.targets.ssh.watchdog import deadline

LINK_ERRORS = (paramiko.SSHException, OSError, EOFError)

_TIMED_OUT = ("banner", "No existing session", "Negotiation failed")
"""What paramiko says, depending on which of its threads a deadline reaches first."""
_LARGEST_PACKET = 128 * 1024

# sshd starts to drop handshakes when ten are under way.
_handshakes: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(8))

# Or paramiko prints a traceback for each fault that farm reports in words.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Link:
    def __init__(self, hop: Hop, timeout: float) -> None:
        self._transports: list[paramiko.Transport] = []
        self._proxy: subprocess.Popen[bytes] | None = None
        try:
            with _handshakes[str(hop.first)]:
                # Held, since a client that is collected closes its transport.
                self._connection = self._connect(hop, timeout)
        except BaseException:
            self.close()
            raise
        self.transport: paramiko.Transport = self._connection.transport

    def close(self) -> None:
        """Frees every call that waits on it. The first hop goes first, as it cannot block."""
        for transport in self._transports:
            with suppress(*LINK_ERRORS):
                transport.close()
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()

    def _connect(self, hop: Hop, timeout: float) -> fabric.Connection:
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
            gateway=self._connect(hop.jump, timeout) if hop.jump else None,
            connect_timeout=timeout,
            connect_kwargs=options,
        )
        # fabric's default accepts any key.
        connection.client.set_missing_host_key_policy(check)
        try:
            with deadline(timeout, self.close):
                connection.open()
        except (*LINK_ERRORS, ValueError) as error:
            reached = check.passed and (
                isinstance(error, paramiko.AuthenticationException)
                or self._transports[-1].is_active()
            )
            raise (_login_refused(hop) if reached else _unreachable(hop, error)) from error
        return connection

    def _new_transport(self, sock: Any, keys: list[HostKey]) -> paramiko.Transport:
        if is_tcp := getattr(sock, "family", None) in (socket.AF_INET, socket.AF_INET6):
            # Nagle's algorithm would add 40 ms to each command.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = paramiko.Transport(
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
                start_new_session=True,
            )
        return ours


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
            raise DeviceFault(
                "host-key-changed",
                f"The host key of {hop} ({offered}) is revoked in {revoked[0].file}. "
                "Give the device a new key.",
            )
        if same:
            self.passed = True
            return
        if trusted := [known for known in self.keys if not known.revoked]:
            forget = shlex.join(["ssh-keygen", "-R", hop.known_as, "-f", str(trusted[0].file)])
            raise DeviceFault(
                "host-key-changed",
                f"The host key of {hop} has changed, to {offered}. If the device was reinstalled, "
                f"run `{forget}`, then `{_login_command(hop)}` to accept the new key.",
            )
        raise DeviceFault(
            "host-key-unknown",
            f"The host key of {hop} ({offered}) is not in {hop.known_hosts[0]}. "
            f"Run `{_login_command(hop)}` once, and accept the key if it is the device's.",
        )


def _login_command(hop: Hop) -> str:
    words = ["ssh", "-o", f"UserKnownHostsFile={hop.known_hosts[0]}"]
    if hop.jump:
        words += ["-J", f"{hop.jump.user}@{hop.jump}"]
    return shlex.join([*words, "-p", str(hop.port), f"{hop.user}@{hop.host}"])


def _login_refused(hop: Hop) -> DeviceFault:
    tried = ", ".join(map(str, hop.identities)) or "no key file"
    return DeviceFault(
        "auth-failed",
        f"{hop} did not let {hop.user} log in (tried: {tried}, and the SSH agent). "
        "Check `user` and `identity_file`, and install the key with `ssh-copy-id`. "
        "A key with a passphrase must be in the agent.",
    )


def _unreachable(hop: Hop, error: Exception) -> DeviceFault:
    if isinstance(error, paramiko.ssh_exception.NoValidConnectionsError):
        error = next(iter(error.errors.values()))
    reason = getattr(error, "strerror", None) or str(error)
    if isinstance(error, EOFError) or any(words in reason for words in _TIMED_OUT):
        reason = "no SSH server answered in time"
    route = f" through {hop.jump}" if hop.jump else ""
    if hop.proxy_command:
        route = f" through the ProxyCommand `{hop.proxy_command}`"
    return DeviceFault(
        "unreachable",
        f"Cannot reach {hop}{route}: {reason.rstrip('.')}. "
        "Check that it is on, and that `host` and `port` are right.",
    )

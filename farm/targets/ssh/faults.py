"""Why a login failed, and what to do about it."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from farm.core.errors import DeviceFault
from farm.targets.ssh.link import NoShell, one_line
from farm.targets.ssh.route import Hop

# The frame of a warning, and what ssh adds when its proxy or jump host has failed.
_NOISE = re.compile(r"@|kex_exchange_identification|Connection closed by UNKNOWN|stdio forwarding")
# The other lines are the server's banner.
_ABOUT_KEYS = re.compile(r"^Load key|^sign_and_send|Permission denied \(|Too many authentication")


class HungUp(DeviceFault):
    """The server ended the connection before a word, as it does when too many are logging in."""

    def __init__(self, hop: Hop) -> None:
        super().__init__("unreachable", str(unreachable(hop, "it closed the connection at once")))


def unreachable(hop: Hop, reason: str) -> DeviceFault:
    route = f" through {hop.jump}" if hop.jump else ""
    if hop.proxy_command:
        route = f" through the ProxyCommand `{hop.proxy_command}`"
    return DeviceFault(
        "unreachable",
        f"Cannot reach {hop}{route}: {reason.rstrip('.')}. "
        "Check that it is on, and that `host` and `port` are right.",
    )


def login_refused(hop: Hop, ssh_said: str = "") -> DeviceFault:
    tried = ", ".join(map(str, hop.identities)) or "no key file"
    return DeviceFault(
        "auth-failed",
        f"{hop} did not let {hop.user} log in (tried: {tried}, and the SSH agent). "
        + (f'`ssh` says "{ssh_said}". ' if ssh_said else "")
        + "Check `user` and `identity_file`, and install the key with `ssh-copy-id`. "
        "A key with a passphrase must be in the agent.",
    )


def key_unknown(hop: Hop, offered: str) -> DeviceFault:
    if hop.known_hosts[0] == Path(os.devnull):
        return DeviceFault(
            "host-key-unknown",
            f"The host key of {hop} ({offered}) cannot be checked, because its "
            f"UserKnownHostsFile is none or {os.devnull}. Name a file there, or as `known_hosts`.",
        )
    return DeviceFault(
        "host-key-unknown",
        f"The host key of {hop} ({offered}) is not in {hop.known_hosts[0]}. "
        f"Run `{_login_command(hop)}` once, and accept the key if it is the device's.",
    )


def key_changed(hop: Hop, offered: str, file: Path) -> DeviceFault:
    forget = shlex.join(["ssh-keygen", "-R", hop.known_as, "-f", str(file)])
    return DeviceFault(
        "host-key-changed",
        f"The host key of {hop} has changed, to {offered}. If the device was reinstalled, "
        f"run `{forget}`, then `{_login_command(hop)}` to accept the new key.",
    )


def key_revoked(hop: Hop, offered: str, where: Path | str) -> DeviceFault:
    return DeviceFault(
        "host-key-changed",
        f"The host key of {hop} ({offered}) is revoked in {where}. Give the device a new key.",
    )


def no_common_algorithm(hop: Hop, ssh_said: str) -> DeviceFault:
    return DeviceFault(
        "ssh-config",
        f'{hop} and `ssh` have no algorithm in common: "{ssh_said}". Allow one of those for this '
        "host in ~/.ssh/config. An old dropbear needs `HostKeyAlgorithms +ssh-rsa` and "
        "`PubkeyAcceptedKeyTypes +ssh-rsa`.",
    )


def runs_nothing(hop: Hop, failure: NoShell) -> DeviceFault:
    return DeviceFault(
        "login-no-shell",
        f"{hop} lets {hop.user} log in, but runs no command. {failure} Check that account's "
        "shell and its start-up files, that its password has not expired, and the server's "
        "ForceCommand and MaxSessions, or set another `user`.",
    )


def from_ssh(route: Hop, log: str) -> DeviceFault:
    """The fault that the error messages of `ssh` describe. It may be a jump host's."""
    lines = [line for line in log.splitlines() if line and not _NOISE.match(line)]
    said = _joined(lines) or "the connection closed without a word"

    def hop_named(*names: str) -> Hop:
        """`names` are formats for the ways in which ssh names a hop."""
        named = (hop for hop in route.hops for name in names if name.format(hop=hop) in log)
        return next(named, route)

    if route.proxy_command and "Connection closed by UNKNOWN" in log:
        return unreachable(route, said)  # These are the proxy's words, which may be an ssh's too.
    if "REVOKED HOST KEY" in log or "revoked by file" in log:
        hop = hop_named("key for {hop.known_as} ")
        return key_revoked(hop, "as `ssh` sees it", "known_hosts or RevokedHostKeys")
    if "has changed and you have requested strict checking" in log:
        hop = hop_named("key for {hop.known_as} has")
        offered = re.search(r"SHA256:[\w+/]+", log)
        file = re.search(r"Offending \S+ key in (.+):\d+", log)
        return key_changed(
            hop,
            offered[0] if offered else "another one",
            Path(file[1]) if file else hop.known_hosts[0],
        )
    if "Host key verification failed" in log:
        kind = re.search(r"No (\S+) host key is known|Certificate invalid: .*\w", log)
        hop = hop_named("known for {hop.known_as} and")
        return key_unknown(hop, one_line(kind[1] or kind[0]) if kind else said)
    if "Unable to negotiate" in log:
        return no_common_algorithm(route, said)
    if re.search(r"Permission denied \(|Too many authentication failures", log):
        hop = hop_named("{hop.user}@{hop.host}: Permission")
        return login_refused(hop, _joined(filter(_ABOUT_KEYS.search, lines)))
    if not route.proxy_command and not route.jump and "kex_exchange_identification" in log:
        return HungUp(route)
    return unreachable(route, said)


def _joined(lines: Iterable[str]) -> str:
    return one_line("; ".join(line.rstrip(". ") for line in lines))


def _login_command(hop: Hop) -> str:
    words = ["ssh", *hop.config, "-o", f"UserKnownHostsFile={hop.known_hosts[0]}"]
    if hop.jump:
        words += ["-J", f"{hop.jump.user}@{hop.jump}"]
    # By its alias, or the settings that it needs would not apply.
    name = hop.host if hop.destination.startswith("ssh://") else hop.destination
    return shlex.join([*words, "-p", str(hop.port), f"{hop.user}@{name}"])

"""Command lines for the host's `ssh`. They log in as the user's own would, on farm's terms."""

import math
import os
import shlex
from pathlib import Path

from farm.targets.ssh.route import Hop

# The first value of an option wins, so these beat ssh_config.
_ALWAYS = (
    *("BatchMode=yes", "RemoteCommand=none", "PermitLocalCommand=no"),
    # The host's key must be known, and known_hosts is never written.
    *("StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no", "VerifyHostKeyDNS=no"),
    *("UpdateHostKeys=no", "CheckHostIP=no", f"GlobalKnownHostsFile={os.devnull}"),
)
# Unknown before OpenSSH 8.7.
_WHERE_KNOWN = {"forkafterauthentication": "no", "stdinnull": "no", "sessiontype": "default"}
# A connection that the user shares may never have had its key checked.
_UNSHARED = "-oControlPath=none"
# It takes INFO for ssh to say that it shares no algorithm with a server.
_UNATTENDED = ("-oLogLevel=INFO", "-a", "-x", "-oClearAllForwardings=yes", "-oTunnel=no")


def master_command(hop: Hop, socket: Path, timeout: float) -> list[str]:
    """Logs in, and then listens on `socket`. farm's own heartbeat watches the link."""
    options = ["-N", "-oControlMaster=yes", "-oControlPersist=no", "-oServerAliveInterval=0"]
    return _ssh(hop, timeout, *options, *_UNATTENDED, "-S", _literal(str(socket)))


def session_command(socket: Path, *command: str) -> list[str]:
    """Runs a command through a master. Its output holds no word of ssh's own."""
    # If the master refuses, ssh goes on to make a connection of its own.
    alone = ("-F", os.devnull, "-oProxyCommand=false")
    return ["ssh", "-q", "-T", *alone, "-S", _literal(str(socket)), "master", *command]


def interactive_command(hop: Hop, terminal: str, script: str) -> list[str]:
    """For a person, who keeps what ssh_config forwards. `terminal` is -t or -T."""
    options = [terminal, _UNSHARED, "-oLogLevel=ERROR", "-oServerAliveInterval=10"]
    return [*_ssh(hop, 20, *options), script]


def environment() -> dict[str, str]:
    """BatchMode does not reach an `ssh` in the user's ProxyCommand, which could open a dialog."""
    return {**os.environ, "SSH_ASKPASS": "false"}


def _ssh(hop: Hop, timeout: float, *flags: str) -> list[str]:
    options = [
        *_ALWAYS,
        *(f"{name}={value}" for name, value in _WHERE_KNOWN.items() if name in hop.settings),
        f"ConnectTimeout={max(math.ceil(timeout), hop.connect_timeout)}",
        f"UserKnownHostsFile={' '.join(map(_quoted, hop.known_hosts))}",
        # With none named, ssh would look for the usual ones in a home that may not be $HOME.
        *([f"IdentityFile={_quoted(file)}" for file in hop.identities] or ["IdentityFile=none"]),
    ]
    if hop.jump:
        # ProxyJump would pass none of these options on.
        forward = ("-W", f"[{hop.host}]:{hop.port}", _UNSHARED, *_UNATTENDED)
        options.append(f"ProxyCommand={_literal(shlex.join(_ssh(hop.jump, timeout, *forward)))}")
    settings = [f"-o{each}" for each in options]
    return ["ssh", *hop.config, *hop.login, *flags, *settings, "--", hop.destination]


def _quoted(file: Path) -> str:
    escaped = str(file).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{_literal(escaped)}"'


def _literal(text: str) -> str:
    return text.replace("%", "%%")

"""How the user's own `ssh` would reach a host, and which keys it would trust there.

paramiko reads ssh_config without `Include`, and known_hosts without patterns or markers, so both
questions go to OpenSSH.
"""

import os
import pwd
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.config import SshSpec
from farm.core.errors import DeviceFault

_MOST_JUMPS = 8


class Hop(Struct, frozen=True):
    host: str
    port: int
    user: str
    identities: tuple[Path, ...]
    known_as: str
    """Its name in known_hosts."""
    known_hosts: tuple[Path, ...]
    proxy_command: str | None
    jump: "Hop | None"
    destination: str
    config: tuple[str, ...]
    login: tuple[str, ...]
    """With `destination` and `config`, the options with which ssh finds the same settings."""
    connect_timeout: int
    """ssh_config's, or 0. It can only lengthen farm's own."""
    settings: frozenset[str]
    """The names of those that ssh lists for it."""

    def __str__(self) -> str:
        if self.port == 22:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def hops(self) -> "tuple[Hop, ...]":
        """Its jump hosts in the order of travel, and then itself."""
        return (*self.jump.hops, self) if self.jump else (self,)


class HostKey(Struct, frozen=True):
    type: str
    base64: str
    file: Path
    revoked: bool


def find_route(spec: SshSpec) -> Hop:
    hop = _resolve(spec.host, _config_options(spec), _login_options(spec), "", _MOST_JUMPS)
    if spec.identity_file:
        if not os.access(spec.identity_file, os.R_OK):
            raise DeviceFault(
                "auth-failed",
                f"The key {spec.identity_file} cannot be read. Correct `identity_file`.",
            )
        hop = replace(hop, identities=(spec.identity_file,))
    return replace(hop, known_hosts=(spec.known_hosts,)) if spec.known_hosts else hop


def known_keys(hop: Hop) -> list[HostKey]:
    keys = []
    for file in filter(Path.is_file, hop.known_hosts):
        for line in _ask(["ssh-keygen", "-F", hop.known_as, "-f", str(file)]).stdout.splitlines():
            match line.split():
                case ["@revoked", _, kind, base64, *_]:
                    keys.append(HostKey(kind, base64, file, revoked=True))
                case [hosts, kind, base64, *_] if hosts[0] not in "#@":
                    keys.append(HostKey(kind, base64, file, revoked=False))
    return keys


def _resolve(
    destination: str, config: list[str], login: list[str], via: str, jumps_left: int
) -> Hop:
    if jumps_left < 0:
        raise DeviceFault("ssh-config", f"ProxyJump loops at {destination}. Correct ~/.ssh/config.")
    settings = _settings(destination, [*config, *login, *(["-J", via] if via else [])])
    names = frozenset(settings)

    def setting(name: str) -> str | None:
        return next((value for value in settings[name] if value != "none"), None)

    host, port, user = settings["hostname"][0], int(settings["port"][0]), settings["user"][0]
    tokens = {"%": "%", "h": host, "p": str(port), "r": user, "n": destination, "d": "~"}

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    jump = None
    if jumps := setting("proxyjump"):
        earlier, _, last = jumps.rpartition(",")
        uri = "ssh://" + last.removeprefix("ssh://")
        jump = _resolve(uri, config, [], earlier, jumps_left - 1)
    command = setting("proxycommand")
    identities = (_at_home(expand(file)) for file in settings["identityfile"])
    # ssh prints each list on one line, with no quotes around a path that has a space.
    lists = (setting("userknownhostsfile") or os.devnull, setting("globalknownhostsfile"))
    known_hosts = (file for each in lists if each for file in re.split(" (?=[/~])", each))
    return Hop(
        host,
        port,
        user,
        identities=tuple(file for file in identities if os.access(file, os.R_OK)),
        known_as=setting("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}"),
        known_hosts=tuple(map(_at_home, known_hosts)),
        proxy_command=expand(command) if command else None,
        jump=jump,
        destination=destination,
        config=tuple(config),
        login=tuple(login),
        connect_timeout=int(setting("connecttimeout") or 0),
        settings=names,
    )


def _login_options(spec: SshSpec) -> list[str]:
    return [
        *(["-l", spec.user] if spec.user else []),
        *(["-p", str(spec.port)] if spec.port else []),
    ]


def _config_options(spec: SshSpec) -> list[str]:
    if spec.ssh_config:
        if not os.access(spec.ssh_config, os.R_OK):
            raise DeviceFault(
                "ssh-config", f"{spec.ssh_config} cannot be read. Correct `ssh_config`."
            )
        return ["-F", str(spec.ssh_config)]
    if Path.home() == _login_home():
        return []
    config = Path.home() / ".ssh/config"
    return ["-F", str(config) if config.is_file() else os.devnull]


def _settings(destination: str, options: Sequence[str]) -> dict[str, list[str]]:
    done = _ask(["ssh", "-G", *options, "--", destination])
    if done.returncode:
        raise DeviceFault(
            "ssh-config", f"ssh cannot work out how to reach {destination}: {done.stderr.strip()}"
        )
    settings = defaultdict(list)
    for line in done.stdout.splitlines():
        name, _, value = line.partition(" ")
        settings[name].append(value)
    return settings


def _login_home() -> Path:
    """ssh takes this for the home. farm follows $HOME, which CI jobs and containers often move."""
    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return Path.home()


def _at_home(file: str) -> Path:
    # Path.expanduser raises for a user who does not exist.
    path = Path(os.path.expanduser(file))  # noqa: PTH111
    usual = _login_home() / ".ssh"
    return Path.home() / ".ssh" / path.relative_to(usual) if path.is_relative_to(usual) else path


def _ask(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=20
        )
    except FileNotFoundError:
        raise DeviceFault(
            "tool-missing", f"`{command[0]}` is not on PATH. Install OpenSSH's client."
        ) from None
    except subprocess.TimeoutExpired:
        raise DeviceFault(
            "ssh-config", f"`{command[0]}` hangs. Look for a `Match exec` in ~/.ssh/config."
        ) from None

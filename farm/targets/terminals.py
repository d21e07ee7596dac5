"""Command lines that give a person a terminal on a device, through the transport's own client."""

import secrets
from shlex import join, quote

from farm.config import AdbSpec, DeviceSpec, SshSpec
from farm.targets.adb import adb_command
from farm.targets.session import Session
from farm.targets.shell import Shell
from farm.targets.ssh.command import interactive_command
from farm.targets.ssh.route import find_route


def terminal_command(session: Session, shell: Shell, script: str, terminal: bool) -> list[str]:
    """The script goes ahead in a file: it holds `env`, and anyone may read a command line."""
    file = quote(f"{session.scratch}/shell-{secrets.token_hex(4)}")
    shell.feed(f"umask 077; cat >{file}", [script.encode(errors="surrogateescape")])
    command = ["sh", "-c", f'script=$(cat {file}); rm -f {file}; eval "$script"']
    if container := getattr(session.device, "container", None):
        return ["docker", "exec", "-it" if terminal else "-i", container, *command]
    return _reaching(session.spec, command, "-t" if terminal else "-T")


def _reaching(spec: DeviceSpec, command: list[str], terminal: str) -> list[str]:
    if isinstance(spec, AdbSpec):
        adb = [*adb_command(spec), "shell", terminal, join(command)]
        return _reaching(spec.host, adb, terminal) if spec.host else adb
    if isinstance(spec, SshSpec):
        return interactive_command(find_route(spec), terminal, join(command))
    return command

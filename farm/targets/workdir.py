"""The one folder on a device that farm writes in, and the room that it has."""

import os
import re
import shlex
from pathlib import PurePosixPath

from msgspec import Struct

from farm.bundles.linkage import UNSEARCHABLE
from farm.config import AdbSpec, DeviceSpec, SshSpec
from farm.core.errors import DeviceFault
from farm.targets.shell import Shell

SHARED_LEASES = "/var/tmp/farm.leases"
"""Where the logins of a board meet. With its dot, it is no login's workdir."""
WORKDIR = '"$farm_workdir"'
"""Its path, in a script that is given to `prepare_workdir_then`."""

_NO_SETSID = 9
_NO_EXEC = 8
_END_OF_PATH = "//then//"
_MAYBE_UNSEARCHABLE = " | ".join(f"*'{each}'*" for each in ":;$\n")

# Buildroot has no `stat`, and `df` knows only what /proc/mounts lists.
_ROOM = "stat -f -c 'blocks %S %b %a' . || df -Pk ."
_BY_STAT = re.compile(r"^blocks (\d{1,20}) (\d{1,20}) (\d{1,20})$", re.MULTILINE)
_BY_DF = re.compile(r" (\d{1,20}) +\d+ +(\d{1,20}) +(?:\d+%|-) /")
_MOUNT = re.compile(r"^\S+ (/\S*) (\S+) \S+ \d+ \d+$", re.MULTILINE)
_MEMORY = re.compile(r"^MemAvailable: +(\d{1,20}) kB$", re.MULTILINE)
_IN_RAM = ("tmpfs", "ramfs", "rootfs", "devtmpfs")


def shared_lease_folder(spec: DeviceSpec) -> str | None:
    """Only over SSH does the default workdir of one machine differ from login to login."""
    return SHARED_LEASES if isinstance(spec, SshSpec) and not spec.workdir else None


def find_workdir(shell: Shell, spec: DeviceSpec) -> str:
    """Its absolute path, whether or not it is there."""
    return os.fsdecode(shell.run(f"printf %s {_workdir_in_sh(spec)}").output)


def _workdir_in_sh(spec: DeviceSpec) -> str:
    if spec.workdir:
        start = "" if spec.workdir.startswith("/") else '"$HOME"/'
        return start + shlex.quote(spec.workdir.removeprefix("~/"))
    android = isinstance(spec, AdbSpec)
    # For a user with no name, `id -un` fails, and may print the number all the same.
    user = '"$(name=$(id -un) && echo "$name" || id -u)"'
    return "/data/local/tmp/farm" if android else f"/var/tmp/farm-{user}"


def prepare_workdir(shell: Shell, spec: DeviceSpec) -> str:
    """Make the workdir, with a `tmp` in it, and give its absolute path."""
    return prepare_workdir_then(shell, spec, ":")[0]


def prepare_workdir_then(
    shell: Shell, spec: DeviceSpec, script: str, timeout: float = 30
) -> tuple[str, str]:
    """Also gives the output of a script, which runs next unless the workdir may be unusable."""
    folder, check = _workdir_in_sh(spec), ":"
    if not spec.workdir:
        # Anyone may make a folder there, and farm runs the programs that it finds in this one.
        check = '{ [ -O . ] || { echo "$PWD belongs to another user"; false; }; }'
    done = shell.run(
        f"type setsid >/dev/null || exit {_NO_SETSID}\n"
        f'd={folder}; mkdir -p "$d" && cd "$d" && {check} && mkdir -p tmp || exit 1\n'
        # An empty file needs no room, and a shell takes it for a script. Each shell has its own,
        # since a file cannot run while another has it open for writing.
        "probe=./.farm-runs-$$; ( : >$probe && chmod +x $probe ) 2>/dev/null && "
        f"{{ $probe || {{ rm -f $probe; exit {_NO_EXEC}; }}; }}; rm -f $probe\n"
        f"pwd; echo {_END_OF_PATH}; farm_workdir=$PWD\n"
        f"case $PWD in {_MAYBE_UNSEARCHABLE}) ;; *) ( {script}\n) ;; esac; exit 0",
        timeout,
    )
    name = shell.device.name
    if done.status == _NO_SETSID:
        raise DeviceFault(
            "tool-missing", f"{name} has no `setsid`. Install util-linux, busybox or toybox on it."
        )
    if done.status == _NO_EXEC:
        raise DeviceFault(
            "workdir-noexec",
            f"Programs cannot run in the workdir on {name}: its file system is mounted noexec. "
            "Set `workdir` to a folder on another.",
        )
    if done.status:
        raise DeviceFault(
            "workdir-unusable",
            f"Cannot make the workdir on {name}: {done.text}. "
            "Set `workdir` to a folder that this user may write in.",
        )
    path, _, answer = os.fsdecode(done.output).partition(f"\n{_END_OF_PATH}\n")
    if found := UNSEARCHABLE.search(path):
        raise DeviceFault(
            "workdir-unusable",
            f"The workdir on {name} is {path!r}, and LD_LIBRARY_PATH cannot hold its "
            f"{found[0]!r}. Set `workdir` to a path without that.",
        )
    return path, answer


class Storage(Struct, frozen=True):
    free: int | None
    """Bytes, or None where the device cannot say."""
    in_ram: bool
    free_memory: int | None
    """The bytes of RAM that programs can still have."""

    @property
    def room(self) -> int | None:
        """A tmpfs may promise more than the memory has."""
        limits = (self.free, self.free_memory if self.in_ram else None)
        return min((limit for limit in limits if limit is not None), default=None)

    @classmethod
    def under(cls, shell: Shell, folder: str) -> "Storage":
        answer = shell.run(
            f"cd {shlex.quote(folder)} || exit\npwd -P; {_ROOM}; cat /proc/mounts /proc/meminfo"
        ).text
        real_folder = PurePosixPath(answer.partition("\n")[0])
        # Of two mounts at one place, the later hides the earlier.
        kinds = {place.replace(r"\040", " "): kind for place, kind in _MOUNT.findall(answer)}
        above = map(str, (real_folder, *real_folder.parents))
        kind = next((kinds[place] for place in above if place in kinds), None)
        memory = _MEMORY.search(answer)
        return cls(_free_in(answer), kind in _IN_RAM, int(memory[1]) * 1024 if memory else None)


def free_bytes(shell: Shell, folder: str) -> int | None:
    """None where the device cannot say."""
    return _free_in(shell.run(f"cd {shlex.quote(folder)} || exit\n{_ROOM}").text)


def _free_in(answer: str) -> int | None:
    if found := _BY_STAT.search(answer):
        block, total, free = map(int, found.groups())
    elif found := _BY_DF.search(answer):
        block, total, free = 1024, int(found[1]), int(found[2])
    else:
        return None
    return free * block if total else None  # ramfs has no size.

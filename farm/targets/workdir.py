"""The one folder on a device that farm writes in."""

import os
import shlex

from farm.bundles.linkage import UNSEARCHABLE
from farm.config import AdbSpec, DeviceSpec
from farm.core.errors import DeviceFault
from farm.targets.shell import Shell

_NO_SETSID = 9
_NO_EXEC = 8


def prepare_workdir(shell: Shell, spec: DeviceSpec) -> str:
    """Make the workdir, with a `tmp` in it, and give its absolute path."""
    if spec.workdir:
        start = "" if spec.workdir.startswith("/") else '"$HOME"/'
        folder, check = start + shlex.quote(spec.workdir.removeprefix("~/")), ":"
    else:
        android = isinstance(spec, AdbSpec)
        folder = "/data/local/tmp/farm" if android else '/var/tmp/farm-"$(id -un || id -u)"'
        # Anyone may make a folder there, and farm runs the programs that it finds in this one.
        check = '{ [ -O . ] || { echo "$PWD belongs to another user"; false; }; }'
    done = shell.run(
        f"command -v setsid >/dev/null || exit {_NO_SETSID}\n"
        f'd={folder}; mkdir -p "$d" && cd "$d" && {check} && mkdir -p tmp || exit 1\n'
        # An empty file needs no room, and a shell takes it for a script. Each shell has its own,
        # since a file cannot run while another has it open for writing.
        "probe=./.farm-runs-$$; ( : >$probe && chmod +x $probe ) 2>/dev/null && "
        f"{{ $probe || {{ rm -f $probe; exit {_NO_EXEC}; }}; }}; rm -f $probe\n"
        "echo // && pwd"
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
    path = os.fsdecode(done.output.rpartition(b"//\n")[2].removesuffix(b"\n"))
    if found := UNSEARCHABLE.search(path):
        raise DeviceFault(
            "workdir-unusable",
            f"The workdir on {name} is {path!r}, and LD_LIBRARY_PATH cannot hold its "
            f"{found[0]!r}. Set `workdir` to a path without that.",
        )
    return path


def free_bytes(shell: Shell, workdir: str) -> int | None:
    """None where the device cannot say."""
    done = shell.run(f"stat -f -c '%a %S %b' {shlex.quote(workdir)}")
    match done.text.split():
        case free, block, total if not done.status and total != "0":
            return int(free) * int(block)
    return None

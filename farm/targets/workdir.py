"""The one folder on a device that farm writes in."""

import os
import shlex

from farm.config import AdbSpec, DeviceSpec
from farm.core.errors import DeviceFault
from farm.targets.shell import Shell

_NO_SETSID = 9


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
        f'd={folder}; mkdir -p "$d" && cd "$d" && {check} && mkdir -p tmp && echo && pwd'
    )
    name = shell.device.name
    if done.status == _NO_SETSID:
        raise DeviceFault(
            "tool-missing", f"{name} has no `setsid`. Install util-linux, busybox or toybox on it."
        )
    if done.status:
        raise DeviceFault(
            "workdir-unusable",
            f"Cannot make the workdir on {name}: {done.text}. "
            "Set `workdir` to a folder that this user may write in.",
        )
    return os.fsdecode(done.output.splitlines()[-1])

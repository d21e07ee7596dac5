"""The one folder on a device that farm writes in."""

import os
import secrets
import shlex

from farm.bundles.linkage import UNSEARCHABLE
from farm.config import AdbSpec, DeviceSpec
from farm.core.errors import DeviceFault
from farm.targets.shell import Shell

_NO_SETSID = 9
_MARK = ".farm-mark-"
_OUR_MARK = _MARK + secrets.token_hex(8)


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
        f'd={folder}; mkdir -p "$d" && cd "$d" && {check} && mkdir -p tmp && echo // && pwd'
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
    path = os.fsdecode(done.output.rpartition(b"//\n")[2].removesuffix(b"\n"))
    if found := UNSEARCHABLE.search(path):
        raise DeviceFault(
            "workdir-unusable",
            f"The workdir on {name} is {path!r}, and LD_LIBRARY_PATH cannot hold its "
            f"{found[0]!r}. Set `workdir` to a path without that.",
        )
    return path


def identify_workdir(shell: Shell, workdir: str) -> str:
    """A word that is the same for all in this process who reach one folder, by whatever route.

    Each adds a word to a file there, and the first counts. The file is new for each process,
    because boards whose cards were cloned would share a lasting one.
    """
    word = secrets.token_hex(8)
    done = shell.run(
        f"cd {shlex.quote(workdir)} || exit\n"
        f'for old in {_MARK}*; do [ "$old" = {_OUR_MARK} ] || rm -f "$old"; done\n'
        f'echo {word} >>{_OUR_MARK}; read -r first <{_OUR_MARK} && echo && echo "$first"'
    )
    # A full disk takes no word, but the bundles that it holds can still run.
    return word if done.status else done.text.splitlines()[-1]

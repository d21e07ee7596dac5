"""What a device has for a program to run on: a CPU, a loader and libraries."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from shlex import join, quote

from msgspec import Struct

from farm.core.platforms import canonical_arch
from farm.targets.shell import Shell

# More places than any one loader tries, since a false alarm would stop a run that could work.
_FOLDERS = """
    $(IFS=:; echo ${LD_LIBRARY_PATH-}) /lib/*-linux-* /usr/lib/*-linux-* /lib /usr/lib /lib64
    /usr/lib64 /lib32 /usr/lib32 /usr/local/lib /system/lib* /vendor/lib* /vendor/lib*/egl
    /system/vendor/lib* /system/vendor/lib*/egl /apex/*/lib* /apex/*/lib*/bionic
"""
_ELF_MACHINES = {"x86_64": "076", "aarch64": "267", "armv7": "050"}
_BINFMT_NAMES = {"x86_64": "x86_64", "aarch64": "aarch64", "armv7": "arm"}
_VERSION = re.compile(rb"\0([A-Z]+_\d[\d.]*)(?=\0)")

BYTE_AT = """
byte_at() { od -An -b -j"$1" -N1 "$2" || dd if="$2" bs=1 skip="$1" count=1 | od -b; }
"""
"""It prints a file's byte in octal, after a space. Yocto's `od` cannot pick one."""

# Prints where a library for the CPU in $machine is. ld.so.cache names those in unusual folders.
_FIND = """
find_library() {
  for folder in $folders; do fits "$folder/$1" && return; done
  for file in $({ ldconfig -p || /sbin/ldconfig -p; } | grep -F "/$1"); do
    case $file in */"$1") fits "$file" && return ;; esac
  done
}
fits() {
  [ -f "$1" ] || return
  case $(byte_at 18 "$1") in "" | *" $machine"*) echo "$1" ;; *) false ;; esac
}
"""


class System(Struct, frozen=True):
    cpu: str
    emulates: bool
    """Whether the kernel hands programs for the wanted CPU to an emulator."""
    absent: Collection[str]
    """Of the programs that were asked for."""

    @classmethod
    def of(cls, shell: Shell, cpu: str, programs: Iterable[str]) -> "System":
        lines = shell.run(
            f'uname -m; [ ! -e /proc/sys/fs/binfmt_misc/qemu-{_BINFMT_NAMES[cpu]} ]; echo "$?"\n'
            f'for p in {join(programs)}; do [ -e "$p" ] || type "$p" >/dev/null ||\n'
            'echo "$p"; done'
        ).text.splitlines()
        return cls(canonical_arch(lines[0]), lines[1] != "0", lines[2:])

    def runs(self, cpu: str) -> bool:
        return self.emulates or cpu == self.cpu or (cpu, self.cpu) == ("armv7", "aarch64")


def find_libraries(
    shell: Shell, cpu: str, names: Sequence[str], first: Iterable[str]
) -> dict[str, str]:
    """The paths of those that the device has. `first` are folders to try before the usual ones."""
    if not names:
        return {}
    tries = " || ".join([*(f'fits {quote(folder)}/"$name"' for folder in first), "false"])
    lines = shell.run(
        f"exec 2>/dev/null; machine={_ELF_MACHINES[cpu]}\n"
        f"folders=$(echo {' '.join(_FOLDERS.split())})\n"
        f"{BYTE_AT}{_FIND}\n"
        f"for name in {join(names)}; do\n"
        f'echo "=$(case $name in /*) fits "$name" ;; *) {tries} || find_library "$name" ;; esac)"\n'
        "done"
    ).text.splitlines()
    return {name: line[1:] for name, line in zip(names, lines, strict=False) if line[1:]}


def versions_lacking(shell: Shell, wanted: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """For each library that may lack a symbol version that is `wanted`, all those that it has."""
    checks = (
        " && ".join([*(f"grep -qF {quote(each)} {quote(path)}" for each in versions), "echo 1"])
        + " || echo 0"
        for path, versions in wanted.items()
    )
    answers = shell.run("\n".join(["exec 2>/dev/null", *checks])).text.split()
    # The greps of busybox and toybox cannot be trusted with NULs, so the host looks for itself.
    return {
        path: [each.decode() for each in _VERSION.findall(shell.run(f"cat {quote(path)}").output)]
        for path, answer in zip(wanted, answers, strict=False)
        if answer == "0"
    }

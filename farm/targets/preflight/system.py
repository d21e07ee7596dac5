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
# The greps of busybox and toybox read a line only up to a NUL. busybox's may lack -z, and toybox
# may lack `tr`.
_REPORT = r"""
report() {
  library=$(locate "$1") has=1; shift
  [ -z "$library" ] || for version in "$@"; do
    grep -qF "$version" "$library" || grep -zqF "$version" "$library" ||
      tr '\000' '\n' <"$library" | grep -qF "$version" || has=0
  done
  echo "$has$library"
}
"""

Versions = Mapping[str, Collection[str]]
"""By the name of a library, the symbol versions that are wanted of it."""


class Library(Struct, frozen=True):
    path: str
    has_versions: bool
    """Whether it surely has the symbol versions that were asked for."""


class System(Struct, frozen=True):
    cpu: str
    emulates: bool
    """Whether the kernel hands programs for the wanted CPU to an emulator."""
    absent: Collection[str]
    """Of the programs that were asked for."""
    libraries: Mapping[str, Library]
    """Of those that were asked for, the ones that it has."""

    @classmethod
    def of(
        cls,
        shell: Shell,
        cpu: str,
        programs: Iterable[str] = (),
        libraries: Versions | None = None,
        first: Iterable[str] = (),
    ) -> "System":
        """In one round trip. `first` are folders to try for `libraries` before the usual ones."""
        itself = (
            f'uname -m; [ ! -e /proc/sys/fs/binfmt_misc/qemu-{_BINFMT_NAMES[cpu]} ]; echo "$?"\n'
            f'for p in {join(programs)}; do [ -e "$p" ] || type "$p" >/dev/null ||\n'
            'echo "$p"; done'
        )
        wanted = libraries or {}
        about, search = shell.run_all([itself, _searching(cpu, wanted, first)])
        machine, emulates, *absent = about.text.splitlines()
        return cls(canonical_arch(machine), emulates != "0", absent, _found(wanted, search.text))

    def runs(self, cpu: str) -> bool:
        return self.emulates or cpu == self.cpu or (cpu, self.cpu) == ("armv7", "aarch64")


def find_libraries(
    shell: Shell, cpu: str, names: Sequence[str], first: Iterable[str]
) -> dict[str, str]:
    """The paths of those that the device has. `first` are folders to try before the usual ones."""
    wanted = dict.fromkeys(names, ())
    found = _found(wanted, shell.run(_searching(cpu, wanted, first)).text)
    return {name: library.path for name, library in found.items()}


def versions_in(shell: Shell, path: str) -> list[str]:
    """All the symbol versions of a library. It is fetched for that, so this is for one in doubt."""
    return [each.decode() for each in _VERSION.findall(shell.run(f"cat {quote(path)}").output)]


def _searching(cpu: str, wanted: Versions, first: Iterable[str]) -> str:
    """It prints a line for each: 1 if it has the versions, else 0, and then its path if any."""
    if not wanted:
        return ":"
    tries = " || ".join([*(f'fits {quote(folder)}/"$1"' for folder in first), "false"])
    return "\n".join(
        [
            f"exec 2>/dev/null; machine={_ELF_MACHINES[cpu]}",
            f"folders=$(echo {' '.join(_FOLDERS.split())})",
            f"{BYTE_AT}{_FIND}{_REPORT}",
            f'locate() {{ case $1 in /*) fits "$1" ;; *) {tries} || find_library "$1" ;; esac; }}',
            *(f"report {join([name, *versions])}" for name, versions in wanted.items()),
        ]
    )


def _found(names: Iterable[str], answer: str) -> dict[str, Library]:
    lines = zip(names, answer.splitlines(), strict=False)
    return {name: Library(line[1:], line[0] == "1") for name, line in lines if line[1:]}

"""Starting a deployed program."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from farm.core.platforms import Platform

Environment = Iterable[tuple[str, str]]

CORE_BLOCK = 512
"""The unit of `ulimit -c`."""


def driver_folder(platform: Platform) -> str:
    """Where Android keeps Mali's OpenCL, and where its linker does not look."""
    return "/vendor/lib/egl" if platform.arch == "armv7" else "/vendor/lib64/egl"


class Site(Struct, frozen=True):
    """Where a bundle lies on a device, and how programs are started there."""

    root: str
    library_dirs: tuple[str, ...]
    launcher: tuple[str, ...]
    drivers: str | None = None
    """A `driver_folder`. It is searched last, and only if the device has Mali's library there."""
    core_limit: int = 0
    """The bytes that a core may have. It is a soft limit, so a user can raise it."""

    def path(self, relative: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, relative))

    def script(self, command: Sequence[str], folder: str, env: Environment) -> str:
        """The bundle's libraries reach this command alone: they could break `sh` or `cat`."""
        variables = {name: shlex.quote(self.expand(value)) for name, value in env}
        if self.library_dirs:
            ours = shlex.quote(":".join(map(self.path, self.library_dirs)))
            theirs = variables.get("LD_LIBRARY_PATH")
            inherited = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
            # An empty entry would stand for the current folder.
            rest = inherited if theirs is None else "" if theirs == "''" else f":{theirs}"
            variables["LD_LIBRARY_PATH"] = ours + rest
        return "\n".join(
            [
                f"cd {shlex.quote(folder)} || exit 126",
                f"ulimit -S -c {self.core_limit // CORE_BLOCK}",
                *(f"export {name}={value}" for name, value in variables.items()),
                *self._adding_drivers(),
                f"exec {shlex.join([*map(self.expand, self.launcher), *command])}",
            ]
        )

    def expand(self, text: str) -> str:
        return text.replace("{bundle}", self.root)

    def _adding_drivers(self) -> Iterator[str]:
        if self.drivers:
            yield (
                f"[ ! -e {self.drivers}/libGLES_mali.so ] || "
                f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{self.drivers}"'
            )


def with_output_cut(script: str) -> str:
    """Keeps the head and the tail of its output, which together fit in a pipe."""
    run = f"{{ ( {script}\n) 2>&1 3>&- 4>&-; echo $? >&3; }}"
    cut = "{ dd bs=1 count=32000; tail -c 33000; } >&4"  # The head passes as it comes.
    return f"exec 4>&1 2>/dev/null; exit $( {{ {run} | {cut} 3>&-; }} 3>&1 )"

"""Running scripts in a bundle's home on a device, and saying why one failed."""

import re
from collections.abc import Iterable, Iterator
from shlex import quote

from msgspec import Struct

from farm.core.errors import DeviceFault
from farm.targets.deploy.image import BUNDLES
from farm.targets.shell import NOT_FOUND, SLOW_DISK, Completed, Shell
from farm.targets.workdir import free_bytes

_ARGUMENT_CHARACTERS = 24_000
"""At up to 4 bytes each, within the 128 kB that the smallest kernels allow a command."""

_WORTH_ASKING = 1 << 20

# A write that fits in part sets no errno. busybox and GNU tar each have their own words for it.
_NO_SPACE = re.compile(r"no space left|quota exceeded|short write|wrote only", re.IGNORECASE)


class Home(Struct, frozen=True):
    shell: Shell
    workdir: str
    bundle_hash: str

    @property
    def path(self) -> str:
        return home_path(self.workdir, self.bundle_hash)

    def read(self, script: str) -> bytes:
        """The output of a script that does little work. It stops at its first failed command."""
        return self._checked(self.shell.run(self._inside(script)))

    def reading_if_there(self, script: str) -> str:
        """A script like `read`'s, which fails at once where there is no home."""
        path = quote(self.path)
        return f"[ -d {path} ] && [ ! -L {path} ] || exit 1; set -e; cd {path}\n{script}"

    def change(self, commands: Iterable[str]) -> None:
        if script := "\n".join(commands):
            self._checked(self.shell.run(self._inside(script), SLOW_DISK))

    def feed(self, script: str, data: Iterable[bytes]) -> None:
        self._checked(self.shell.feed(self._inside(script), data, SLOW_DISK))

    def unusable(self, reason: str) -> DeviceFault:
        return DeviceFault(
            "workdir-unusable",
            f"cannot deploy to {self.workdir}: {reason}. Set the target's `workdir` to a folder"
            " that the device's user can write to, on a file system that keeps modes, times and"
            " symlinks.",
        )

    def require_room(self, size: int) -> None:
        if size >= _WORTH_ASKING:
            free = free_bytes(self.shell, self.workdir)
            if free is not None and free < size:
                raise self._no_room(
                    f": it needs {size / 1e6:.0f} MB, and {free / 1e6:.0f} are free"
                )

    def _no_room(self, figures: str) -> DeviceFault:
        # Give the space back, for the sake of the bundles that do fit.
        self.shell.run(f"rm -rf {quote(self.path)}", SLOW_DISK)
        return DeviceFault(
            "disk-full",
            f"no room for the bundle in {self.workdir}{figures}. Free some space there, or set the"
            " target's `workdir` to a larger file system.",
        )

    def _inside(self, script: str) -> str:
        # Strays in a home are deleted, so it must not be a link to somewhere else.
        return f"""
            set -e
            home={quote(self.path)}
            if [ -L "$home" ] || [ ! -d "$home" ]; then rm -f "$home"; mkdir -p "$home"; fi
            cd "$home"
            {script}
        """

    def _checked(self, completed: Completed) -> bytes:
        if completed.status == 0:
            return completed.output
        reason = completed.errors.partition("\n")[0][:300] or f"exit status {completed.status}"
        if _NO_SPACE.search(completed.errors):
            raise self._no_room("")
        if completed.status == NOT_FOUND:
            raise DeviceFault(
                "tool-missing",
                f"the device lacks a tool that deployment needs ({reason}). Put busybox or toybox"
                " on its PATH.",
            )
        raise self.unusable(reason)


def home_path(workdir: str, bundle_hash: str) -> str:
    return f"{workdir.rstrip('/')}/{BUNDLES}/{bundle_hash}"


def batches(paths: Iterable[str]) -> Iterator[str]:
    """The paths as quoted arguments, in as few groups as a command line allows."""
    words: list[str] = []
    length = 0
    for word in map(quote, paths):
        words.append(word)
        length += len(word) + 1
        if length > _ARGUMENT_CHARACTERS:
            yield " ".join(words)
            words, length = [], 0
    if words:
        yield " ".join(words)

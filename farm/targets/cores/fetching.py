"""Bringing to the host a core, and the programs and libraries that it refers to."""

import gzip
import hashlib
import re
import shutil
from collections.abc import Callable
from itertools import count, pairwise
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from msgspec import Struct

from farm.bundles import Bundle
from farm.bundles.cache import cached_folder
from farm.bundles.content import Signature
from farm.core.errors import BundleFault
from farm.targets.cores.dumping import LARGEST_CORE
from farm.targets.cores.errors import NoStack
from farm.targets.launch import Site
from farm.targets.shell import SLOW_DISK, Shell

_PIECE = 1 << 25
_LARGEST_FILE = 4 * LARGEST_CORE
"""The kernel's limit does not count the holes in a core."""
_DIGEST = re.compile(r"[0-9a-f]{64}")


def fetch(shell: Shell, path: str, copy: Path) -> None:
    """In pieces, each compressed if the device has gzip. A core is mostly zeros."""
    has_gzip = shell.run("gzip -1 </dev/null >/dev/null").status == 0
    reading = f"[ -r {quote(path)} ] && dd if={quote(path)} bs=65536 count={_PIECE // 65536}"
    with copy.open("wb") as file:
        for offset in count(0, _PIECE):
            if offset >= _LARGEST_FILE:
                raise NoStack(f"{path} has over {_LARGEST_FILE >> 30} GB, too much to fetch")
            script = f"{reading} skip={offset // 65536}"
            if has_gzip:
                script += " | gzip -1"
            done = shell.run(script, SLOW_DISK)
            if done.status:
                raise NoStack(f"{path} cannot be read on the device. {done.errors}".strip())
            if file.write(gzip.decompress(done.output) if has_gzip else done.output) < _PIECE:
                return


class DeviceFiles(Struct, frozen=True):
    """Copies of what a process had loaded: the bundle's own files, or else from the cache."""

    shell: Shell
    site: Site
    bundle: Bundle | None
    known: dict[str, Path | None]
    """By their paths on the device, those that have been looked for already."""

    def copy_of(self, path: str) -> Path | None:
        """None if the device has no such file."""
        if in_bundle := self.in_bundle(path):
            return in_bundle
        for each in (*(root + path for root in self._emulated_roots), path):
            if each not in self.known:
                self.known[each] = self._cached(each)
            if self.known[each]:
                return self.known[each]
        return None

    @property
    def _emulated_roots(self) -> list[str]:
        """qemu-user looks for each file below its -L first."""
        pairs = pairwise(map(self.site.expand, self.site.launcher))
        roots = [root for option, root in pairs if option == "-L"]
        prefix = "QEMU_LD_PREFIX="
        words = (word for word in self.site.launcher if word.startswith(prefix))
        return roots or [self.site.expand(word.removeprefix(prefix)) for word in words]

    def in_bundle(self, path: str) -> Path | None:
        relative = path.removeprefix(f"{self.site.root}/")
        if not self.bundle or relative == path:
            return None
        try:
            content = self.bundle.content_of(relative)
            is_unchanged = Signature.of(content.source.stat()) == content.signature
        except (BundleFault, OSError):
            return None
        return content.source.absolute() if is_unchanged else None

    def _cached(self, path: str) -> Path | None:
        done = self.shell.run(
            f"f={quote(path)}; " + '[ -f "$f" ] && [ -r "$f" ] || exit; sha256sum <"$f"; :',
            SLOW_DISK,
        )
        if done.status:
            return None
        if found := _DIGEST.match(done.text):
            return _keep(found[0], lambda copy: fetch(self.shell, path, copy))
        with TemporaryDirectory(prefix="farm-library-") as folder:  # It has no sha256sum.
            fetch(self.shell, path, fetched := Path(folder, "file"))
            return _keep(_digest_of(fetched), lambda copy: shutil.move(fetched, copy))


def _keep(digest: str, write: Callable[[Path], object]) -> Path:
    def fill(folder: Path) -> None:
        write(folder / "file")
        if _digest_of(folder / "file") != digest:
            raise NoStack("a library changed on the device while farm was fetching it")

    return cached_folder(f"device-libraries/{digest}", fill) / "file"


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""What a deployed bundle looks like on a device.

    <workdir>/bundles/<hash>/manifest   lets later bundles find contents to copy
    <workdir>/bundles/<hash>/files/     the bundle itself

`<hash>` is called its home. Scripts run there, so no path of theirs can start with a dash.
"""

import hashlib
import os
import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle, Entry, File, Folder
from farm.bundles.content import Content

BUNDLES = "bundles"
FILES = "files"
MANIFEST = "manifest"

_MANIFEST_LINE = re.compile(rb"^([0-9a-f]{64}) ([0-9a-f]+/files/.+)$", re.MULTILINE)


class Text(Struct, frozen=True):
    """Content that farm makes up, and that is in no file on the host."""

    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def read(self) -> Iterator[bytes]:
        yield self.data


class Manifest(Struct, frozen=True):
    content: Text
    path: str = MANIFEST
    mode: int = 0o644


Item = Entry | Manifest


def image_of(bundle: Bundle) -> list[Item]:
    """All that belongs in the bundle's home, with folders before what they hold."""
    entries = [replace(entry, path=f"{FILES}/{entry.path}") for entry in bundle.entries]
    lines = (f"{e.content.digest} {bundle.hash}/{e.path}\n" for e in entries if isinstance(e, File))
    return [Manifest(Text(os.fsencode("".join(lines)))), Folder(FILES, 0o755), *entries]


def parse_manifests(text: bytes) -> Iterator[tuple[str, str]]:
    """Each digest, with the path from any bundle's home to where that content was put."""
    for line in _MANIFEST_LINE.finditer(text):
        yield line[1].decode(), f"../{os.fsdecode(line[2])}"


def mtime_of(content: Content | Text) -> int:
    """A time that stands for the content, so that `stat` can tell what a file holds.

    tar sets it after the last byte, and any write resets it. It lies between 1980 and 2011: in
    the past, within 32 bits, and far from the 1970 of a board with no clock.
    """
    return mtime_for(content.digest)


def mtime_for(digest: str) -> int:
    return 315_532_800 + int(digest[:12], 16) % 10**9

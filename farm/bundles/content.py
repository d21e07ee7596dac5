"""A host file's bytes, and noticing when they are no longer the ones that were hashed."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from farm.core.errors import BundleFault

PIECE = 1 << 20


class Signature(NamedTuple):
    """Changes whenever a file's content does. `touch` can forge an mtime, but not a ctime."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Signature":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


class Content(Struct, frozen=True):
    source: Path
    digest: str
    """SHA-256, in hex."""
    signature: Signature
    """That of `source` when it was hashed."""

    @property
    def size(self) -> int:
        return self.signature.size

    def read(self) -> Iterator[bytes]:
        """The bytes that were hashed. If they changed, raises BundleFault before the last piece.

        So whoever receives all `size` bytes has the right ones.
        """
        try:
            yield from self._read()
        except OSError as error:
            raise unreadable(self.source, error) from error

    def _read(self) -> Iterator[bytes]:
        with self.source.open("rb") as stream:
            opened = Signature.of(os.fstat(stream.fileno()))
            # A touch or a new hard link alters the signature too, so let the content decide.
            in_doubt = opened != self.signature
            digest = hashlib.sha256()
            held = b""
            if opened.size != self.size:
                raise changed(self.source)
            for offset in range(0, self.size, PIECE):
                if held:
                    yield held
                held = stream.read(min(PIECE, self.size - offset))
                if in_doubt:
                    digest.update(held)
            if Signature.of(os.fstat(stream.fileno())) != opened:
                raise changed(self.source)
            if in_doubt and digest.hexdigest() != self.digest:
                raise changed(self.source)
        yield held


def changed(path: Path) -> BundleFault:
    return BundleFault(
        "bundle-invalid",
        f"{path} changed while farm was using it. Let the build finish, then run again.",
    )


def unreadable(path: Path, error: OSError) -> BundleFault:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return BundleFault(
            "bundle-missing", f"{path} does not exist. Build it, or correct its path in the config."
        )
    return BundleFault(
        "bundle-invalid", f"{path} cannot be read: {error.strerror}. Check its permissions."
    )

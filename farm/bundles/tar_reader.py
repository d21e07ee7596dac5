"""Reading a tar archive to its very end. `tarfile` alone takes many a cut archive for a whole."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from farm.bundles.content import PIECE
from farm.core.errors import BundleFault

_MAX_HEADER = 4 * PIECE
_MAX_PADDING = 16 * PIECE


@contextmanager
def open_tar(path: Path) -> Iterator[tarfile.TarFile]:
    """For one pass over every member. Raises BundleFault if the archive is cut or damaged."""
    try:
        with _decompressed(path) as stream:
            watched = _WatchedStream(stream)
            with tarfile.open(fileobj=cast(IO[bytes], watched), mode="r:") as archive:
                yield archive
            watched.check_end()
    # tarfile lets ValueError and RecursionError out of malformed extended headers.
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise BundleFault(
            "bundle-invalid",
            f"{path} is truncated, damaged or not a tar archive ({error}). Pack or download it"
            " again: a bundle is a folder, or a tar archive that is plain, gzip, xz or bzip2.",
        ) from error


def _decompressed(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as stream:
        magic = stream.read(10)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(path)
    if magic.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(path)
    if magic.startswith(b"BZh") and magic.endswith(b"1AY&SY"):
        return bz2.BZ2File(path)
    return path.open("rb")


@contextmanager
def _as_tar_errors() -> Iterator[None]:
    """gzip and bz2 raise OSError, which would otherwise pass for a failure to write the cache."""
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise tarfile.ReadError(str(error)) from error


class _WatchedStream:
    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._last_read = b""

    def read(self, size: int) -> bytes:
        # tarfile reads an extended header in one piece, however large it claims to be.
        if not 0 <= size <= _MAX_HEADER:
            raise tarfile.ReadError(f"a header of {size:,} bytes")
        with _as_tar_errors():
            self._last_read = self._stream.read(size)
        return self._last_read

    def seek(self, offset: int) -> int:
        with _as_tar_errors():
            return self._stream.seek(offset)

    def tell(self) -> int:
        return self._stream.tell()

    def check_end(self) -> None:
        if self._last_read != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("no end-of-archive marker")
        # A compressed stream's checksum is only compared at its end.
        with _as_tar_errors():
            rest = self._stream.read(_MAX_PADDING)
        if len(rest) == _MAX_PADDING or rest.strip(b"\0"):
            raise tarfile.ReadError("data after the end-of-archive marker")

"""Sending items to a device as a tar stream, made as it goes."""

import tarfile
from collections.abc import Callable, Iterator, Sequence

from farm.bundles import File, Folder, Link
from farm.core.errors import BundleFault
from farm.targets.deploy import compressing
from farm.targets.deploy.home import Home
from farm.targets.deploy.image import Item, mtime_of

Progress = Callable[[int, int], None]
"""Takes the bytes of content sent so far, and the bytes to send."""

_SMALLEST_PIECE = 64 << 10
_SOME_PAST_TIME = 10**9


def send(home: Home, items: Sequence[Item], progress: Progress) -> None:
    """Raises BundleFault if a host file has changed. The device then has no whole copy of it."""
    if not items:
        return
    faults: list[BundleFault] = []

    def stream() -> Iterator[bytes]:
        # A fault only ends the stream, so that tar exits and the shell stays usable.
        try:
            yield from _in_records(_members(items, progress))
        except BundleFault as fault:
            faults.append(fault)

    try:
        if compressing.pays(home.shell, items):
            home.feed("umask 0; zcat | tar -xof -", compressing.gzipped(stream()))
        else:
            home.feed("umask 0; tar -xof -", stream())
    finally:
        if faults:
            raise faults[0]


def _members(items: Sequence[Item], progress: Progress) -> Iterator[bytes]:
    total = sum(item.content.size for item in items if isinstance(item, File))
    sent = 0
    for item in items:
        yield _header(item)
        if isinstance(item, Folder | Link):
            continue
        for piece in item.content.read():
            yield piece
            if isinstance(item, File):
                sent += len(piece)
                progress(sent, total)
        yield bytes(-item.content.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _header(item: Item) -> bytes:
    header = tarfile.TarInfo(item.path)
    header.mtime = _SOME_PAST_TIME
    if isinstance(item, Link):
        header.type, header.linkname = tarfile.SYMTYPE, item.target
    elif isinstance(item, Folder):
        header.type, header.mode = tarfile.DIRTYPE, item.mode
    else:
        header.mode, header.size = item.mode, item.content.size
        header.mtime = mtime_of(item.content)
    # Every tar reads GNU's long names, which are plain bytes. Not every one reads pax's.
    return header.tobuf(tarfile.GNU_FORMAT)


def _in_records(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Join small pieces, which would each cost a packet, and fill up tar's last record."""
    waiting = bytearray()
    length = 0
    for piece in pieces:
        length += len(piece)
        if not waiting and len(piece) >= _SMALLEST_PIECE:
            yield piece
            continue
        waiting += piece
        if len(waiting) >= _SMALLEST_PIECE:
            yield bytes(waiting)
            waiting.clear()
    yield bytes(waiting) + bytes(-length % tarfile.RECORDSIZE)

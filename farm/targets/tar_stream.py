"""A tar archive that is made as it is sent. `tarfile` can only push one into a file."""

import tarfile
from collections.abc import Iterable, Iterator

Member = tuple[tarfile.TarInfo, Iterable[bytes]]

_SMALLEST_PIECE = 64 << 10
_SOME_PAST_TIME = 10**9


def header_for(path: str, size: int = 0) -> tarfile.TarInfo:
    header = tarfile.TarInfo(path)
    header.size, header.mtime = size, _SOME_PAST_TIME
    return header


def tar_stream(members: Iterable[Member]) -> Iterator[bytes]:
    return _in_records(_blocks(members))


def _blocks(members: Iterable[Member]) -> Iterator[bytes]:
    for header, content in members:
        # Every tar reads GNU's long names, which are plain bytes. Not every one reads pax's.
        yield header.tobuf(tarfile.GNU_FORMAT)
        yield from content
        yield bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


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

"""Sending items to a device as a tar stream."""

import tarfile
from collections.abc import Callable, Iterator, Sequence

from farm.bundles import File, Folder, Symlink
from farm.core.errors import BundleFault
from farm.targets.deploy import compressing
from farm.targets.deploy.home import Home
from farm.targets.deploy.image import Item, mtime_of
from farm.targets.tar_stream import Member, header_for, tar_stream

Progress = Callable[[int, int], None]
"""Takes the bytes of content sent so far, and the bytes to send."""

# Without that variable, some releases of busybox leave out a link that has `..` in it.
_SET_UP = "umask 0; export EXTRACT_UNSAFE_SYMLINKS=1"


def send(home: Home, items: Sequence[Item], progress: Progress) -> None:
    """Raises BundleFault if a host file has changed. The device then has no whole copy of it."""
    if not items:
        return
    faults: list[BundleFault] = []

    def stream() -> Iterator[bytes]:
        # A fault only ends the stream, so that tar exits and the shell stays usable.
        try:
            yield from tar_stream(_members(items, progress))
        except BundleFault as fault:
            faults.append(fault)

    try:
        if compressing.pays(home.shell, items):
            home.feed(f"{_SET_UP}; zcat | tar -xof -", compressing.gzipped(stream()))
        else:
            home.feed(f"{_SET_UP}; tar -xof -", stream())
    finally:
        if faults:
            raise faults[0]


def _members(items: Sequence[Item], progress: Progress) -> Iterator[Member]:
    total = sum(item.content.size for item in items if isinstance(item, File))
    sent = 0

    def content(item: Item) -> Iterator[bytes]:
        nonlocal sent
        for piece in () if isinstance(item, Folder | Symlink) else item.content.read():
            yield piece
            if isinstance(item, File):
                sent += len(piece)
                progress(sent, total)

    return ((_header(item), content(item)) for item in items)


def _header(item: Item) -> tarfile.TarInfo:
    header = header_for(item.path)
    if isinstance(item, Symlink):
        header.type, header.linkname = tarfile.SYMTYPE, item.target
    elif isinstance(item, Folder):
        header.type, header.mode = tarfile.DIRTYPE, item.mode
    else:
        header.mode, header.size = item.mode, item.content.size
        header.mtime = mtime_of(item.content)
    return header

"""Compressing what is sent, where the link is slow enough for that to pay."""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from farm.bundles import File
from farm.targets.deploy.image import Item
from farm.targets.shell import Shell

_WORTH_ASKING = 8_000_000
_PROBE = 1_000_000
_SLOW = 25_000_000
"""Bytes a second. One core compresses, and a small board unpacks, at little more than this."""
_SAMPLE = 32_000

_is_slow: WeakKeyDictionary[Shell, bool] = WeakKeyDictionary()


def pays(shell: Shell, items: Iterable[Item]) -> bool:
    files = [item for item in items if isinstance(item, File)]
    size = sum(file.content.size for file in files)
    if size < _WORTH_ASKING:
        return False
    largest = sorted(files, key=lambda file: -file.content.size)[:8]
    if sum(map(_saving, largest)) < 0.2 * sum(file.content.size for file in largest):
        return False
    if shell not in _is_slow:
        _is_slow[shell] = _probe(shell)
    return _is_slow[shell]


def gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS)
    yield from map(packer.compress, pieces)
    yield packer.flush()


def _saving(file: File) -> float:
    """In bytes, going by its middle."""
    try:
        with file.content.source.open("rb") as stream:
            stream.seek(file.content.size // 2)
            sample = stream.read(_SAMPLE)
    except OSError:
        return 0  # Sending it will say why.
    return file.content.size * (1 - len(zlib.compress(sample, 1)) / len(sample)) if sample else 0


def _probe(shell: Shell) -> bool:
    """False too where the device cannot unpack."""
    started = 0.0

    def data() -> Iterator[bytes]:
        nonlocal started
        noise = os.urandom(_PROBE)
        started = time.monotonic()
        yield noise

    done = shell.feed("cat >/dev/null; type zcat", data())
    return not done.status and time.monotonic() - started > _PROBE / _SLOW

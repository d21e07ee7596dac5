"""Looking for telling bytes in a file. Each content is searched once."""

import hashlib
import mmap
from collections.abc import Sequence

from farm.bundles.cache import read_notes, write_notes
from farm.bundles.content import Content, unreadable


def marks_in(content: Content, marks: Sequence[bytes]) -> list[bytes]:
    key = f"marks/{hashlib.sha256(b'|'.join([content.digest.encode(), *marks])).hexdigest()}"
    found = read_notes(key).get("found")
    if not isinstance(found, list):
        found = _search(content, marks) if content.size else []
        write_notes(key, {"found": found})
    return [mark for position, mark in enumerate(marks) if position in found]


def _search(content: Content, marks: Sequence[bytes]) -> list[int]:
    try:
        with (
            content.source.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return [position for position, mark in enumerate(marks) if data.find(mark) >= 0]
    except OSError as error:
        raise unreadable(content.source, error) from error

"""Hashing host files, and remembering the result for as long as their signatures last."""

import hashlib
import os
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.bundles.cache import read_notes, write_notes
from farm.bundles.content import Content, Signature, changed, unreadable

_WORTH_A_THREAD = 1 << 20

# Every device of a target asks for the same bundle at once. One hashes, the rest find its notes.
_one_at_a_time = threading.Lock()


def hash_files(files: Mapping[Path, Signature]) -> dict[Path, Content]:
    """The content of each absolute path. Only files with a new signature are read."""
    with _one_at_a_time:
        notes = {folder: read_notes(_key(folder)) for folder in {path.parent for path in files}}
        contents = {}
        for path, signature in files.items():
            match notes[path.parent].get(path.name):
                case [str(digest), *noted] if noted == list(signature):
                    contents[path] = Content(path, digest, signature)

        fresh = _hash_all({path: files[path] for path in files if path not in contents})
        for content in fresh:
            contents[content.source] = content
            notes[content.source.parent][content.source.name] = [content.digest, *content.signature]
        for folder in {content.source.parent for content in fresh}:
            write_notes(_key(folder), notes[folder])
        return contents


def _hash_all(files: Mapping[Path, Signature]) -> list[Content]:
    large = [path for path in files if files[path].size >= _WORTH_A_THREAD]
    small = [path for path in files if files[path].size < _WORTH_A_THREAD]
    if files:
        _outwait_timestamp(max(signature.ctime_ns for signature in files.values()))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        in_background = pool.map(lambda path: _hash(path, files[path]), large)
        return [*(_hash(path, files[path]) for path in small), *in_background]


def _outwait_timestamp(ctime_ns: int) -> None:
    """Timestamps move in ticks. A second write within the same tick would keep the signature."""
    tick = 0.02 if ctime_ns % 10**9 else 2.0
    age = time.time() - ctime_ns / 1e9
    if abs(age) < tick:
        time.sleep(tick - age)


def _hash(path: Path, signature: Signature) -> Content:
    try:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
            if Signature.of(os.fstat(stream.fileno())) != signature:
                raise changed(path)
    except OSError as error:
        raise unreadable(path, error) from error
    return Content(path, digest, signature)


def _key(folder: Path) -> str:
    """Of a folder's notes, which hold `[digest, *signature]` by file name."""
    return f"digests/{hashlib.sha256(bytes(folder)).hexdigest()[:32]}"

"""A bundle in the user's cache: contents under their digests, and an index of its entries."""

import json
from collections.abc import Iterable
from pathlib import Path

from farm.bundles.content import Content, Signature
from farm.bundles.entries import Entry, File, Folder, Symlink

_INDEX = "index.json"


def write_index(store: Path, entries: Iterable[Entry]) -> None:
    rows: list[list[object]] = []
    for entry in entries:
        match entry:
            case File(path, mode, content):
                rows.append(["file", path, mode, content.digest, content.signature])
            case Folder(path, mode):
                rows.append(["folder", path, mode])
            case Symlink(path, target):
                rows.append(["link", path, target])
    (store / _INDEX).write_text(json.dumps(rows))


def read_index(store: Path) -> list[Entry]:
    entries: list[Entry] = []
    for row in json.loads((store / _INDEX).read_bytes()):
        match row:
            case ["file", path, mode, digest, signature]:
                content = Content(store / digest, digest, Signature(*signature))
                if content.source.stat().st_size != content.size:
                    raise ValueError(f"wrong size of {digest}")
                entries.append(File(path, mode, content))
            case ["folder", path, mode]:
                entries.append(Folder(path, mode))
            case ["link", path, target]:
                entries.append(Symlink(path, target))
            case _:
                raise ValueError(f"unknown row {row}")
    return entries

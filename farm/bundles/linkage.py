"""Where the loader would look for a bundle's libraries before it looks in the bundle."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from farm.bundles.bundle import Bundle
from farm.bundles.elf import read_dynamic

UNSEARCHABLE = re.compile(r"[:;\n]|\$\{?(?:ORIGIN|LIB|PLATFORM)\b")
"""What the loader takes for a separator or a variable in LD_LIBRARY_PATH."""

_ORIGIN = re.compile(r"^\$(?:ORIGIN\b|\{ORIGIN\})")

_Rpath = Sequence[tuple[str, str]]
"""Folders, each with the file that names it. Those in the bundle are relative to its top."""


@dataclass(frozen=True, slots=True)
class Detour:
    library: str
    """Its path in the bundle."""
    places: tuple[str, ...]
    """Absolute paths, of which the first that exists is loaded in its place."""
    named_by: str
    remedy: str


def detours(bundle: Bundle, program: str) -> Iterator[Detour]:
    """In glibc's order for `program`, and then for each library that it may open as it runs."""
    by_name: dict[str, str] = {}
    for path in sorted(bundle.libraries, key=lambda path: path.count("/")):
        by_name.setdefault(posixpath.basename(path), path)
    loaded: set[str] = set()
    own_rpath = _rpath(bundle, program)
    for root in (program, *by_name.values()):
        pending = deque([(root, own_rpath if root != program else [])] * (root not in loaded))
        while pending:
            path, inherited = pending.popleft()
            dynamic = read_dynamic(bundle.source_of(path), bundle.digest_of(path))
            rpath = [*_rpath(bundle, path), *inherited]
            for name in dynamic.needed:
                library = by_name.get(posixpath.basename(name))
                if library is None or library in loaded:
                    continue
                loaded.add(library)
                pending.append((library, rpath))
                if name.startswith("/"):
                    yield Detour(library, (name,), path, "Link that library with `-Wl,-soname`")
                elif not dynamic.has_runpath:
                    yield from _through_rpath(bundle, library, rpath)


def _rpath(bundle: Bundle, path: str) -> list[tuple[str, str]]:
    origin = posixpath.dirname(path) or "."
    folders = read_dynamic(bundle.source_of(path), bundle.digest_of(path)).rpath
    return [(_ORIGIN.sub(lambda _: origin, folder), path) for folder in folders]


def _through_rpath(bundle: Bundle, library: str, rpath: _Rpath) -> Iterator[Detour]:
    name = posixpath.basename(library)
    tried = ((posixpath.join(folder, name), path) for folder, path in rpath)
    before = takewhile(lambda pair: posixpath.normpath(pair[0]) not in bundle.libraries, tried)
    outside = (pair for pair in before if pair[0].startswith("/"))
    remedy = "Link it with `-Wl,--enable-new-dtags`, run `patchelf --remove-rpath` on it"
    for path, pairs in groupby(outside, key=lambda pair: pair[1]):
        yield Detour(library, tuple(place for place, _ in pairs), path, remedy)

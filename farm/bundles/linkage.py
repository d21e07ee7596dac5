"""Which of a bundle's libraries the loader wants, and where it would look for them first."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from msgspec import Struct

from farm.bundles.bundle import Bundle
from farm.bundles.elf import Elf, read_elf

UNSEARCHABLE = re.compile(r"[:;\n]|\$\{?(?:ORIGIN|LIB|PLATFORM)\b")
"""What the loader takes for a separator or a variable in LD_LIBRARY_PATH."""

_ORIGIN = re.compile(r"^\$(?:ORIGIN\b|\{ORIGIN\})")

_Rpath = Sequence[tuple[str, str]]
"""Folders, each with the file that names it. Those in the bundle are relative to its top."""


class Detour(Struct, frozen=True):
    library: str
    """Its path in the bundle."""
    places: tuple[str, ...]
    """Absolute paths, of which the first that exists is loaded in its place."""
    named_by: str
    remedy: str


def loaded_by(bundle: Bundle, program: str) -> dict[str, Elf]:
    """By path, the program and each library of the bundle that it cannot start without."""
    by_name = _by_name(bundle)
    files, pending = {}, [program]
    while pending:
        if (path := pending.pop(0)) not in files:
            files[path] = _elf(bundle, path)
            names = map(posixpath.basename, files[path].needed)
            pending += [by_name[name] for name in names if name in by_name]
    return files


def detours(bundle: Bundle, program: str) -> Iterator[Detour]:
    """In glibc's order for `program`, and then for each library that it may open as it runs."""
    by_name = _by_name(bundle)
    loaded: set[str] = set()
    own_rpath = _rpath(bundle, program)
    for root in (program, *by_name.values()):
        if root in loaded:
            continue
        pending = deque([(root, own_rpath if root != program else [])])
        while pending:
            path, inherited = pending.popleft()
            dynamic = _elf(bundle, path)
            rpath = [*_rpath(bundle, path), *inherited]
            for name in dynamic.needed:
                library = by_name.get(posixpath.basename(name))
                if library is None or library in loaded:
                    continue
                loaded.add(library)
                pending.append((library, rpath))
                if name.startswith("/"):
                    yield Detour(library, (name,), path, "Link that library with `-Wl,-soname`")
                elif not dynamic.runpath:
                    yield from _through_rpath(bundle, library, rpath)


def _by_name(bundle: Bundle) -> dict[str, str]:
    by_name: dict[str, str] = {}
    for path in sorted(bundle.libraries, key=lambda path: path.count("/")):
        by_name.setdefault(posixpath.basename(path), path)
    return by_name


def _elf(bundle: Bundle, path: str) -> Elf:
    return read_elf(bundle.source_of(path), bundle.digest_of(path))


def _rpath(bundle: Bundle, path: str) -> list[tuple[str, str]]:
    origin = posixpath.dirname(path) or "."
    folders = _elf(bundle, path).rpath
    return [(_ORIGIN.sub(lambda _: origin, folder), path) for folder in folders]


def _through_rpath(bundle: Bundle, library: str, rpath: _Rpath) -> Iterator[Detour]:
    name = posixpath.basename(library)
    tried = ((posixpath.join(folder, name), path) for folder, path in rpath)
    before = takewhile(lambda pair: posixpath.normpath(pair[0]) not in bundle.libraries, tried)
    outside = (pair for pair in before if pair[0].startswith("/"))
    remedy = "Link it with `-Wl,--enable-new-dtags`, run `patchelf --remove-rpath` on it"
    for path, pairs in groupby(outside, key=lambda pair: pair[1]):
        yield Detour(library, tuple(place for place, _ in pairs), path, remedy)

"""Finding the shared libraries that must travel with a program."""

from collections.abc import Iterable
from pathlib import Path

from farm.bundles.elf import parse_elf


def libraries_needed(binaries: Iterable[Path], available: Iterable[Path]) -> set[Path]:
    """Those of `available` that the binaries load, directly or through one another."""
    by_name = {library.name: library for library in available}
    needed: set[Path] = set()
    unread = list(binaries)
    while unread:
        with unread.pop().open("rb") as stream:
            found = {by_name[name] for name in parse_elf(stream).needed if name in by_name}
        unread += found - needed
        needed |= found
    return needed

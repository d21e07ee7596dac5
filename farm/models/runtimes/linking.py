"""Finding the shared libraries that must travel with a program."""

from collections.abc import Iterable
from pathlib import Path


def libraries_needed(binaries: Iterable[Path], available: Iterable[Path]) -> set[Path]:
    """Those of `available` that the binaries load, directly or through one another."""
    by_name = {library.name: library for library in available}
    needed: set[Path] = set()
    unread = list(binaries)
    while unread:
        found = {by_name[name] for name in _linked_names(unread.pop()) if name in by_name}
        unread += found - needed
        needed |= found
    return needed


def _linked_names(binary: Path) -> list[str]:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    with binary.open("rb") as stream:
        section = ELFFile(stream).get_section_by_name(".dynamic")
        if not isinstance(section, DynamicSection):
            return []
        # pyelftools adds the attribute to tags of this type as it reads them.
        return [tag.needed for tag in section.iter_tags("DT_NEEDED")]  # type: ignore[attr-defined]

"""The symbols that a shared library defines, and those that it cannot be loaded without."""

from typing import BinaryIO, NamedTuple


class Symbols(NamedTuple):
    defined: frozenset[str]
    required: frozenset[str]
    """Neither weak, nor tied to a version, which names the library that has them."""


def read_symbols(stream: BinaryIO) -> Symbols | None:
    """None where the file is damaged, or was stripped of its section headers."""
    from elftools.elf.elffile import ELFFile  # Slow to import.
    from elftools.elf.gnuversions import GNUVerSymSection
    from elftools.elf.sections import SymbolTableSection

    defined, required = set(), set()
    try:
        file = ELFFile(stream)
        table = file.get_section_by_name(".dynsym")
        versions = file.get_section_by_name(".gnu.version")
        if not isinstance(table, SymbolTableSection):
            return None
        for index, symbol in enumerate(table.iter_symbols()):
            if symbol["st_shndx"] != "SHN_UNDEF":
                defined.add(symbol.name)
            elif symbol["st_info"]["bind"] == "STB_GLOBAL":
                is_versioned = isinstance(versions, GNUVerSymSection) and isinstance(
                    versions.get_symbol(index)["ndx"], int
                )
                if not is_versioned:
                    required.add(symbol.name)
    except Exception:  # On a damaged file pyelftools raises errors of every kind.
        return None
    return Symbols(frozenset(defined), frozenset(required))

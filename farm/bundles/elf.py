"""What an ELF file tells the loader: what it needs, and which symbols it has."""

from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from farm.bundles.cache import read_notes, write_notes
from farm.bundles.content import unreadable

_CPUS = {("EM_X86_64", 64): "x86_64", ("EM_AARCH64", 64): "aarch64", ("EM_ARM", 32): "armv7"}


class Elf(NamedTuple):
    cpu: str
    """Empty for a script, or a damaged file."""
    interpreter: str
    needed: list[str]
    versions: dict[str, list[str]]
    """The symbol versions that it needs from each library, such as GLIBC_2.29."""
    rpath: list[str]
    runpath: list[str]
    """If it has one, no DT_RPATH counts for what it needs, and LD_LIBRARY_PATH comes first."""


def read_elf(source: Path, digest: str) -> Elf:
    """Each content is read once, and then known from the cache."""
    key = f"elf/{digest}"
    notes: dict[str, Any] = read_notes(key)
    if notes.keys() == set(Elf._fields):
        return Elf(**notes)
    try:
        stream = source.open("rb")
    except OSError as error:
        raise unreadable(source, error) from error
    with stream:
        try:
            elf = parse_elf(stream)
        except Exception:  # On a damaged file pyelftools raises errors of every kind.
            elf = Elf("", "", [], {}, [], [])
    write_notes(key, elf._asdict())
    return elf


def exports(library: Path, name: str) -> bool:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with library.open("rb") as stream:
        try:
            table = ELFFile(stream).get_section_by_name(".dynsym")
            if not isinstance(table, SymbolTableSection):
                return False
            symbols = table.get_symbol_by_name(name) or []
        except ELFError:
            return False
    return any(symbol["st_shndx"] != "SHN_UNDEF" for symbol in symbols)


def parse_elf(stream: BinaryIO) -> Elf:
    # Slow to import.
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection
    from elftools.elf.segments import InterpSegment

    file = ELFFile(stream)
    segments = list(file.iter_segments())
    tags = [
        vars(tag)
        for each in segments
        if isinstance(each, DynamicSegment)
        for tag in each.iter_tags()
    ]

    def folders(kind: str) -> list[str]:
        return [folder for tag in tags if kind in tag for folder in tag[kind].split(":")]

    machine = (file["e_machine"], file.elfclass)
    return Elf(
        cpu=_CPUS.get(machine, f"{file.elfclass}-bit {file.get_machine_arch()}"),
        interpreter="".join(s.get_interp_name() for s in segments if isinstance(s, InterpSegment)),
        needed=[tag["needed"] for tag in tags if "needed" in tag],
        versions={
            str(library.name): [each.name for each in wanted if not each["vna_flags"]]  # Not weak.
            for section in file.iter_sections("SHT_GNU_verneed")
            if isinstance(section, GNUVerNeedSection)
            for library, wanted in section.iter_versions()
        },
        rpath=[] if folders("runpath") else folders("rpath"),
        runpath=folders("runpath"),
    )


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

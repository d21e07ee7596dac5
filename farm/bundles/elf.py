"""What an ELF file tells the loader. Each content is read once, and then known from the cache."""

from pathlib import Path
from typing import NamedTuple

from farm.bundles.content import unreadable
from farm.bundles.notes import read_notes, write_notes


class Dynamic(NamedTuple):
    needed: list[str]
    rpath: list[str]
    has_runpath: bool
    """If so, no DT_RPATH counts for what it needs, and LD_LIBRARY_PATH comes first."""


def read_dynamic(source: Path, digest: str) -> Dynamic:
    """Empty for a script, a static program or a damaged file."""
    key = f"elf/{digest}"
    match read_notes(key):
        case {"needed": list(needed), "rpath": list(rpath), "has_runpath": bool(has_runpath)}:
            return Dynamic(needed, rpath, has_runpath)
    dynamic = _parse(source)
    write_notes(key, dynamic._asdict())
    return dynamic


def _parse(source: Path) -> Dynamic:
    # Slow to import.
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    try:
        stream = source.open("rb")
    except OSError as error:
        raise unreadable(source, error) from error
    with stream:
        try:
            tags = [
                vars(tag)
                for segment in ELFFile(stream).iter_segments("PT_DYNAMIC")
                if isinstance(segment, DynamicSegment)
                for tag in segment.iter_tags()
            ]
        except Exception:  # On a damaged file pyelftools raises errors of every kind.
            tags = []
    has_runpath = any("runpath" in tag for tag in tags)
    rpath = [folder for tag in tags if "rpath" in tag for folder in tag["rpath"].split(":")]
    needed = [tag["needed"] for tag in tags if "needed" in tag]
    return Dynamic(needed, [] if has_runpath else rpath, has_runpath)

"""What farm itself reads in a core, so that it can give gdb the right files."""

import mmap
import os
import posixpath
import struct
from pathlib import Path
from typing import Any, Self

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import NoteSegment
from msgspec import Struct

from farm.targets.cores.errors import NoStack

_AT_PHDR, _AT_ENTRY = 3, 9
_PAGE = 4096
# How the records in an aarch64 signal frame start. The second follows the first closely.
_FPSIMD_SIZE = 528
_FPSIMD_RECORD = struct.pack("<II", 0x46508001, _FPSIMD_SIZE)
_SVE_RECORD = struct.pack("<I", 0x53564501)


class CoreFile(Struct, frozen=True):
    path: Path
    is_whole: bool
    auxiliary: dict[int, int] = {}
    """What the kernel told the process at its start."""
    mappings: list[tuple[range, str]] = []
    """Each range of addresses that held a file, lowest first. qemu-user records none."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            try:
                elf = ELFFile(file)
                segments = list(elf.iter_segments())
                ends = (s["p_offset"] + s["p_filesz"] for s in segments if s["p_filesz"])
                if max(ends, default=0) > path.stat().st_size:
                    return cls(path, is_whole=False)
                holders = (each for each in segments if isinstance(each, NoteSegment))
                notes = {note["n_type"]: note for each in holders for note in each.iter_notes()}
            except ELFError as error:
                raise NoStack(f"the core cannot be read: {error}") from error
        vector = notes["NT_AUXV"]["n_descdata"] if "NT_AUXV" in notes else b""
        auxiliary = dict(struct.iter_unpack("<QQ" if elf.elfclass == 64 else "<II", vector))
        return cls(path, True, auxiliary, _mappings(notes.get("NT_FILE")))

    @property
    def started(self) -> str | None:
        """The program that the kernel started, which may have been behind a script."""
        entry = self.auxiliary.get(_AT_ENTRY, 0)
        return next((name for addresses, name in self.mappings if entry in addresses), None)

    def displacement_of(self, program: Path) -> int | None:
        """How far from its own addresses a program was loaded. None if it was not."""
        starts = (
            at.start for at, name in self.mappings if posixpath.basename(name) == program.name
        )
        if (start := next(starts, None)) is None:
            return None
        with program.open("rb") as file:
            return start if ELFFile(file)["e_type"] == "ET_DYN" else 0

    def restore_headers(self, program: Path) -> None:
        """qemu-user leaves out the program's first page, by which gdb tells where it was loaded."""
        address = self.auxiliary.get(_AT_PHDR, 0)
        with self.path.open("r+b") as file, program.open("rb") as original:
            elf = ELFFile(file)
            for number, segment in enumerate(list(elf.iter_segments())):
                header = segment.header
                if not header["p_filesz"] and 0 <= address - header["p_vaddr"] < _PAGE:
                    header["p_offset"] = file.seek(0, os.SEEK_END)
                    header["p_filesz"] = file.write(original.read(_PAGE))
                    file.seek(elf["e_phoff"] + number * elf["e_phentsize"])
                    file.write(elf.structs.Elf_Phdr.build(header))

    def hide_sve_records(self) -> None:
        """gdb 13 loops for ever on a signal frame that has SVE registers where the core has none.

        qemu-user writes such cores. gdb steps over a record of a kind that it does not know.
        """
        if self.mappings:
            return
        with self.path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
            end = 0
            while (start := data.find(_FPSIMD_RECORD, end)) >= 0:
                end = start + _FPSIMD_SIZE
                if (record := data.find(_SVE_RECORD, end, end + 128)) >= 0:
                    data[record : record + 4] = b"none"


def _mappings(note: Any) -> list[tuple[range, str]]:
    if not note:
        return []
    pairs = zip(note["n_desc"]["Elf_Nt_File_Entry"], note["n_desc"]["filename"], strict=True)
    return [(range(each["vm_start"], each["vm_end"]), os.fsdecode(name)) for each, name in pairs]

"""Reading the stack in a core, with gdb-multiarch on the host."""

import os
import posixpath
import shutil
import struct
from collections.abc import Callable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import NoteSegment
from msgspec import Struct, json
from msgspec.structs import replace

from farm.core.stacks import Frame
from farm.targets.cores.dumping import LARGEST_CORE
from farm.targets.cores.errors import NoStack
from farm.tools import ToolFailed, run_tool

GDB = "gdb-multiarch"

_SCRIPT = Path(__file__).with_name("describe.gdb")
_DEADLINE = 120
_AT_ENTRY = 9
# A bundle's files are data. They may neither run a script here, nor make gdb use the network.
_SETTINGS = ("auto-load off", "debuginfod enabled off", "sysroot root")


class _Answer(Struct, frozen=True):
    frames: list[Frame]
    missing: list[str]
    """Libraries, as the process named them."""


def require_gdb() -> None:
    if not shutil.which(GDB):
        raise NoStack(f"this computer has no {GDB}. Install the package of that name")


def read_stack(
    core: Path, limit: int, program: str, folder: str, copy_of: Callable[[str], Path | None]
) -> list[Frame]:
    """It works in the core's folder. `program` and its current `folder` are paths on the device."""
    root = core.with_name("root")
    links: dict[str, Path] = {}

    def bring(path: str) -> Path | None:
        path = posixpath.normpath(posixpath.join(folder, path))
        if path not in links and (copy := copy_of(path)):
            links[path] = link = root / path.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(copy)
        return links.get(path)

    started = _program_of(core, limit) or program
    if not (executable := bring(started)):
        raise NoStack(f"{started} cannot be read on the device")
    answer = _ask(core, executable, [])
    if libraries := [link for name in answer.missing if (link := bring(name))]:
        answer = _ask(core, executable, libraries)
    if not any(frame.function or frame.library for frame in answer.frames):
        raise NoStack(f"{GDB} found no frame that it could name")
    # gdb follows links, to the names that files have in the cache.
    names = {os.path.realpath(link): link.name for link in links.values()}
    return [
        replace(frame, library=names.get(frame.library, posixpath.basename(frame.library)))
        if frame.library
        else frame
        for frame in answer.frames
    ]


def _program_of(core: Path, limit: int) -> str | None:
    """What the kernel had started, which may be behind a script. qemu-user does not say."""
    too_large = NoStack(
        f"there was no room for the whole core, which farm limited to {limit >> 20} MB. "
        f"The limit is half of the free space, and at most {LARGEST_CORE >> 20} MB"
    )
    with core.open("rb") as file:
        try:
            elf = ELFFile(file)
            segments = list(elf.iter_segments())
            ends = (each["p_offset"] + each["p_filesz"] for each in segments if each["p_filesz"])
            if max(ends, default=0) > core.stat().st_size:
                raise too_large
            notes = {
                note["n_type"]: note
                for segment in segments
                if isinstance(segment, NoteSegment)
                for note in segment.iter_notes()
            }
        except ELFError as error:
            raise NoStack(f"the core cannot be read: {error}") from error
    if not {"NT_FILE", "NT_AUXV"} <= notes.keys():
        return None
    pairs = struct.iter_unpack("<QQ" if elf.elfclass == 64 else "<II", notes["NT_AUXV"].n_descdata)
    entry, files = dict(pairs).get(_AT_ENTRY, 0), notes["NT_FILE"].n_desc
    for mapping, name in zip(files.Elf_Nt_File_Entry, files.filename, strict=True):
        if mapping.vm_start <= entry < mapping.vm_end:
            return os.fsdecode(name)
    return None


def _ask(core: Path, executable: Path, libraries: list[Path]) -> _Answer:
    here = core.parent
    # For a library that was loaded by a relative path, or by one with `..` in it.
    searched = ":".join(dict.fromkeys(str(each.parent.relative_to(here)) for each in libraries))
    settings = [f"-iex=set {each}" for each in (*_SETTINGS, f"solib-search-path {searched}")]
    try:
        run_tool(
            [GDB, "-nx", "-batch", *settings, "-x", _SCRIPT, f"--se={executable}", "-c", core.name],
            purpose="read the core",
            cause="no-stack",
            timeout=_DEADLINE,
            cwd=here,
            env={**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C.UTF-8"},
        )
    except ToolFailed as failure:
        first, *printed = str(failure).splitlines()
        raise NoStack(". ".join([f"farm {first}", *printed[-2:]])) from failure
    return json.decode((here / "answer.json").read_bytes(), type=_Answer)

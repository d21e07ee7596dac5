"""Reading the stack in a core, with gdb-multiarch on the host."""

import os
import posixpath
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from farm.core.stacks import Frame
from farm.targets.cores.core_file import CoreFile
from farm.targets.cores.errors import NoStack
from farm.tools import ToolFailed, run_tool

GDB = "gdb-multiarch"

_SCRIPT = Path(__file__).with_name("describe.gdb")
_DEADLINE = 120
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
    core: CoreFile, program: str, folder: str, copy_of: Callable[[str], Path | None]
) -> list[Frame]:
    """It works in the core's folder. `program` and its current `folder` are paths on the device."""
    root = core.path.with_name("root")
    links: dict[str, Path] = {}

    def bring(path: str) -> Path | None:
        path = posixpath.normpath(posixpath.join(folder, path))
        if path not in links and (copy := copy_of(path)):
            links[path] = link = root / path.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(copy)
        return links.get(path)

    started = core.started or program
    if not (executable := bring(started)):
        raise NoStack(f"{started} cannot be read on the device")
    core.restore_headers(executable)
    core.hide_sve_records()
    commands = []
    # With the loader as the launcher, the program is neither what was started nor a library.
    loaded = bring(program) if executable.name.startswith("ld") else None
    if loaded and (offset := core.displacement_of(loaded)) is not None:
        core.path.with_name("program").symlink_to(loaded)
        commands.append(f"add-symbol-file program -o {offset}")
    answer = _ask(core.path, executable, [], commands)
    if libraries := [link for name in answer.missing if (link := bring(name))]:
        answer = _ask(core.path, executable, libraries, commands)
    if not any(frame.function or frame.library for frame in answer.frames):
        raise NoStack(f"{GDB} found no frame that it could name")
    # gdb follows links, to the names that files have in the cache.
    names = {os.path.realpath(link): link.name for link in links.values()}
    names |= {str(core.path.with_name("program")): posixpath.basename(program)}
    return [
        replace(frame, library=names.get(frame.library, posixpath.basename(frame.library)))
        if frame.library
        else frame
        for frame in answer.frames
    ]


def _ask(core: Path, executable: Path, libraries: list[Path], commands: list[str]) -> _Answer:
    here = core.parent
    # For a library that was loaded by a relative path, or by one with `..` in it.
    searched = ":".join(dict.fromkeys(str(each.parent.relative_to(here)) for each in libraries))
    settings = [f"-iex=set {each}" for each in (*_SETTINGS, f"solib-search-path {searched}")]
    files = [f"--se={executable}", f"--core={core.name}"]
    try:
        run_tool(
            [
                GDB,
                "-nx",
                "-batch",
                *settings,
                *files,
                *(f"-ex={c}" for c in commands),
                "-x",
                _SCRIPT,
            ],
            purpose="read the core",
            cause="no-stack",
            timeout=_DEADLINE,
            cwd=here,
            env={**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C.UTF-8"},
        )
    except ToolFailed as failure:
        first, *printed = str(failure).splitlines()
        raise NoStack(". ".join([f"farm {first}", *printed[-2:]])) from failure
    try:
        return json.decode((here / "answer.json").read_bytes(), type=_Answer)
    except DecodeError as error:
        raise NoStack(f"the answer of {GDB} cannot be read: {error}") from error

"""The stack of a crash on Android, from the dump that debuggerd writes to logcat."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from farm.core.stacks import SIGNAL_HANDLER, Frame
from farm.targets.shell import Shell
from farm.targets.watching import watch
from farm.tools import ToolFailed, run_tool

_LOGCAT = "logcat -d -v threadtime -b crash -s DEBUG 2>/dev/null | tail -n 4000"
_LIMIT = 10.0
_LOOKS = 8
_PAUSE = 0.4

_LOG_LINE = re.compile(r"(?m)^(\S+ \S+) +(\d+) +\d+ [A-Z] DEBUG *: ?(.*?)\r?$")
_PROCESS = re.compile(r"pid: (\d+), (?:ppid: \d+, )?tid: \d+, name: .* >>> (.*) <<<")
_FRAME = re.compile(
    r" *#(?P<number>\d+) pc (?P<address>[0-9a-f]+) +(?P<path>.+?)(?: \(deleted\))?"
    r"(?P<offset> \(offset 0x[0-9a-f]+\))?(?: \((?!BuildId: )(?P<function>.+?)(?:\+\d+)?\))?"
    r"(?: \(BuildId: \w+\))? *"
)
_SIGNAL_RETURNS = ("__kernel_rt_sigreturn", "__restore_rt", "__restore")
_PLACE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")


class DumpedFrame(Struct, frozen=True):
    path: str
    address: int | None
    """Within the file. None where the dump counts it from somewhere else."""
    function: str | None


class CrashDump(Struct):
    time: str
    pid: int
    program: str
    frames: list[DumpedFrame] = []


def has_logcat(shell: Shell) -> bool:
    return shell.run("command -v logcat").status == 0


def read_dumps(shell: Shell) -> list[CrashDump]:
    """Every dump that logcat holds, whichever app's it is."""
    output = bytearray()
    watch(shell.start(_LOGCAT), output.extend, lambda: _LIMIT)
    return dumps_in(output.decode(errors="replace"))


def await_dump(shell: Shell, pid: int, earlier: Collection[CrashDump]) -> CrashDump | None:
    """Ids are used again, so a dump that was there before the process started is not its own.

    The dump may still be on its way when the process has ended. It is whole once it stops growing.
    """
    old = {(each.time, each.pid) for each in earlier}
    seen = None
    for _ in range(_LOOKS):
        new = (d for d in read_dumps(shell) if d.pid == pid and (d.time, d.pid) not in old)
        before, seen = seen, next(new, None)
        if seen and seen.frames and seen == before:
            break
        time.sleep(_PAUSE)
    return seen if seen and seen.frames else None


def dumps_in(log: str) -> list[CrashDump]:
    """The lines of two dumps may be mixed, but each has a writer of its own."""
    by_writer: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for when, writer, text in _LOG_LINE.findall(log):
        by_writer[writer].append((when, text))
    return [dump for lines in by_writer.values() for dump in _dumps_of_one_writer(lines)]


def frames_of(dump: CrashDump, on_host: Callable[[str], Path | None]) -> list[Frame]:
    """`on_host` gives the bundle's copy of a file on the device, which may have lines."""
    frames = []
    known: dict[DumpedFrame, list[Frame]] = {}  # A recursion asks for the same ones many times.
    for each in dump.frames:
        if each not in known:
            known[each] = _frames_at(each, on_host(each.path))
        frames += known[each]
    return _demangled(frames)


def _dumps_of_one_writer(lines: Sequence[tuple[str, str]]) -> Iterator[CrashDump]:
    """Only a dump's first stack is the crash. Later ones show where memory was freed."""
    dump = None
    for when, text in lines:
        if process := _PROCESS.match(text):
            if dump:
                yield dump
            dump = CrashDump(when, int(process[1]), process[2])
        elif dump and (frame := _FRAME.fullmatch(text)):
            if int(frame["number"]) == len(dump.frames):
                address = None if frame["offset"] else int(frame["address"], 16)
                dump.frames.append(DumpedFrame(frame["path"], address, frame["function"]))
            else:
                yield dump
                dump = None
    if dump:
        yield dump


def _frames_at(dumped: DumpedFrame, local: Path | None) -> list[Frame]:
    """Several where functions are inlined."""
    if dumped.function in _SIGNAL_RETURNS:
        return [Frame(SIGNAL_HANDLER)]
    is_file = dumped.path.startswith("/") or dumped.path == "[vdso]"
    plain = Frame(dumped.function, library=PurePosixPath(dumped.path).name if is_file else None)
    if local is None or dumped.address is None:
        return [plain]
    lines = _binutils("addr2line", "-f", "-i", "-e", local, hex(dumped.address))
    # Without lines it answers with the nearest exported name, which is often another function's.
    return [
        Frame(plain.function if name == "??" else name, place[1], int(place[2]), plain.library)
        for name, where in zip(lines[::2], lines[1::2], strict=False)
        if (place := _PLACE.fullmatch(where))
    ] or [plain]


def _demangled(frames: Sequence[Frame]) -> list[Frame]:
    mangled = list({f.function for f in frames if f.function and f.function.startswith("_Z")})
    names = dict(zip(mangled, _binutils("c++filt", *mangled) if mangled else [], strict=False))
    return [replace(f, function=names.get(f.function or "", f.function)) for f in frames]


def _binutils(*command: str | Path) -> list[str]:
    """Nothing where the tool is missing or fails, since the dump is of use as it is."""
    try:
        output = run_tool(command, purpose="read a crash dump", cause="no-stack", timeout=60)
    except ToolFailed:
        return []
    return [line for line in output.splitlines() if not line.startswith(f"{command[0]}: ")]

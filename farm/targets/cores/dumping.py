"""Having one process on a device leave a core, which is removed whatever happens."""

import posixpath
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from shlex import quote
from typing import Literal

from msgspec import Struct

from farm.core.errors import DeviceFault
from farm.core.output import Ending
from farm.targets.cores.errors import NoStack
from farm.targets.jobs import PATIENCE, Job
from farm.targets.launch import CORE_BLOCK
from farm.targets.session import LEASE_MARK
from farm.targets.shell import SLOW_DISK, Shell
from farm.targets.workdir import Storage

LARGEST_CORE = 1 << 30

_SMALLEST_LIMIT = 1 << 20
_SPECIFIER = re.compile(r"(%.?)")
_OF_QEMU = "qemu_*_*.core"
_Signal = Literal["QUIT", "ABRT"]
# Both leave a core. doctest has no handler for the first. The second is for a process that ignores
# the first. Neither cuts short a core that is being written.
_SIGNALS: dict[_Signal, float] = {"QUIT": 2, "ABRT": 60}

# It outlives farm's shell, and so a lost link, a killed farm and the sweep at the end of a lease.
_CLEANER = """
trap '' HUP INT TERM
while [ -L /proc/$1/fd/0 ] && [ -e "$2" ]; do sleep 1; done
[ ! -e "$2" ] || { sleep 1; eval "$3"; }
"""


class CoreTrap(Struct, frozen=True):
    """Finds the cores of one process, and no file that was there before it."""

    shell: Shell
    folder: str
    """The process's current folder."""
    notes: str
    """A file with the names that were taken already. Beside it, one with the process's id."""
    pattern: str
    limit: int
    """The bytes that the core may have."""

    def run(
        self,
        script: str,
        consume: Callable[[bytes], object],
        limit: Callable[[], float],
        step: Callable[[], int],
    ) -> Ending:
        return run_to_dump(self.shell, script, f"{self.notes}.pid", consume, limit, step)

    def core(self) -> str:
        """Its path on the device."""
        found = self.shell.run(self._for_each_new('echo "$core"; break')).text
        if found:
            return posixpath.join(self.folder, found)
        if _is_pipe(self.pattern):
            raise _piped(self.pattern)
        raise NoStack(
            f"no core appeared at the device's core_pattern, {self.pattern!r}. "
            "Its folder must exist, and farm's user must be able to write there"
        )

    @property
    def removal(self) -> str:
        """A script."""
        notes = quote(self.notes)
        return self._for_each_new('rm -f "$core"') + f"\nrm -f {notes} {notes}.pid"

    @property
    def globs(self) -> str:
        """For a shell in `folder`. The guest's core, which qemu-user writes, comes first."""
        if _is_pipe(self.pattern):
            return _OF_QEMU
        # Other programs write to a folder that is not farm's. In farm's own, a launcher may fork.
        is_shared = posixpath.normpath(self.pattern).startswith(("/", "../"))
        meanings = {"%%": "%", "%": "", "%p": '"$pid"' if is_shared else "[0-9]*"}
        glob = "".join(
            meanings.get(part, "*") if part.startswith("%") else quote(part)
            for part in _SPECIFIER.split(self.pattern)
            if part
        )
        return f"{_OF_QEMU} {glob}"

    def _for_each_new(self, command: str) -> str:
        notes = quote(self.notes)
        return (
            f"cd {quote(self.folder)} || cd /\n"
            f"read -r pid <{notes}.pid && old=$(cat {notes}) && for core in {self.globs}; do\n"
            '[ -f "$core" ] && [ -O "$core" ] || continue\n'
            f'case $old in *"<$core>"*) [ "$core" -nt {notes} ] || continue ;; esac\n'
            f"{command}\ndone"
        )


@contextmanager
def core_trap(shell: Shell, tmp: str, folder: str, *, has_launcher: bool) -> Iterator[CoreTrap]:
    """For a process that will run in `folder`. Raises NoStack where it could leave no core.

    `tmp` must outlast the lease, as the scratch folder does not.
    """
    pattern, hard_limit = _settings(shell)
    if _is_pipe(pattern) and not has_launcher:  # qemu-user writes one of its own.
        raise _piped(pattern)
    place = "" if _is_pipe(pattern) else posixpath.dirname(pattern)
    limit = _limit(shell, posixpath.join(folder, place), hard_limit)
    trap = CoreTrap(shell, folder, f"{tmp}/cores-{secrets.token_hex(8)}", pattern, limit)
    try:
        _set(trap)
        yield trap
    finally:
        with suppress(DeviceFault):  # Then it is left to the cleaner.
            shell.run(trap.removal, SLOW_DISK)


def run_to_dump(
    shell: Shell,
    script: str,
    pid_file: str,
    consume: Callable[[bytes], object],
    limit: Callable[[], float],
    step: Callable[[], int],
    signals: Sequence[_Signal] = ("QUIT", "ABRT"),
) -> Ending:
    """A step that outlasts `limit()` seconds is ended by the `signals`, and gives a `timeout`."""
    noting = f'read -r pid rest </proc/self/stat; echo "$pid" >{quote(pid_file)}'
    job = shell.start(f"{noting}\n{script}")
    timeout = None
    if not _follow(job, consume, limit, step):
        timeout = limit()
        _end_with_core(job, consume, signals)
    job.stop()
    for data in job.read_to_end(PATIENCE):
        consume(data)
    assert job.status is not None
    ending = Ending(job.status)
    # A crash's own core may have taken that long to write.
    was_ended = ending.signal in ("SIGKILL", *(f"SIG{name}" for name in signals))
    return Ending(job.status, timeout=timeout if was_ended else None)


def _settings(shell: Shell) -> tuple[str, int]:
    """The pattern as the kernel applies it, and the most bytes that the login may allow."""
    answer = shell.run(
        "cd /proc/sys/kernel; read -r uses_pid <core_uses_pid; read -r pattern <core_pattern\n"
        'printf "%s\\n" "$(ulimit -H -c)" "$uses_pid" "=$pattern"'
    )
    blocks, uses_pid, pattern = answer.output.decode(errors="replace").split("\n")[:3]
    pattern = pattern.removeprefix("=")
    if uses_pid == "1" and "%p" not in pattern and not _is_pipe(pattern):
        pattern += ".%p"
    if blocks == "0":
        raise NoStack("the device's login has a hard limit of 0 for cores. See `ulimit -H -c`")
    return pattern or "core", int(blocks) * CORE_BLOCK if blocks.isdigit() else LARGEST_CORE


def _limit(shell: Shell, folder: str, hard_limit: int) -> int:
    room = Storage.under(shell, folder).room
    if room is None:
        return min(LARGEST_CORE, hard_limit)
    if room // 2 < _SMALLEST_LIMIT:
        raise NoStack(f"there is no room for a core in {posixpath.normpath(folder)}")
    return min(LARGEST_CORE, hard_limit, room // 2)


def _set(trap: CoreTrap) -> None:
    notes, folder = quote(trap.notes), quote(trap.folder)
    if "%" not in trap.pattern and not _is_pipe(trap.pattern):
        path = posixpath.join(trap.folder, trap.pattern)
        if trap.shell.run(f"[ -e {quote(path)} ]").status == 0:
            raise NoStack(f"a core would take the place of {path}, which farm did not make")
    cleaner = f"sh -c {quote(_CLEANER)} cleaner $$ {notes} {quote(trap.removal)}"
    done = trap.shell.run(
        f"cd {folder} && for core in {trap.globs}; do\n"
        f'[ ! -e "$core" ] || echo "<$core>"; done >{notes} || exit\n'
        f"( cd /; unset {LEASE_MARK}; exec setsid {cleaner} ) </dev/null >/dev/null 2>&1 3>&- &"
    )
    if done.status:
        raise NoStack(f"there is no room for a core: {done.text}")


def _is_pipe(pattern: str) -> bool:
    """To a program, or to a socket."""
    return pattern.startswith(("|", "@"))


def _piped(pattern: str) -> NoStack:
    return NoStack(
        f"the device pipes its cores elsewhere, to {pattern[1:].strip().partition(' ')[0]}. "
        "As root there, run: sysctl kernel.core_pattern=core"
    )


def _follow(
    job: Job,
    consume: Callable[[bytes], object],
    limit: Callable[[], float],
    step: Callable[[], int] = lambda: 0,
) -> bool:
    """Whether it ended before a step's time was up. No verdict rests on this clock."""
    current, started = step(), time.monotonic()
    while (left := started + limit() - time.monotonic()) > 0:
        data = job.poll(left)
        if data == b"":
            return True
        if data:
            consume(data)
        if step() != current:
            current, started = step(), time.monotonic()
    return False


def _end_with_core(
    job: Job, consume: Callable[[bytes], object], signals: Sequence[_Signal]
) -> None:
    for name in signals:
        job.signal(name)
        if _follow(job, consume, partial(float, _SIGNALS[name])):
            return

"""Timing whole processes."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from subprocess import PIPE
from typing import NamedTuple

FARM = [Path(sys.executable).with_name("farm")]

# A process's peak memory starts from its parent's, so each gets a small parent of its own.
_STOPWATCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
start = time.perf_counter()
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
print(pid, flush=True)
_, ending, usage = os.wait4(pid, 0)
seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(ending), seconds, cpu, usage.ru_maxrss / 1024)
"""


class Took(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s"


class Watch:
    """A command that is under way."""

    def __init__(self, command: Sequence[str | Path], folder: Path) -> None:
        self._command = command
        # An installed farm has its bytecode.
        env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        self._stopwatch = subprocess.Popen(
            [sys.executable, "-Sc", _STOPWATCH, *command],
            cwd=folder,
            env=env,
            stdout=PIPE,
            bufsize=0,
        )
        self.pid = int(self._stopwatch.stdout.readline())

    def took(self, status: int = 0) -> Took:
        ending, *figures = self._stopwatch.communicate()[0].split()
        if int(ending) != status:
            sys.exit(f"{' '.join(map(str, self._command))} exited with {int(ending)}")
        return Took(*map(float, figures))


def timed(
    command: Sequence[str | Path],
    folder: Path,
    status: int = 0,
    before: Callable[[], object] = lambda: None,
) -> Callable[[], Took]:
    def once() -> Took:
        before()
        return Watch(command, folder).took(status)

    return once


def in_turn(repeats: int, *rivals: Callable[[], Took]) -> list[Took]:
    """The median of each. They alternate, so that a busy spell falls on all."""
    rounds = [[rival() for rival in rivals] for _ in range(repeats)]
    return [Took(*map(median, zip(*its, strict=True))) for its in zip(*rounds, strict=True)]


def against(work: str, ours: Took, peer: str, theirs: Took) -> str:
    ratio = ours.seconds / theirs.seconds
    return f"{work}: farm {ours} in {ours.megabytes:.0f} MB, {peer} {theirs}, {ratio:.3f} x"


def cpu_seconds(pid: int) -> float:
    """So far, of a process that runs."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

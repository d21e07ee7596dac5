"""Timing whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

FARM = [Path(sys.executable).with_name("farm")]


class Took(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s"


def timed(
    command: Sequence[str | Path],
    folder: Path,
    status: int = 0,
    before: Callable[[], object] = lambda: None,
) -> Callable[[], Took]:
    # An installed farm has its bytecode.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def once() -> Took:
        before()
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, **quiet)
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}")
        return Took(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    return once


def in_turn(repeats: int, *rivals: Callable[[], Took]) -> list[Took]:
    """The median of each. They alternate, so that a busy spell falls on all."""
    rounds = [[rival() for rival in rivals] for _ in range(repeats)]
    return [Took(*map(median, zip(*its, strict=True))) for its in zip(*rounds, strict=True)]


def against(work: str, ours: Took, peer: str, theirs: Took) -> str:
    ratio = ours.seconds / theirs.seconds
    return f"{work}: farm {ours} in {ours.megabytes:.0f} MB, {peer} {theirs}, {ratio:.3f} x"

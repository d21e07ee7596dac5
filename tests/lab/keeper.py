"""Runs a command, and kills it with all its descendants once standard input closes.

The kernel closes that pipe however the test process ends, so not even SIGKILL leaves a server
behind. This file runs as a script, with the standard library alone.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def descendants(ancestor: int) -> list[int]:
    children = defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may have ended since the listing.
            _state, parent, *_ = (process / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(parent)].append(int(process.name))
    family = list(children[ancestor])
    for member in family:
        family.extend(children[member])
    return family


def send(number: signal.Signals, pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _keep(command: list[str]) -> None:
    # Orphans become this process's children, so `setsid` and `nohup` hide nothing from it.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel now reaps them, as init would.
    with suppress(BrokenPipeError):
        print(server.pid, flush=True)
    sys.stdin.read()
    with suppress(ChildProcessError):
        while True:
            send(signal.SIGKILL, descendants(os.getpid()))
            os.waitpid(-1, os.WNOHANG)
            time.sleep(0.005)


if __name__ == "__main__":
    _keep(sys.argv[1:])

"""A file beside the store for each run under way.

Its lock says that the run's controller lives. Its size is room held in reserve, so that the results
in hand can still be stored when the disk fills up.
"""

import fcntl
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from farm.core.errors import UsageError

_RESERVE = 32 << 20
"""Twice the output of a whole group of results."""
_PIECE = 256 << 10
_TRIES, _PAUSE = 10, 0.02
"""`is_claimed` holds the lock for an instant, which must not pass for a run."""


class Claim:
    """Make it under the store's write lock, which keeps `live_runs` from sweeping it meanwhile."""

    def __init__(self, store: Path, run_id: str) -> None:
        self._path = _path(store, run_id)
        self._file = self._path.open("ab")
        for _ in range(_TRIES):
            if _try_lock(self._file):
                break
            time.sleep(_PAUSE)
        else:
            self._file.close()
            raise UsageError(f"Run {run_id} is still going. Wait for it to end, or stop it.")
        self._reserving = threading.Thread(target=self._reserve)  # A run need not wait for it.
        self._reserving.start()

    def _reserve(self) -> None:
        piece = os.urandom(_PIECE)  # Zeros take no room where the file system compresses.
        with suppress(OSError):
            room = min(_RESERVE, shutil.disk_usage(self._path.parent).free // 4)
            for size in range(os.fstat(self._file.fileno()).st_size, room, _PIECE):
                os.write(self._file.fileno(), piece[: room - size])

    def give_back_room(self) -> bool:
        """False if there is none left."""
        self._reserving.join()
        if self._file.closed or not os.fstat(self._file.fileno()).st_size:
            return False
        self._file.truncate(0)
        return True

    def close(self) -> None:
        self._reserving.join()
        if not self._file.closed:
            with self._file, suppress(OSError):
                if os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())):
                    self._path.unlink()


def live_runs(store: Path) -> set[str]:
    """It also removes the claims that killed controllers have left."""
    live = set()
    for path in store.parent.glob(f"{store.name}-*.claim"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if _try_lock(file):
                path.unlink()
            else:
                live.add(path.stem.removeprefix(f"{store.name}-"))
    return live


def is_claimed(store: Path, run_id: str) -> bool:
    """Whether the run's controller lives. It changes nothing, so it needs no write lock."""
    path = _path(store, run_id)
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    with suppress(FileNotFoundError), path.open("rb") as file:
        return not _try_lock(file, fcntl.LOCK_SH)
    return False


def _path(store: Path, run_id: str) -> Path:
    return Path(f"{store}-{run_id}.claim")


def _try_lock(file: BinaryIO, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

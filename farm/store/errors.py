"""Failures of SQLite and of the file system, put in words that say what to do."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.core.errors import FarmError

ELSEWHERE = "choose another state folder with --state or FARM_STATE"

_DAMAGED = "Move the file aside to start a new store, or restore it from a backup."
_FULL = f"Free some space on that disk, or {ELSEWHERE}."
_DENIED = f"Make it a folder that you can read and write, or {ELSEWHERE}."
_ADVICE = {
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: f"The disk may be full or failing. Free some space, or {ELSEWHERE}.",
    sqlite3.SQLITE_CANTOPEN: _DENIED,
    sqlite3.SQLITE_READONLY: _DENIED,
    sqlite3.SQLITE_PERM: _DENIED,
    sqlite3.SQLITE_BUSY: f"Close the program that keeps it locked, or {ELSEWHERE}.",
}


class StoreError(FarmError):
    """The store cannot be read or written."""


def primary_code(error: sqlite3.Error) -> int:
    """SQLite's code without its extended part, or 0 for an error raised by Python's driver."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


@contextmanager
def explained(file: Path) -> Iterator[None]:
    """Raise StoreError for what the user can mend. Faults in farm itself pass unchanged."""
    try:
        yield
    except OSError as error:
        advice = _FULL if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else _DENIED
        raise StoreError(
            f"Cannot use the state folder {file.parent}: {error.strerror}. {advice}"
        ) from error
    except sqlite3.Error as error:
        if (code := primary_code(error)) not in _ADVICE:
            raise
        raise StoreError(f"Cannot use the store {file}: {error}. {_ADVICE[code]}") from error

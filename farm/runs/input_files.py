"""Reading a file that is to be imported, or standard input, up to a limit."""

import sys
from pathlib import Path

from farm.core.errors import UsageError

STDIN = Path("-")
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


def read_input(file: Path, limit: int, limit_is_for: str) -> bytes:
    try:
        if file == STDIN:
            log = sys.stdin.buffer.read(limit + 1)
        else:
            with file.open("rb") as stream:
                log = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name_of(file)}: {error.strerror}.") from error
    if len(log) > limit:
        raise UsageError(
            f"{name_of(file)} is larger than {limit // 10**6} MB, the limit for {limit_is_for}"
        )
    if log.startswith(_PACKED):
        raise UsageError(f"{name_of(file)} is compressed. Unpack it first.")
    if not log or log.isspace():
        raise UsageError(f"{name_of(file)} is empty.")
    return log


def name_of(file: Path) -> str:
    return "standard input" if file == STDIN else str(file)

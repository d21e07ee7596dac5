"""Writing a user's file whole or not at all."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

# The folder or the file's owner forbids a new file, or the file is mounted on its own.
_IRREPLACEABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EINVAL)


def is_stream(file: Path) -> bool:
    """Whether it is a pipe, a device, or a name for something already open, such as /dev/fd/3."""
    if str(file.absolute()).startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    return file.exists() and not file.is_file()


def write_whole(file: Path, data: bytes) -> None:
    """A file that is there keeps its mode, its owner and the links to it."""
    if is_stream(file):
        with file.open("ab") as stream:
            stream.write(data)
        return
    file = Path(os.path.realpath(file))
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        old = file.stat()
    except FileNotFoundError:
        _replace(file, data, None)
        return
    if old.st_nlink > 1 or not os.access(file, os.W_OK):
        _overwrite(file, data)
        return
    try:
        _replace(file, data, old)
    except OSError as error:
        if error.errno not in _IRREPLACEABLE:
            raise
        _overwrite(file, data)


def version_of(file: Path) -> tuple[int, int] | None:
    """It changes when the file is written. None where nothing could be left over in it."""
    with suppress(OSError):
        if not is_stream(file) and (found := file.stat()).st_size:
            return found.st_ino, found.st_mtime_ns
    return None


def discard(file: Path) -> None:
    """Remove it, or empty it where its folder forbids that. A symlink to it stays."""
    try:
        file.resolve().unlink()
    except OSError:
        os.truncate(file, 0)


def _replace(file: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = file.with_name(f".farm-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            if old:
                os.fchown(stream.fileno(), old.st_uid, old.st_gid)
                os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
            stream.write(data)
        draft.replace(file)
    finally:
        with suppress(OSError):
            draft.unlink()


def _overwrite(file: Path, data: bytes) -> None:
    """The part that needs new room goes first, so a full disk leaves the old text as it was."""
    with os.fdopen(os.open(file, os.O_WRONLY), "wb", buffering=0) as stream:
        size = stream.seek(0, os.SEEK_END)
        try:
            rest = data[size:]
            while rest:
                rest = rest[stream.write(rest) :]
        except BaseException:
            stream.truncate(size)
            raise
        stream.seek(0)
        stream.write(data[:size])
        stream.truncate(len(data))

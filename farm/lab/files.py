"""Files that are named by the SHA-256 of their content, on the server and on each worker."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farm.lab.errors import BadMessage, CannotKeep, TooLarge, WrongContent
from farm.lab.protocol import DIGEST, MAX_FILE_BYTES

KEEP_DAYS = 14


class FileCache:
    """A file is there whole and checked, or not at all. Threads and processes may share it.

    A file's last use is the time of an empty mark beside it. To touch the file itself would make
    a bundle that is linked to it look changed in the middle of a run.
    """

    def __init__(self, folder: Path, max_file_bytes: int = MAX_FILE_BYTES) -> None:
        self.folder = folder
        self.max_file_bytes = max_file_bytes

    def path(self, digest: str) -> Path:
        """Where that file is or would be. Never write to it."""
        if not DIGEST.match(digest):
            raise BadMessage(f"{digest[:80]!r} is not a SHA-256 in lower-case hex.")
        return self.folder / digest

    def missing(self, digests: Iterable[str]) -> list[str]:
        """The others count as used now, so they are not pruned before the asker needs them."""
        absent = []
        for digest in dict.fromkeys(digests):
            if (file := self.path(digest)).is_file():
                _mark_used(file)
            else:
                absent.append(digest)
        return absent

    def check_size(self, size: int) -> None:
        if size > self.max_file_bytes:
            raise TooLarge(f"A file may have at most {self.max_file_bytes:,} bytes.")

    def add(self, digest: str, chunks: Iterable[bytes]) -> Path:
        file = self.path(digest)
        found, size = hashlib.sha256(), 0
        with self._drafting(file) as write:
            for chunk in chunks:
                size += len(chunk)
                self.check_size(size)
                found.update(chunk)
                write(chunk)
            if found.hexdigest() != digest:
                raise WrongContent(
                    f"The content that came as {digest} has the hash {found.hexdigest()}. "
                    "It changed after it was hashed, or was damaged on its way."
                )
        _mark_used(file)
        return file

    def prune(self, keep: Collection[str] = (), days: float = KEEP_DAYS) -> None:
        """Remove what has not been used for so long, and the drafts of killed processes."""
        for file in self.folder.glob("*"):
            if DIGEST.match(file.name) and file.name not in keep:
                if is_older(file, days) and is_older(_mark_of(file), days):
                    file.unlink(missing_ok=True)
                    _mark_of(file).unlink(missing_ok=True)
            elif file.suffix == ".draft" and is_older(file, 1 / 24):
                file.unlink(missing_ok=True)

    @contextmanager
    def _drafting(self, file: Path) -> Iterator[Callable[[bytes], None]]:
        """What was written becomes the file, unless the block raises."""
        draft = file.with_suffix(f".{os.urandom(6).hex()}.draft")
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444)

        def write(chunk: bytes) -> None:
            with self._writing():
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]

        try:
            yield write
            with self._writing():
                os.fsync(descriptor)  # Else a power cut can leave an empty file under this hash.
                draft.replace(file)
        finally:
            os.close(descriptor)
            draft.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CannotKeep(
                f"Cannot keep a file in {self.folder}: {error.strerror}. "
                "Make sure that the folder has room and can be written, then try again."
            ) from error


def _mark_of(file: Path) -> Path:
    return file.with_suffix(".used")


def _mark_used(file: Path) -> None:
    with suppress(OSError):  # A full disk can still serve what it has.
        _mark_of(file).touch()


def is_older(file: Path, days: float) -> bool:
    try:
        return time.time() - file.stat().st_mtime > days * 86400
    except FileNotFoundError:
        return True

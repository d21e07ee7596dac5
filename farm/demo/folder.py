"""The lab's folder, in which the demo replaces only what it wrote and nobody has changed."""

import hashlib
import json
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from msgspec import Struct

from farm.core.errors import UsageError


class LabKind(Struct, frozen=True):
    command: str
    """The one that makes it."""
    private: str
    """The folder that marks a lab as that command's, and holds its records."""


EXAMPLE_LAB = LabKind("farm demo", ".farm-demo")
ARMNN_LAB = LabKind("farm demo --armnn", ".farm-demo-armnn")


def fingerprint(*paths: Path) -> str:
    """A hash of the names and contents of files, or of all that is in folders."""
    digest = hashlib.sha256()
    for top in paths:
        for path in [top, *sorted(top.rglob("*"))]:
            if path.is_file():
                digest.update(bytes(path.relative_to(top)) + b"\0" + path.read_bytes())
    return digest.hexdigest()


class LabFolder:
    def __init__(self, root: Path, progress: Callable[[str], None], kind: LabKind) -> None:
        self.root = root
        self._progress = progress
        self._record_file = root / kind.private / "written.json"
        self._record_lock = threading.Lock()
        self._written = self._read_record()

    def make(self, name: str, recipe: str, fill: Callable[[Path], None]) -> None:
        """Have `fill` create the file or folder `name`, unless this recipe has already made it.

        `recipe` is any text that changes when the result would. Safe to call from several threads.
        """
        path = self.root / name
        if path.exists():
            written = self._written.get(name, {})
            if written.get("recipe") == recipe:
                return
            if written.get("fingerprint") != fingerprint(path):
                self._progress(f"Keeping your {name}. Delete it to get the demo's.")
                return
        with TemporaryDirectory(dir=self._record_file.parent) as scratch:
            fresh = Path(scratch, path.name)
            fill(fresh)
            entry = {"recipe": recipe, "fingerprint": fingerprint(fresh)}
            if path.is_dir():
                path.rename(Path(scratch, f"{path.name}.old"))
            path.parent.mkdir(parents=True, exist_ok=True)
            self._note(name, entry)
            fresh.replace(path)

    def copy(self, source: Path, name: str) -> None:
        def fill(path: Path) -> None:
            shutil.copy(source, path)

        self.make(name, fingerprint(source), fill)

    def write(self, name: str, text: str) -> None:
        def fill(path: Path) -> None:
            path.write_text(text, encoding="utf-8")

        self.make(name, text, fill)

    def _read_record(self) -> dict[str, dict[str, str]]:
        try:
            return dict(json.loads(self._record_file.read_text()))
        except (FileNotFoundError, TypeError, ValueError):
            return {}  # Then whatever is there counts as the user's.

    def _note(self, name: str, entry: dict[str, str]) -> None:
        with self._record_lock:
            self._written[name] = entry
            draft = self._record_file.with_suffix(".new")
            draft.write_text(json.dumps(self._written, indent=1))
            draft.replace(self._record_file)


@contextmanager
def open_lab_folder(
    root: Path, progress: Callable[[str], None], kind: LabKind = EXAMPLE_LAB
) -> Iterator[LabFolder]:
    """Take a new or empty folder, or an earlier lab of this kind. Another demo in it waits."""
    private = root / kind.private
    try:
        if root.exists() and any(root.iterdir()) and not private.is_dir():
            raise UsageError(
                f"{root} holds files that `{kind.command}` did not make. "
                "Name a new or empty folder."
            )
        private.mkdir(parents=True, exist_ok=True)
        lock = FileLock(private / "lock").acquire()
    except OSError as error:
        raise UsageError(f"cannot make a lab in {root}: {error.strerror}") from error
    with lock:
        try:
            yield LabFolder(root, progress, kind)
        except BaseException:
            if list(root.iterdir()) == [private]:  # Nothing was made, so any demo may have it.
                shutil.rmtree(private)
            raise


def one_at_a_time(progress: Callable[[str], None]) -> Callable[[str], None]:
    lock = threading.Lock()

    def tell(message: str) -> None:
        with lock:
            progress(message)

    return tell

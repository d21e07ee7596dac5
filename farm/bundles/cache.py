"""The user's cache: folders that are slow to make and never change afterwards, and small notes."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from farm.core.errors import UsageError


def user_cache() -> Path:
    """`FARM_CACHE`, else the system's usual place. It may not exist yet."""
    chosen = os.environ.get("FARM_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("farm")


def cached_folder(key: str, fill: Callable[[Path], None]) -> Path:
    """The folder that the cache holds under `key`, a relative path such as `python/3.9`.

    If there is none, `fill` gets an empty folder, which is moved into place once it returns. So
    it must not record that folder's path. Other threads and processes wait, and share the result.
    """
    if not Path(key).parts or Path(key).is_absolute() or ".." in Path(key).parts:
        raise ValueError(f"not a path inside the cache: {key!r}")
    folder = user_cache() / key
    if folder.is_dir():
        return folder
    from filelock import FileLock  # Slow to import.

    with FileLock(_lock_file(folder)):
        if not folder.is_dir():
            _fill_atomically(folder, fill)
    return folder


def _lock_file(folder: Path) -> Path:
    lock = folder.with_name(f".{folder.name}.lock")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.touch()
    except OSError as error:
        raise UsageError(
            f"cannot write to the cache {user_cache()}: {error.strerror}. "
            "Set FARM_CACHE to a folder that you can write to."
        ) from error
    return lock


def _fill_atomically(folder: Path, fill: Callable[[Path], None]) -> None:
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # A process that was killed leaves one.
    partial.mkdir()
    try:
        fill(partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_notes(key: str) -> dict[str, object]:
    """Notes only save time, so damaged ones count as none."""
    try:
        notes = json.loads((user_cache() / f"{key}.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return notes if isinstance(notes, dict) else {}


def write_notes(key: str, notes: Mapping[str, object]) -> None:
    with suppress(OSError):
        file = user_cache() / f"{key}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            draft.write(json.dumps(notes))
        Path(draft.name).replace(file)

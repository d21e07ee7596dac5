"""A private folder through which pytest's main process and its xdist workers talk."""

import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

T = TypeVar("T")

_POLL = 0.01


class Exchange:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, name: str, value: object) -> None:
        draft = self.folder / f"{name}.{os.getpid()}"
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self.folder / name)

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def get(self, name: str) -> Any:
        return pickle.loads((self.folder / name).read_bytes())

    def once(self, name: str, make: Callable[[], T]) -> T:
        """The first process to ask makes it, and the others wait."""
        with FileLock(self.folder / f"{name}.lock"):
            if not self.has(name):
                self.put(name, make())
        value: T = self.get(name)
        return value

    def wait_for(self, *names: str) -> str:
        """The first of them that is there."""
        while True:
            for name in names:
                if self.has(name):
                    return name
            time.sleep(_POLL)

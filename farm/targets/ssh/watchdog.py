"""Deadlines for paramiko, several of whose calls wait for ever on a frozen server."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_deadlines: dict[object, tuple[float, Callable[[], None]]] = {}


@contextmanager
def deadline(seconds: float, abort: Callable[[], None]) -> Iterator[None]:
    """Call `abort` from another thread if the block is still running after `seconds`."""
    _start_watching()
    token = object()
    _deadlines[token] = (time.monotonic() + seconds, abort)
    try:
        yield
    finally:
        _deadlines.pop(token, None)


@cache
def _start_watching() -> None:
    threading.Thread(target=_watch, name="ssh watchdog", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(0.25)
        for token, (due, abort) in _deadlines.copy().items():
            if due < time.monotonic() and _deadlines.pop(token, None) is not None:
                abort()

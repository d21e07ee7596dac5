"""What SIGINT and SIGTERM do to a command: it cleans up, and exits with 130 or 143."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import NoReturn

_TIME_TO_CLEAN_UP = 10.0
"""For so long after one signal, another is ignored."""


def _interrupt(number: int) -> NoReturn:
    raise KeyboardInterrupt


class _Signals:
    def __init__(self) -> None:
        self.first: int | None = None
        self.on_first: Callable[[int], object] = _interrupt
        self._heeded_at = 0.0

    def handle(self, number: int, _frame: object) -> None:
        if self.first is None:
            self.first, self._heeded_at = number, monotonic()
            self.on_first(number)
        elif monotonic() > self._heeded_at + _TIME_TO_CLEAN_UP:
            self._heeded_at = monotonic()
            _interrupt(number)

    def handle_unraisable(self, report: "sys.UnraisableHookArgs") -> None:
        """Python drops an interrupt that strikes a finalizer, so it is sent again."""
        if report.exc_type is not KeyboardInterrupt or self.first is None:
            sys.__unraisablehook__(report)
            return
        signal.signal(signal.SIGALRM, lambda number, _: _interrupt(number))
        signal.setitimer(signal.ITIMER_REAL, 0.01)


_signals = _Signals()


def until_signalled(command: Callable[[], int]) -> int:
    """Gives the command's exit status, or that of the first signal."""
    _signals.first = None
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    hook, status = sys.unraisablehook, 0
    try:
        sys.unraisablehook = _signals.handle_unraisable
        for number in handlers:
            signal.signal(number, _signals.handle)
        status = command()
        _signals.on_first = lambda number: None
    except BaseException:  # An interrupted import can raise anything.
        if not was_signalled():
            raise
    finally:
        if was_signalled():
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        sys.unraisablehook, _signals.on_first = hook, _interrupt
    return status if _signals.first is None else 128 + _signals.first


def was_signalled() -> bool:
    return _signals.first is not None


@contextmanager
def on_first_signal(stop: Callable[[int], object]) -> Iterator[None]:
    """Call this with the signal's number, and do not interrupt what is under way."""
    _signals.on_first = stop
    try:
        yield
    finally:
        _signals.on_first = _interrupt

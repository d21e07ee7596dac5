"""What a signal does to a command."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def on_signals(handler: Callable[[int], object], *numbers: signal.Signals) -> Iterator[None]:
    before = {number: signal.signal(number, lambda got, _: handler(got)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def unwinding_on_sigterm() -> AbstractContextManager[None]:
    """So that what is under way gets cleaned up, as on Ctrl-C."""
    return on_signals(lambda number: sys.exit(128 + number), signal.SIGTERM)

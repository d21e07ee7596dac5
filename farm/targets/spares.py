"""Channels that are opened together, before they are asked for. Each takes round trips to open."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from farm.core.device import Channel
from farm.targets.background import in_background

_Channel = TypeVar("_Channel", bound=Channel)


class Spares(Generic[_Channel]):
    """They end with their link. One that cannot be opened is left out, for `open` to say why."""

    def __init__(self) -> None:
        self._opening: deque[Future[_Channel]] = deque()

    def open(self, count: int, open_one: Callable[[], _Channel]) -> None:
        self._opening.extend(in_background(open_one) for _ in range(count))

    def forget(self) -> None:
        self._opening.clear()

    def take(self) -> _Channel | None:
        """From any thread. It waits for one that is still opening."""
        while True:
            try:
                spare = self._opening.popleft()
            except IndexError:
                return None
            if not spare.exception():
                return spare.result()

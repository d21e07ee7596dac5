"""A run's latest events, for those who follow it. The store has all that must last."""

import asyncio
import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from farm.core.events import (
    CaseFinished,
    CasesPlanned,
    CellListed,
    Event,
    IncidentNoted,
    ProblemFound,
)
from farm.core.results import Outcome
from farm.core.runs import Run
from farm.lab.protocol import Progress

_EVENTS_KEPT = 10_000


class Feed:
    """Use it in the event loop alone."""

    def __init__(self, kept: int = _EVENTS_KEPT) -> None:
        # A cursor from before a restart must not pass for one of this feed's.
        self._name = secrets.token_hex(6)
        self._events: deque[Event] = deque(maxlen=kept)
        self._count = 0
        self._changed = asyncio.Event()
        self._error: str | None = None
        self._finished = False
        self._holds = True

    def cursor_at(self, count: int) -> str:
        return f"{self._name}-{count}"

    def add(self, events: list[Event], error: str | None = None) -> None:
        if events or error != self._error:
            self._events.extend(events)
            self._count += len(events)
            self._error = error
            self._wake()

    def finish(self) -> None:
        self._finished, self._error = True, None
        self.release()

    def release(self) -> None:
        """From now on no follower is kept waiting."""
        self._holds = False
        self._wake()

    async def wait(self, cursor: str, seconds: float) -> None:
        """Until there is something to tell a follower that has come so far."""
        if cursor == self.cursor_at(self._count) and self._holds and not self._error:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)

    def after(self, cursor: str) -> Progress | None:
        """None if the cursor is another feed's, or so old that events have been dropped since."""
        name, _, count = cursor.partition("-")
        if name != self._name or not count.isdecimal() or len(count) > 18:
            return None
        if not 0 <= (behind := self._count - int(count)) <= len(self._events):
            return None
        events = tuple(islice(reversed(self._events), behind))[::-1]
        now = self.cursor_at(self._count)
        return Progress(now, events, finished=self._finished, error=self._error)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def for_display(events: Iterable[Event]) -> list[Event]:
    """A display never shows what a pass printed."""

    def lightened(event: Event) -> Event:
        if isinstance(event, CaseFinished) and event.result.outcome is Outcome.PASSED:
            return CaseFinished(replace(event.result, output=""))
        return event

    return [*map(lightened, events)]


def retold(run: Run) -> Iterator[Event]:
    """Events that bring a display to where the stored run is."""
    yield from map(IncidentNoted, run.incidents)
    yield from map(ProblemFound, run.problems)
    for record in run.cells:
        yield CasesPlanned(record.cell, tuple(result.case for result in record.results))
        done = (each for each in record.results if each.outcome is not Outcome.NOT_RUN)
        yield from for_display(map(CaseFinished, done))
        if record.listed:
            yield CellListed(record.cell)

"""Seeing one open run through to its end, without ever blocking the event loop."""

import asyncio
import logging
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Protocol, TypeVar

from farm.core.errors import UsageError
from farm.core.events import Event
from farm.core.runs import ExitStatus
from farm.lab.errors import OutOfDate
from farm.lab.protocol import Progress
from farm.server.hub.feed import Feed
from farm.server.hub.open_run import OpenRun
from farm.store import StoreError

T = TypeVar("T")

SECONDS_TO_STOP = 20.0
"""What workers have to send their last results, once a run must stop."""
_SECONDS_BETWEEN_TRIES = 2.0

_log = logging.getLogger(__name__)


class Workflows(Protocol):
    """What has workers begin their attempts. It is not believed about how those went."""

    def start(self, run: str, wait: float) -> None: ...

    def cancel(self, run: str) -> None: ...


class Supervisor:
    """The run has a thread of its own, so its steps come one by one and hold up no other run."""

    def __init__(self, run: OpenRun, workflows: Workflows) -> None:
        self.run = run
        self.feed = Feed()
        self._workflows = workflows
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, f"run-{run.id}")
        self._stepped = asyncio.Event()
        self._told = 0
        self._error: str | None = None
        self._is_over = False
        self._last_calls: dict[str, float] = {}

    async def do(self, step: Callable[[], T]) -> T:
        """A step that has begun is completed and told of, even if its caller is cancelled."""
        self._require_open()
        return await self._loop.run_in_executor(self._thread, self._take_step, step)

    async def do_for(self, worker: str, step: Callable[[], T]) -> T:
        if worker in self.run.open_shares:
            self._last_calls[worker] = monotonic()
        return await self.do(step)

    def silent_for(self, worker: str) -> float:
        return monotonic() - self._last_calls.get(worker, -math.inf)

    async def retell(self) -> Progress:
        def step() -> Progress:
            cursor, events = self.feed.cursor_at(self._told), tuple(self.run.retell())
            return Progress(cursor, events, from_start=True, error=self._error)

        return await self.do(step)

    async def see_through(self) -> None:
        """If it is cancelled, the run stays open in the store for the next server."""
        run = self.run
        try:
            if run.open_shares and not run.must_stop:
                self._workflows.start(run.id, run.wait)
            await self._until(lambda: run.must_stop or not run.open_shares)
            if run.open_shares:
                await self._stop_workers()
            await self._finish()
        finally:
            self._is_over = True
            closed = self._loop.run_in_executor(self._thread, run.close)
            self._thread.shutdown(wait=False)
            with suppress(StoreError):  # Nothing that was acknowledged waits to be committed.
                await closed

    async def _stop_workers(self) -> None:
        self._workflows.cancel(self.run.id)
        with suppress(StoreError):
            await self.do(self.run.end_unbegun_shares)
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_TO_STOP):
                await self._until(lambda: not self.run.open_shares)

    async def _until(self, has_come: Callable[[], bool]) -> None:
        while not has_come():
            self._stepped.clear()
            await self._stepped.wait()

    async def _finish(self) -> None:
        while True:
            with suppress(StoreError):  # Followers are told, and the disk may get room again.
                return await self.do(self._finish_or_abandon)
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    def _finish_or_abandon(self) -> None:
        try:
            self.run.finish()
        except StoreError:
            raise
        except UsageError as error:
            _log.warning("Run %s is left incomplete. %s", self.run.id, error)
            self.run.abandon(ExitStatus.INCOMPLETE)
        except Exception:
            _log.exception("Run %s could not be finished.", self.run.id)
            self.run.abandon(ExitStatus.INTERNAL_ERROR)
        self._is_over = True

    def _take_step(self, step: Callable[[], T]) -> T:
        self._require_open()
        news: list[Event] = []
        try:
            answer = step()
        except StoreError as error:
            if self._error is None:
                _log.warning("Run %s cannot be stored. %s", self.run.id, error)
            self._error = f"On the server: {error}"
            raise
        else:
            if news := self.run.take_news():
                self._error = None
            return answer
        finally:
            self._told += len(news)
            self._loop.call_soon_threadsafe(self._tell, news, self._error)

    def _tell(self, news: list[Event], error: str | None) -> None:
        self.feed.add(news, error)
        self._stepped.set()

    def _require_open(self) -> None:
        if self._is_over:
            raise OutOfDate(f"Run {self.run.id} has ended.")

"""The open runs of one server: taking them in, finding them, and reopening them after a restart."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial

from msgspec.structs import replace

from farm.core.errors import UsageError
from farm.core.runs import ExitStatus
from farm.lab.errors import OutOfDate
from farm.lab.files import FileCache
from farm.lab.protocol import (
    LONG_POLL_SECONDS,
    Accepted,
    Acknowledged,
    Attempt,
    Events,
    Progress,
    Submission,
)
from farm.server.hub.admission import admit
from farm.server.hub.feed import Feed, retold
from farm.server.hub.open_run import OpenRun
from farm.server.hub.presence import Workers
from farm.server.hub.supervision import Supervisor, T, Workflows
from farm.server.sources import Sources
from farm.store import Store

_SECONDS_TO_GATHER = 0.05
"""A follower is told of several groups of events at once."""
_SECONDS_FEED_STAYS = 60.0
_SECONDS_FOR_A_STEP = 60.0

_log = logging.getLogger(__name__)


class Hub:
    """Use it in the event loop, within `serving`. `may_download` and what Temporal asks of
    it are for other threads.
    """

    _workflows: Workflows
    _loop: asyncio.AbstractEventLoop

    def __init__(self, sources: Sources, keep_days: int) -> None:
        self.cache = FileCache(sources.state_dir / "files")
        self.workers = Workers(sources)
        self.sources = sources
        self._keep_days = keep_days
        self._open: dict[str, Supervisor] = {}
        self._feeds: dict[str, Feed] = {}
        self._admitting = asyncio.Lock()
        self._tasks: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def serving(self, workflows: Workflows) -> AsyncIterator[None]:
        self._workflows, self._loop = workflows, asyncio.get_running_loop()
        for run in await asyncio.to_thread(self._reopen):
            self._supervise(run)
        await self._prune_files()
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def submit(self, submission: Submission) -> Accepted:
        # A run that has been stored must be supervised, even if its request is cut off.
        return await asyncio.shield(self._spawn(self._admit(submission)))

    async def follow(self, run_id: str, cursor: str) -> Progress:
        if feed := self._feeds.get(run_id):
            await feed.wait(cursor, LONG_POLL_SECONDS)
            if run_id in self._open:
                await asyncio.sleep(_SECONDS_TO_GATHER)
            if progress := feed.after(cursor):
                return progress
        if supervisor := self._open.get(run_id):
            with suppress(OutOfDate):
                return await supervisor.retell()
        return await asyncio.to_thread(self._retell_ended, run_id)

    def release_followers(self) -> None:
        for feed in self._feeds.values():
            feed.release()

    async def cancel(self, run_id: str, status: ExitStatus) -> None:
        """A run that has ended stays as it is."""
        if status in (ExitStatus.OK, ExitStatus.FAILURES):
            raise UsageError(f"A run that is cancelled cannot have the status {status:d}.")
        if supervisor := self._open.get(run_id):
            with suppress(OutOfDate):
                await supervisor.do(partial(supervisor.run.stop, status))
        else:
            await asyncio.to_thread(self._require_ended, run_id)

    async def begin_attempt(self, run_id: str, worker: str) -> Attempt:
        if supervisor := self._open.get(run_id):
            with suppress(OutOfDate):
                return await supervisor.do_for(
                    worker, partial(supervisor.run.begin_attempt, worker)
                )
        return Attempt(0)

    async def take_events(self, run_id: str, worker: str, group: Events) -> Acknowledged:
        if not (supervisor := self._open.get(run_id)):
            raise OutOfDate(f"Run {run_id} is not under way.")
        return await supervisor.do_for(worker, partial(supervisor.run.take_events, worker, group))

    def may_download(self, worker: str, digest: str) -> bool:
        return any(each.run.gives_file(worker, digest) for each in [*self._open.values()])

    def open_shares(self, run: str) -> list[str]:
        supervisor = self._open.get(run)
        return supervisor.run.open_shares if supervisor else []

    def silent_for(self, run: str, worker: str) -> float:
        supervisor = self._open.get(run)
        return supervisor.silent_for(worker) if supervisor else math.inf

    def give_up(self, run: str, worker: str) -> None:
        if supervisor := self._open.get(run):
            step = supervisor.do(partial(supervisor.run.give_up, worker))
            with suppress(OutOfDate):
                asyncio.run_coroutine_threadsafe(step, self._loop).result(_SECONDS_FOR_A_STEP)

    async def _admit(self, submission: Submission) -> Accepted:
        async with self._admitting:
            with_tokens = await asyncio.to_thread(self.workers.names)
            accepted, run = await asyncio.to_thread(
                admit, submission, self.sources.state_dir, self.cache, self._keep_days
            )
            if run is None:
                return accepted
            supervisor = self._supervise(run)
        for worker in run.order.workers:
            if not self.workers.is_online(worker):
                with suppress(OutOfDate):
                    await supervisor.do(partial(run.note_absence, worker))
        unknown = [
            f"The server has no token for a worker named {worker}, so that one cannot come. "
            f"Its workers are: {', '.join(with_tokens) or 'none'}."
            for worker in run.order.workers
            if worker not in with_tokens
        ]
        warnings = (*accepted.warnings, *unknown)
        return replace(accepted, cursor=supervisor.feed.cursor_at(0), warnings=warnings)

    def _supervise(self, run: OpenRun) -> Supervisor:
        supervisor = self._open[run.id] = Supervisor(run, self._workflows)
        self._feeds[run.id] = supervisor.feed
        self._spawn(self._see_through(supervisor))
        return supervisor

    async def _see_through(self, supervisor: Supervisor) -> None:
        run, feed = supervisor.run, supervisor.feed
        await supervisor.see_through()
        if self._open.get(run.id) is supervisor:  # Else it has been resumed already.
            del self._open[run.id]
        feed.finish()
        await self._prune_files()
        await asyncio.sleep(_SECONDS_FEED_STAYS)
        if self._feeds.get(run.id) is feed:
            del self._feeds[run.id]

    def _spawn(self, work: Coroutine[object, object, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _prune_files(self) -> None:
        orders = [each.run.order for each in self._open.values()]

        def prune() -> None:
            self.cache.prune(keep={digest for order in orders for digest in order.files})

        try:
            await asyncio.to_thread(prune)
        except OSError as error:
            _log.warning("Old files stay in %s: %s.", self.cache.folder, error.strerror)

    def _reopen(self) -> list[OpenRun]:
        runs = []
        with Store(self.sources.state_dir) as store:
            with store.orders() as orders:
                ids = orders.open_runs()
            for run_id in ids:
                try:
                    runs.append(OpenRun.reopen(self.sources.state_dir, run_id))
                except UsageError as error:
                    _log.warning("Run %s cannot go on, and stays unfinished. %s", run_id, error)
                    with store.orders("write") as orders:
                        orders.close(run_id)
        return runs

    def _retell_ended(self, run_id: str) -> Progress:
        self._require_ended(run_id)
        with self.sources.store() as store:
            return Progress("", tuple(retold(store.load(run_id))), from_start=True, finished=True)

    def _require_ended(self, run_id: str) -> None:
        with self.sources.store() as store:
            if not store.has(run_id):
                raise UsageError(f"The server has no run {run_id}.")
            if store.is_live(run_id):
                raise OutOfDate(f"Run {run_id} is carried out by a `farm run`, not by the server.")

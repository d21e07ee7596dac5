"""Keeping a workflow going for each open run, and believing nothing that it says."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Protocol, Self

from anyio.from_thread import start_blocking_portal
from temporalio import activity
from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from farm.lab.temporal import SERVER_QUEUE, connect_to_embedded, connect_to_own, polling
from farm.server.temporal.choosing import Temporal
from farm.server.temporal.workflow import REVIEW_ACTIVITY, RunWorkflow, Shares

SHORTEST_WAIT = 10.0
"""Even an idle worker needs a moment to take a share, or to connect again."""
HEARTBEAT_TIMEOUT = 10.0

_LONGEST_WAIT = timedelta(days=365).total_seconds()
_SECONDS_BETWEEN_TRIES = 1.0
_CALL_TIMEOUT = timedelta(seconds=10)

_log = logging.getLogger(__name__)


class Runs(Protocol):
    """What the server itself knows and does. Each may block, and is called again if it raises."""

    def open_shares(self, run: str) -> Collection[str]:
        """The workers whose share has not ended. A run that is not open has none."""

    def silent_for(self, run: str, worker: str) -> float:
        """Seconds since the worker last called the server about this run."""

    def give_up(self, run: str, worker: str) -> None:
        """End the share of a worker that never came, or never came back."""


@dataclass
class _Watched:
    wait: float
    offered_at: float | None = None
    """When its workflow began, if it has one."""
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] = field(init=False)


class Workflows:
    """`start` and `cancel` return at once, from any thread, even while Temporal is away.

    A workflow may end because it was lost, forged or cancelled by a stranger. So its end only
    makes the server look at the run, and start another workflow if a share is still open. The
    server finishes a run by its store, and needs no word from here.
    """

    def __init__(self, temporal: Temporal, runs: Runs) -> None:
        self._temporal = temporal
        self._runs = runs
        self._watched: dict[str, _Watched] = {}

    def __enter__(self) -> Self:
        with ExitStack() as held:
            portal = held.enter_context(start_blocking_portal())
            held.enter_context(portal.wrap_async_context_manager(self._serving()))
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def start(self, run: str, wait: float) -> None:
        """For a run that is new, resumed, or was open when the server last ended."""
        self._loop.call_soon_threadsafe(self._start, run, wait)

    def cancel(self, run: str) -> None:
        """Take its shares out of their queues, and offer them no more."""
        self._loop.call_soon_threadsafe(self._cancel, run)

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        if isinstance(self._temporal, str):
            self._client = await connect_to_own(self._temporal)
        else:
            self._client = await connect_to_embedded(self._temporal.port)
        async with polling(self._new_worker):
            yield
            for watched in self._watched.values():
                watched.task.cancel()

    def _new_worker(self) -> Worker:
        return Worker(
            self._client,
            task_queue=SERVER_QUEUE,
            workflows=[RunWorkflow],
            activities=[self._review],
            no_remote_activities=True,
            workflow_runner=UnsandboxedWorkflowRunner(),  # The sandbox imports anew for each run.
            workflow_failure_exception_types=[Exception],  # Else a forged one is tried for ever.
            debug_mode=True,  # Else a busy host is taken for a deadlock.
        )

    def _start(self, run: str, wait: float) -> None:
        if earlier := self._watched.get(run):
            earlier.task.cancel()
        watched = self._watched[run] = _Watched(min(max(wait, SHORTEST_WAIT), _LONGEST_WAIT))
        watched.task = asyncio.create_task(self._watch(run, watched))

    def _cancel(self, run: str) -> None:
        if watched := self._watched.get(run):
            watched.cancelled.set()

    async def _watch(self, run: str, watched: _Watched) -> None:
        last_complaint = None
        while True:
            try:
                workers = await asyncio.to_thread(self._runs.open_shares, run)
                if not workers or watched.cancelled.is_set():
                    del self._watched[run]
                    return
                await self._run_workflow(run, sorted(workers), watched)
            except Exception as error:  # Whatever it is, an open run needs a workflow.
                if str(error) != last_complaint:
                    _log.warning("Run %s is held up, and is tried again: %s", run, error)
                last_complaint = str(error)
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    async def _run_workflow(self, run: str, workers: list[str], watched: _Watched) -> None:
        began = time.monotonic()
        handle = await self._client.start_workflow(
            RunWorkflow.run,
            Shares(run, workers, watched.wait, HEARTBEAT_TIMEOUT),
            id=f"farm-run-{run}",
            task_queue=SERVER_QUEUE,
            # One that is there may be a stranger's. Workers go on with their shares meanwhile.
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
            request_eager_start=True,
            rpc_timeout=_CALL_TIMEOUT,
        )
        watched.offered_at = began
        ended = asyncio.create_task(_end_of(handle))
        cancelled = asyncio.create_task(watched.cancelled.wait())
        try:
            await asyncio.wait([ended, cancelled], return_when=asyncio.FIRST_COMPLETED)
            if not ended.done():
                with suppress(RPCError):  # Then it ends when it next asks about a share.
                    await handle.cancel(rpc_timeout=_CALL_TIMEOUT)
        finally:
            watched.offered_at = None
            ended.cancel()
            cancelled.cancel()

    @activity.defn(name=REVIEW_ACTIVITY)
    async def _review(self, run: str, worker: str) -> bool:
        watched = self._watched.get(run)
        return watched is not None and await asyncio.to_thread(self._goes_on, run, worker, watched)

    def _goes_on(self, run: str, worker: str, watched: _Watched) -> bool:
        """A worker is given up by the server's own clock, whatever Temporal says has timed out."""
        if worker not in self._runs.open_shares(run):
            return False
        offered_at = watched.offered_at
        offered_for = 0.0 if offered_at is None else time.monotonic() - offered_at
        if min(offered_for, self._runs.silent_for(run, worker)) < watched.wait:
            return True
        self._runs.give_up(run, worker)
        return False


async def _end_of(handle: WorkflowHandle[Any, None]) -> None:
    """It also returns when Temporal has forgotten the workflow, or is away."""
    with suppress(WorkflowFailureError, RPCError):
        await handle.result(follow_runs=False)

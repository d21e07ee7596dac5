"""Taking this worker's shares from its queue in Temporal."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from farm.lab.api import ServerApi
from farm.lab.errors import Refused
from farm.lab.temporal import SHARE_ACTIVITY, connect_to_embedded, connect_to_own, polling, queue_of
from farm.worker.reporting import SECONDS_BETWEEN_TRIES
from farm.worker.tunnel import open_tunnel

Work = Callable[[str], None]
"""Does the share of the run with this id, if the server has one. If it raises, it is retried.

It must learn of a cancellation from the server. Temporal also cancels an activity when it has
merely been away, and any worker can make it do so.
"""

MAX_SHARES = 1000
_HEARTBEAT = timedelta(seconds=2)
_POLL_SECONDS = 0.2

# It warns with a traceback of each activity that is cut off. A share tells of its own troubles.
logging.getLogger(activity.__name__).setLevel(logging.ERROR)


def serve_queue(
    api: ServerApi,
    name: str,
    work: Work,
    stop: threading.Event,
    *,
    temporal: str | None = None,
    ready: Callable[[], None] = lambda: None,
) -> None:
    """Until `stop` is set and all work has returned. At an error, it sets `stop` itself.

    `temporal` is the address of the lab's own. Without it, the way is through the server.
    """
    with ThreadPoolExecutor(MAX_SHARES, "share") as threads:
        try:
            asyncio.run(_Queue(name, work, threads, stop).serve(api, temporal, ready))
        finally:
            stop.set()


class _Queue:
    """A share outlives the activity that began it. The next activity of its run joins it."""

    def __init__(
        self, name: str, work: Work, threads: ThreadPoolExecutor, stop: threading.Event
    ) -> None:
        self._name = name
        self._work = work
        self._threads = threads
        self._stop = stop
        self._shares: dict[str, Future[None]] = {}
        self._refusal: Refused | None = None

    async def serve(self, api: ServerApi, temporal: str | None, ready: Callable[[], None]) -> None:
        async with AsyncExitStack() as held:
            if temporal is None:
                port = await held.enter_async_context(open_tunnel(api, self._refuse))
                client = await self._connect_through(port)
            else:
                client = await connect_to_own(temporal)
            if client:
                await held.enter_async_context(polling(lambda: self._new_worker(client)))
                ready()
            while not self._stop.is_set():
                await asyncio.sleep(_POLL_SECONDS)
        if self._refusal:
            raise self._refusal

    def _refuse(self, refusal: Refused) -> None:
        self._refusal = refusal
        self._stop.set()

    async def _connect_through(self, port: int) -> Client | None:
        while not self._stop.is_set():
            try:
                return await connect_to_embedded(port)
            except RuntimeError:  # The server or its Temporal is away.
                await asyncio.sleep(SECONDS_BETWEEN_TRIES)
        return None

    def _new_worker(self, client: Client) -> Worker:
        return Worker(
            client,
            task_queue=queue_of(self._name),
            identity=self._name,
            activities=[self._attend],
            max_concurrent_activities=MAX_SHARES,
            max_heartbeat_throttle_interval=_HEARTBEAT,
        )

    @activity.defn(name=SHARE_ACTIVITY)
    async def _attend(self, run: str) -> None:
        ended = asyncio.wrap_future(self._share_of(run))
        ended.add_done_callback(lambda _: ended.exception())  # Nobody may be waiting by then.
        while not ended.done():
            activity.heartbeat()
            await asyncio.wait([ended], timeout=_HEARTBEAT.total_seconds() / 2)
        if error := ended.exception():
            # Its message may name hosts and paths, and every worker can read what Temporal has.
            raise ApplicationError(f"The share failed with {type(error).__name__}.") from None

    def _share_of(self, run: str) -> Future[None]:
        self._shares = {key: share for key, share in self._shares.items() if not share.done()}
        if run not in self._shares:
            self._shares[run] = self._threads.submit(self._work, run)
        return self._shares[run]

"""Asking after the devices, once for all the requests that wait."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from time import monotonic

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from farm.core.availability import DeviceStatus, WorkerStatus
from farm.core.errors import FarmError
from farm.server.sources import AskDevices, AskWorkers

_PAGE_WAITS, _FRESH_FOR = 0.5, 3.0


class DeviceSnapshot(Struct, frozen=True):
    taken: datetime
    statuses: Sequence[DeviceStatus] = ()
    workers: Sequence[WorkerStatus] = ()
    error: str | None = None


class DevicePoller:
    def __init__(self, ask: AskDevices, ask_workers: AskWorkers = tuple) -> None:
        self._ask = ask
        self._ask_workers = ask_workers
        self._asking: asyncio.Task[DeviceSnapshot] | None = None
        self._last: DeviceSnapshot | None = None
        self._fresh_until = 0.0

    async def fresh(self) -> DeviceSnapshot:
        """One that began after this call, so it shows what the caller has just done."""
        if self._asking:
            await asyncio.wait([self._asking])
        return await asyncio.shield(self._under_way())

    async def at_hand(self) -> tuple[DeviceSnapshot | None, bool]:
        """The latest, and whether a newer one is to come. A dead board holds up no page."""
        if monotonic() >= self._fresh_until:
            done, _ = await asyncio.wait([self._under_way()], timeout=_PAGE_WAITS)
            if done:
                return done.pop().result(), False
        return self._last, self._asking is not None

    def _under_way(self) -> asyncio.Task[DeviceSnapshot]:
        self._asking = self._asking or asyncio.create_task(self._take())
        return self._asking

    async def _take(self) -> DeviceSnapshot:
        now = datetime.now(UTC)
        try:
            self._last = await run_in_threadpool(
                lambda: DeviceSnapshot(now, self._ask(), self._ask_workers())
            )
        except FarmError as error:
            self._last = DeviceSnapshot(now, error=str(error))
        finally:
            self._asking = None
        self._fresh_until = monotonic() + _FRESH_FOR
        return self._last


def device_poller_of(request: Request) -> DevicePoller:
    device_poller: DevicePoller = request.app.state.device_poller
    return device_poller

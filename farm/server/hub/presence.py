"""The workers that have called lately, and the devices that they told of."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from time import monotonic

from msgspec import Struct
from msgspec.structs import replace

from farm.core.availability import Availability, DeviceStatus, WorkerStatus
from farm.lab.protocol import PRESENCE_SECONDS, Presence
from farm.lab.tokens import Role, Tokens
from farm.runs.devices import RECENT_DAYS
from farm.server.sources import Sources

_OFFLINE_AFTER = 3 * PRESENCE_SECONDS


class _Call(Struct, frozen=True):
    presence: Presence
    time: datetime
    tick: float


class Workers:
    """It is kept in memory alone, since each worker soon calls a new server again."""

    def __init__(self, sources: Sources, clock: Callable[[], float] = monotonic) -> None:
        self._sources = sources
        self._clock = clock
        self._calls: dict[str, _Call] = {}

    def heard(self, worker: str, presence: Presence) -> None:
        self._calls[worker] = _Call(presence, datetime.now(UTC), self._clock())

    def is_online(self, worker: str) -> bool:
        call = self._calls.get(worker)
        return call is not None and self._clock() - call.tick < _OFFLINE_AFTER

    def names(self) -> Collection[str]:
        """Those that have a token now."""
        tokens = Tokens(self._sources.state_dir).all()
        return [token.name for token in tokens if token.role is Role.WORKER]

    def statuses(self) -> Sequence[WorkerStatus]:
        return [self._status_of(worker) for worker in self.names()]

    def devices(self) -> Sequence[DeviceStatus]:
        """A worker's own store has none of the server's runs, so the losses are added here."""
        with self._sources.store() as store:
            losses = store.losses(RECENT_DAYS)
        return [
            replace(device, losses=(*losses.get((device.target, device.name), ()), *device.losses))
            for worker in self.names()
            for device in self._devices_of(worker)
        ]

    def _status_of(self, worker: str) -> WorkerStatus:
        if not (call := self._calls.get(worker)):
            return WorkerStatus(worker, online=False)
        told = call.presence
        return WorkerStatus(
            worker, self.is_online(worker), call.time, told.farm_version, told.error
        )

    def _devices_of(self, worker: str) -> list[DeviceStatus]:
        if not (call := self._calls.get(worker)):
            return []
        if self.is_online(worker):
            return [replace(each, worker=worker, yours=False) for each in call.presence.devices]
        return [
            DeviceStatus(
                *(each.target, each.name, Availability.UNREACHABLE),
                since=call.time,
                reason=f"Its worker {worker} is offline.",
                worker=worker,
            )
            for each in call.presence.devices
        ]

"""A server that may be away for a while, and the workers and devices that it knows."""

import logging
from collections.abc import Callable
from time import monotonic, sleep
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from farm.core.availability import DeviceStatus, WorkerStatus
from farm.lab.api import ServerApi
from farm.lab.errors import ServerAway
from farm.reports.wording import duration

Answer = TypeVar("Answer")

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class Server:
    """Once it has answered, a call waits up to `patience` seconds for it to come back.

    Before that there is no waiting, since a wrong address is the likelier cause. `patience` may be
    changed while a call waits.
    """

    def __init__(self, api: ServerApi, patience: float = 0.0) -> None:
        self.url = api.url
        self.patience = patience
        self._api = api
        self._has_answered = False

    def call(self, request: Callable[[ServerApi], Answer]) -> Answer:
        """The request must be safe to make twice."""
        away_since, pause = None, _FIRST_PAUSE
        while True:
            try:
                answer = request(self._api)
            except ServerAway:
                is_news = away_since is None
                away_since = monotonic() if away_since is None else away_since
                if not self._has_answered or monotonic() - away_since >= self.patience:
                    raise
                if is_news:
                    logging.getLogger(__name__).warning(
                        "%s does not answer. Waiting up to %s for it.",
                        *(self.url, duration(self.patience)),
                    )
                sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                self._has_answered = True
                return answer


class Lab(Struct, frozen=True):
    devices: tuple[DeviceStatus, ...]
    workers: tuple[WorkerStatus, ...] = ()


def lab_of(server: Server) -> Lab:
    lab = server.call(lambda api: api.get("/api/devices", Lab))
    # It was a worker that asked the device, so `yours` is not about this client.
    return replace(lab, devices=tuple(replace(each, yours=False) for each in lab.devices))

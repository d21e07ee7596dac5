"""Telling the server that this worker is there, and how its devices are."""

import logging
import threading
from importlib.metadata import version
from time import monotonic

from msgspec.structs import replace

from farm.config import Config, Target
from farm.core.errors import FarmError, UsageError
from farm.lab import protocol
from farm.lab.protocol import Presence
from farm.runs.devices import device_statuses
from farm.worker.reporting import SECONDS_BETWEEN_TRIES, ends_the_worker
from farm.worker.shares import LabHost

_SECONDS_BETWEEN_SURVEYS = 30.0
"""A survey logs in to every device, so it is made less often than it is sent."""
_POLL_SECONDS = 0.2

_log = logging.getLogger(__name__)


def offered_targets(config: Config, worker: str) -> list[Target]:
    """Raises UsageError if there are none."""
    if offered := [each for each in config.targets if each.worker == worker and each.devices]:
        return offered
    others = sorted({each.worker for each in config.targets if each.worker and each.devices})
    raise UsageError(
        f"{config.path} gives the worker {worker} no target. Add `worker: {worker}` to a target "
        "that has a `transport`." + (f" It has targets for: {', '.join(others)}." if others else "")
    )


class Announcer:
    def __init__(self, host: LabHost) -> None:
        self._host = host
        self._survey_at = 0.0
        self._call_at = 0.0
        self._presence = Presence(version("delegate-farm"))

    def survey_soon(self) -> None:
        """With the next call. A share that has just begun has no device yet."""
        self._survey_at = 0.0

    def survey_now(self) -> None:
        self._survey_at = self._call_at = 0.0

    def run(self, stop: threading.Event) -> None:
        """Until `stop`. Raises Refused once the server will not have this worker."""
        host, is_away = self._host, False
        while not stop.wait(_POLL_SECONDS):
            if monotonic() < self._call_at:
                continue
            self._call_at = monotonic() + protocol.PRESENCE_SECONDS
            if monotonic() >= self._survey_at:
                self._survey()
            try:
                host.api.post(protocol.PRESENCE, self._presence)
            except FarmError as error:
                if ends_the_worker(error):
                    raise
                if not is_away:
                    _log.warning("%s The worker goes on, and keeps its results.", error)
                is_away = True
                self._call_at = monotonic() + SECONDS_BETWEEN_TRIES
            else:
                if is_away:
                    host.tell("The server is back.")
                is_away = False

    def _survey(self) -> None:
        host, before = self._host, self._presence
        self._survey_at = monotonic() + _SECONDS_BETWEEN_SURVEYS
        try:
            config = host.load_config()
            statuses = device_statuses(config, host.state_dir, offered_targets(config, host.name))
        except Exception as error:  # The shares may be well, and must not be ended by this.
            why = str(error) if isinstance(error, FarmError) else repr(error)
            if why != before.error:
                _log.warning("%s", why)
            self._presence = replace(before, devices=(), error=why)
        else:
            devices = tuple(replace(each, yours=False) for each in statuses)
            self._presence = replace(before, devices=devices, error=None)

"""Where a server's answers come from."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from starlette.requests import Request

from farm.config import load_config
from farm.core.availability import DeviceStatus, WorkerStatus
from farm.reports.commands import commands_for
from farm.runs.devices import device_statuses
from farm.store import Store

AskDevices = Callable[[], Sequence[DeviceStatus]]
"""It is called in a thread, one call at a time, and may take seconds or raise a FarmError."""
AskWorkers = Callable[[], Sequence[WorkerStatus]]


class Sources(Struct, frozen=True):
    state_dir: Path
    devices: AskDevices | None = None
    """By default those of `config_file`."""
    config: str | None = None
    """The name of the config whose runs a label means."""
    config_file: Path | None = None
    workers: AskWorkers = tuple

    def store(self, config: str | None = None) -> Store:
        """Each request opens its own, so it sees a store that was made or replaced since."""
        return Store(
            self.state_dir,
            config=config or self.config,
            config_file=self.config_file,
            read_only=True,
        )

    def completed(self, message: str) -> str:
        """With the options that its commands need in the folder where the server was started."""
        return commands_for(self.config_file, self.state_dir).completed(message)

    def configured_devices(self) -> Sequence[DeviceStatus]:
        """The config is read each time, so a new board shows without a restart."""
        if self.config_file is None:
            return []
        return device_statuses(load_config(self.config_file), self.state_dir)


def sources_of(request: Request) -> Sources:
    sources: Sources = request.app.state.sources
    return sources

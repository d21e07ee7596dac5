"""All that a run is asked to do, as plain data."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from farm.config import Config
from farm.core.cells import Case, Cell
from farm.core.results import Result
from farm.core.selection import Selection
from farm.core.speed import EarlierSpeeds

DEFAULT_WAIT = 600.0


class Pick(Struct, frozen=True):
    """One case to run. A `process` stands for all the cases of its binary in that cell."""

    cell: Cell
    case: Case
    required: bool = True
    """If so, it is `not_run` where the cell turns out not to have it."""


class Durations(Struct, frozen=True):
    cell: Cell
    seconds: Mapping[str, float]
    """By case id, how long each took in an earlier run."""


class FailedBuild(Struct, frozen=True):
    """What lies at this bundle's path is out of date, and must not be tested."""

    path: Path
    cause: str
    message: str


class ReceivedBundle(Struct, frozen=True):
    """It came from another host, where it lay at `origin`, and stands for the one at `path`."""

    path: Path
    hash: str
    origin: str


class Request(Struct, frozen=True, kw_only=True):
    config: Config
    selection: Selection
    cells: tuple[Cell, ...]
    picks: tuple[Pick, ...] | None = None
    """Narrows the selection to single cases."""
    earlier: tuple[Result, ...] = ()
    """What a run that is being resumed has found already."""
    durations: tuple[Durations, ...] = ()
    earlier_speeds: tuple[EarlierSpeeds, ...] = ()
    """What each model's latency is compared with."""
    failed_builds: tuple[FailedBuild, ...] = ()
    received: tuple[ReceivedBundle, ...] | None = None
    """Set for another host's request. The paths in `earlier_speeds` are then never opened."""
    only_lists: bool = False
    """Its cases are planned, and none runs."""
    revision: str | None = None
    """What was built, where the user says so."""
    run_id: str | None = None
    """For messages, and for those who wait for its devices."""
    state_dir: Path = Path()
    """A local device that names no workdir works below this folder."""
    keeps_state: bool = True
    """If not, that folder is thrown away, and all the user's reservations are open to the run."""
    wait: float = DEFAULT_WAIT
    """Seconds to wait for a device that another controller has."""
    deadline: float | None = None
    """Seconds after which the run ends, with the rest `not_run`."""

    @property
    def how_to_go_on(self) -> str:
        return f"`farm run --resume {self.run_id}` runs the rest."

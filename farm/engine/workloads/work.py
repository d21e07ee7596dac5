"""The units that work is cut into, and the roles that carry it out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from farm.bundles import Bundle
from farm.config import Config, Target
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.results import Verdict
from farm.engine.crews.station import Station
from farm.targets.preflight import backend_faults
from farm.targets.shell import Shell


class Batch(Struct, frozen=True):
    """Cases of one cell that run one after another, with the same settings. Plain data."""

    cell: Cell
    cases: tuple[Case, ...]
    timeout: float
    env: tuple[tuple[str, str], ...] = ()
    after: tuple[Case, ...] = ()
    """In a retry, the cases that ran before it in the process where it failed."""


class Contents(Struct, frozen=True):
    """What a workload turned out to hold."""

    cases: Mapping[Cell, Sequence[Case]]
    settled: Mapping[Case, Verdict] = {}
    """Verdicts that need no running, as on a case that its binary skips."""
    faults: Sequence[Fault] = ()
    """Why some of its cases cannot run anywhere."""
    barred: Mapping[str, Fault] = {}
    """By backend, why none of its cases can run."""
    bundle: str | None = None
    observed: Mapping[str, str] = {}


class Observer(Protocol):
    def started(self, case: Case) -> None: ...

    def finished(self, case: Case, verdict: Verdict) -> None:
        """Replaces this batch's earlier verdict on the case. `not_run` withdraws it."""


class Runner(Protocol):
    """A workload that is ready on one device. Its slots share it."""

    @property
    def contents(self) -> Contents: ...

    def run(self, shell: Shell, batch: Batch, observer: Observer) -> None:
        """Give each case a verdict, or raise a Fault."""


class Workload(Protocol):
    """Cases of one target and version that are installed together, such as one binary's."""

    @property
    def target(self) -> Target: ...

    @property
    def tflite(self) -> str: ...

    @property
    def cells(self) -> Sequence[Cell]: ...

    @property
    def bundle(self) -> Callable[[], Bundle] | None: ...

    @property
    def foreknown(self) -> Contents | None:
        """Its cases, where it takes no device to find them out."""

    def skip_reason(self, cell: Cell) -> str | None:
        """Set where the config skips all of it in this cell."""

    def check(self) -> None:
        """Raise the Fault that needs no device to be found, if there is one."""

    def examine(self, shell: Shell) -> Sequence[Fault]:
        """Why it cannot run on this device, as far as that shows before anything is sent."""

    def install(self, station: Station, shell: Shell) -> Runner: ...


def barred_backends(shell: Shell, config: Config, workload: Workload) -> Mapping[str, Fault]:
    if not workload.bundle:
        return {}
    # An override for GpuAcc alone may say where OpenCL is.
    cell = Cell(workload.target.name, workload.tflite, "GpuAcc")
    env = config.settings(cell, Case.named(Kind.TEST, "")).env
    return backend_faults(shell, workload.target, workload.bundle(), env)

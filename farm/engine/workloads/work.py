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
from farm.suites.framework import NO_FILTER, SubcaseFilter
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
    subcases: SubcaseFilter = NO_FILTER
    is_probe: bool = False
    """Its cases belong to its cell only if they enter that backend's subcase."""


class Candidate(Struct, frozen=True):
    """A case whose name has no backend, in a binary that may have backends as subcases."""

    selected: Sequence[str]
    """The backends, and perhaps `common`, in which the selection has it."""
    withheld: Mapping[str, Verdict]
    """Those in which it is skipped, or cannot run."""
    like_common: Sequence[str]
    """Those in which it has the settings that it has in `common`."""


class BackendSubcases(Struct, frozen=True):
    """What a binary may have by way of subcases that are named after backends."""

    backends: tuple[str, ...] = ()
    """The names that such subcases could have."""
    candidates: Mapping[Case, Candidate] = {}

    def allowing(self, backends: Sequence[str]) -> SubcaseFilter:
        if not self.backends:
            return NO_FILTER
        allowed = tuple(name for name in self.backends if name in backends)
        return SubcaseFilter(allowed, tuple(name for name in self.backends if name not in backends))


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
    subcases: BackendSubcases = BackendSubcases()


class Observer(Protocol):
    def started(self, case: Case) -> None: ...

    def entered_backend(self, case: Case) -> None:
        """It has entered the subcase of the batch's backend."""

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

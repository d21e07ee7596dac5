"""What every kind of workload does, and who hears of it."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct

from farm.bundles import Bundle
from farm.config import Config, Target
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.results import Verdict
from farm.engine.leasing import LeasedDevice
from farm.engine.work import Batch, Contents, WorkloadInfo
from farm.targets.launch import Site
from farm.targets.preflight import backend_faults
from farm.targets.shell import Shell


class Observer(Protocol):
    def started(self, case: Case) -> None: ...

    def entered_backend(self, case: Case) -> None:
        """It has entered the subcase of the batch's backend."""

    def exiting(self, cases: Sequence[Case]) -> None:
        """A process has run these, and has only its exit left."""

    def exit_seen(self, cases: Collection[Case]) -> None:
        """The process that ran these has ended, and all that it showed has been reported."""

    def finished(self, case: Case, verdict: Verdict) -> None:
        """Replaces this batch's earlier verdict on the case. `not_run` withdraws it."""


class Runner(Protocol):
    """A workload that is ready on one device. Its slots share it."""

    @property
    def contents(self) -> Contents: ...

    def run(self, shell: Shell, batch: Batch, observer: Observer) -> None:
        """Give each case a verdict, if only `not_run` where it is in doubt, or raise a Fault."""


class TimingObserver(Protocol):
    def started(self, case: Case) -> None: ...

    def timed(self, case: Case, details: Mapping[str, Any]) -> None:
        """These are to be added to the case's details."""


@runtime_checkable
class Timer(Protocol):
    """A runner whose cases can be timed."""

    def time(self, shell: Shell, batch: Batch, observer: TimingObserver) -> None:
        """Raises a Fault only where the device is lost."""


class Repetition(Struct, frozen=True, kw_only=True):
    """One process that may show a crash or a hang again."""

    site: Site
    bundle: Bundle | None
    program: str
    folder: str
    """Its current folder."""
    script: Callable[[Site], str]
    consume: Callable[[bytes], object]
    limit: Callable[[], float]
    step: Callable[[], int]
    is_at_the_place: Callable[[], bool]
    """Whether its output ends in the case, or the stage, where the first one's did."""
    delegate: str | None = None
    """The file name of the delegate's library."""


@runtime_checkable
class Repeater(Protocol):
    """A runner whose crashes can be run again."""

    def repetitions(self, shell: Shell, batch: Batch) -> Generator[Repetition]:
        """The ways to show `batch.crash` again, cheapest first. There is at least one."""


@runtime_checkable
class SymbolExaminer(Protocol):
    """A workload that has a slower check, which only `farm doctor` makes."""

    def examine_symbols(self, shell: Shell) -> Sequence[Fault]: ...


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

    def examine(self, shell: Shell, progress: Callable[[str], None] = ...) -> Sequence[Fault]:
        """Why it cannot run on this device, as far as that shows before anything is sent."""

    def install(self, device: LeasedDevice, shell: Shell) -> Runner: ...


def info_of(workload: Workload) -> WorkloadInfo:
    skipped = {cell: reason for cell in workload.cells if (reason := workload.skip_reason(cell))}
    return WorkloadInfo(workload.target, workload.cells, skipped, workload.foreknown)


def barred_backends(shell: Shell, config: Config, workload: Workload) -> Mapping[str, Fault]:
    if not workload.bundle:
        return {}
    # An override for GpuAcc alone may say where OpenCL is.
    cell = workload.cells[0].with_backend("GpuAcc")
    env = config.settings(cell, Case.named(Kind.TEST, "")).env
    return backend_faults(shell, workload.target, workload.bundle(), env)

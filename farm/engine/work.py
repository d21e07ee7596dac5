"""The units that work is cut into. The scheduler and the workers share them."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from farm.config import Target
from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.core.results import Result, Verdict
from farm.suites.framework import NO_FILTER, SubcaseFilter


class Predecessors(Struct, frozen=True):
    """The cases before some case in a process. All of the process's failures share one tuple."""

    process: tuple[Case, ...] = ()
    count: int = 0

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.process[: self.count]


class Batch(Struct, frozen=True):
    """Cases of one cell that run one after another, with the same settings."""

    cell: Cell
    cases: tuple[Case, ...]
    timeout: float
    env: tuple[tuple[str, str], ...] = ()
    subcases: SubcaseFilter = NO_FILTER
    after: Predecessors = Predecessors()
    """In a retry, the cases that ran before it in the process where it failed."""
    is_probe: bool = False
    """Its cases belong to its cell only if they enter that backend's subcase."""
    is_exit_check: bool = False
    """Its cases have their verdicts. They run only to show how the binary exits after them."""
    is_timing: bool = False
    """Its models have their verdicts. They run only to be timed, alone on their machine."""
    crash: Result | None = None
    """Its cases have their verdicts. They run only for the stack of this crash or hang."""
    setbacks: int = 0
    """How often these cases have been sent out and have come back undone."""
    cut_off_on: tuple[str, ...] = ()
    """In an exit check, the devices that did not get to its end. Their siblings are tried next."""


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


class WorkloadInfo(Struct, frozen=True):
    """All that the scheduler knows of a workload before any device has it."""

    target: Target
    cells: Sequence[Cell]
    skipped: Mapping[Cell, str] = {}
    """The cells in which the config skips all of it, with the reason."""
    foreknown: Contents | None = None
    """Its cases, where it takes no device to find them out."""

    @property
    def is_skipped(self) -> bool:
        return len(self.skipped) == len(self.cells)

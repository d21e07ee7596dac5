"""Running models somewhere, as the code that judges them sees it."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import Any, Protocol

from msgspec import Struct
from numpy.typing import NDArray

from farm.core.errors import DeviceFault
from farm.core.output import Ending
from farm.core.timing import Conditions

Array = NDArray[Any]
Later = Sequence[Sequence[Array]]
"""The inputs or the outputs of each invocation after the first."""


class Stage(StrEnum):
    """A runner's steps with one model."""

    LOAD = "load"
    """Reading the model and making an interpreter for it."""
    CREATE = "create"
    """Making the delegate from its library and options."""
    PREPARE = "prepare"
    """Handing the graph to the delegate, and allocating tensors."""
    INVOKE = "invoke"
    CLOSE = "close"


class Trial(Struct, frozen=True, eq=False):
    """A model to run, with one array for each input of its first subgraph."""

    model: bytes
    inputs: Sequence[Array]
    timed: bool = False
    """Whether to invoke it a few more times, for a rough latency."""
    later: Later = ()
    least: int | None = None
    """How many invocations of the sequence to make however slow they are. None means all."""
    budget: float | None = None
    """Makes it a measurement: the seconds for the invocations after the first."""
    invocations: int = 1
    """The most that a measurement makes."""

    @property
    def sequence(self) -> list[Sequence[Array]]:
        return [self.inputs, *self.later]


class Failure(Struct, frozen=True):
    stage: Stage
    reason: str
    ending: Ending | None = None
    """Set where the process died or was killed, rather than reporting an error."""
    invocation: int = 1
    """The last one that began, counted from 1."""


class Partition(Struct, frozen=True):
    """A node that stands for operators which the delegate took, by its tensors' indices."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Execution(Struct, frozen=True, eq=False):
    outputs: Sequence[Array] = ()
    """Of the first invocation, in the order of the model's outputs."""
    failure: Failure | None = None
    partitions: Sequence[Partition] = ()
    latency: float | None = None
    """Seconds for one invocation of a timed trial."""
    printed: str = ""
    later: Later = ()
    """Fewer than the trial has, where they were slow or the runner is `single`."""
    single: bool = False
    """Whether the runner ignored the trial's later inputs, as one from before sequences does."""
    times: Sequence[float] = ()
    """Seconds for each invocation that ended."""
    kept_budget: bool = False
    """Whether the runner knew a measurement's budget. Only then is there a `peak_memory`."""
    peak_memory: int | None = None
    conditions: Conditions | None = None

    @property
    def sequence(self) -> list[Sequence[Array]]:
        return [self.outputs, *self.later]


class Stalled(DeviceFault):
    """A trial seemed to outlast its timeout, and no try could show that it had had that time."""

    def __init__(self) -> None:
        super().__init__(
            "device-stalls",
            "The device or its link stood still each time that the model ran, so it could not be "
            "timed.",
        )


class Executor(Protocol):
    """One device, runtime, delegate and backend. Its methods raise only a Fault."""

    def reference(self, trials: Sequence[Trial]) -> Iterator[Execution]:
        """In TFLite's own kernels, with no default delegate."""

    def delegated(self, trials: Sequence[Trial]) -> Iterator[Execution]:
        """Never in a process that ran a reference. A crash or a hang costs only its own trial."""


Side = Callable[[Sequence[Trial]], Iterator[Execution]]
"""An executor's `reference` or `delegated`."""

"""Devices as the scheduler knows them, and the orders that it gives. No I/O."""

from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct

from farm.config import DeviceSpec, Target
from farm.core.cells import Case
from farm.core.results import Verdict
from farm.engine.workloads.work import Batch, Workload

_MOST_LOSSES = 20
_MOST_LOSSES_IN_A_ROW = 5


class Link(Enum):
    DOWN = auto()
    """Not yet made, or lost."""
    UP = auto()
    """Being made, or working."""
    ENDED = auto()


class Seat(Struct, eq=False):
    target: Target
    spec: DeviceSpec
    link: Link = Link.DOWN
    busy: int = 0
    """Slots that are taken."""
    supplying: bool = False
    awaited: set[Workload] = set()
    ready: set[Workload] = set()
    refused: set[Workload] = set()
    losses: int = 0
    losses_in_a_row: int = 0
    """With no verdict between them."""
    left_down: bool = False
    """A case took it down, so it is to be recovered even if no work is left."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def keeps_failing(self) -> bool:
        return self.losses >= _MOST_LOSSES or self.losses_in_a_row >= _MOST_LOSSES_IN_A_ROW

    @property
    def is_tidying(self) -> bool:
        return self.link is Link.UP and self.supplying and not self.awaited


class Connect(Struct, frozen=True):
    seat: Seat
    workloads: Sequence[Workload]
    again: bool


class Release(Struct, frozen=True):
    seat: Seat


class Assignment(Struct, eq=False):
    seat: Seat
    workload: Workload
    batch: Batch
    alone: bool
    """Nothing else runs on the device meanwhile."""
    culprits: set[Case]
    """Cases that are known to break later ones."""
    verdicts: dict[Case, Verdict] = {}
    entered: set[Case] = set()
    """Cases that were seen to enter the subcase of the batch's backend."""

    @property
    def slots(self) -> int:
        return self.seat.target.slots if self.alone else 1


Order = Connect | Assignment | Release

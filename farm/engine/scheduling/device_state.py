"""A device as the scheduler knows it."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from farm.config import DeviceSpec, Target
from farm.core.errors import Fault
from farm.engine.messages import Machine

_MOST_LOSSES = 20
_MOST_LOSSES_IN_A_ROW = 5


class Connection(Enum):
    DOWN = auto()
    """Not yet made, or lost."""
    OPENING = auto()
    UP = auto()
    RELEASED = auto()


class DeviceState(Struct, eq=False):
    number: int
    target: Target
    spec: DeviceSpec
    connection: Connection = Connection.DOWN
    machine: Machine | None = None
    """As of its last connection."""
    machines: set[Machine] = set()
    """As of each connection, since a restart gives it a new boot id."""
    busy: int = 0
    """Slots that are taken."""
    installing: bool = False
    awaited: set[int] = set()
    """Like `ready` and `refused`, it holds the numbers of workloads."""
    ready: set[int] = set()
    refused: set[int] = set()
    barred: dict[int, Mapping[str, Fault]] = {}
    """For each workload that it has installed, the backends that it lacks."""
    is_doubted: bool = False
    """It fails cases that its siblings pass, and gets only the work that they cannot do."""
    is_sick: bool = False
    is_taken: bool = False
    """It has not been had yet, and the run is waiting for whoever has it."""
    has_judged: bool = False
    losses: int = 0
    losses_in_a_row: int = 0
    """With no verdict between them."""
    may_have_strays: bool = False
    """It was lost, and nobody has yet ended what it was running."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def keeps_failing(self) -> bool:
        return self.losses >= _MOST_LOSSES or self.losses_in_a_row >= _MOST_LOSSES_IN_A_ROW

    @property
    def has_only_gone_down(self) -> bool:
        return self.losses > 0 and not self.has_judged

    @property
    def is_working(self) -> bool:
        return bool(self.busy) or (self.connection is Connection.UP and self.installing)

    @property
    def is_tidying(self) -> bool:
        return self.connection is Connection.UP and self.installing and not self.awaited

    def can_run(self, workload: int, backend: str) -> bool:
        """As far as is known, and without a wait for whoever else has it."""
        is_away = self.is_taken or self.connection is Connection.RELEASED
        return not (is_away or workload in self.refused or backend in self.barred.get(workload, ()))

    def may_have_strays_on(self, machine: Machine) -> bool:
        assert self.machine
        return self.may_have_strays and not machine.has_restarted_since(self.machine)

    def is_returning_to(self, other: "DeviceState") -> bool:
        """Whether it has yet to come back from a restart of the machine that they share."""
        if self.connection is Connection.UP or not (self.machine and other.machine):
            return False
        was_there = any(map(self.machine.is_same_as, other.machines))
        return was_there and other.machine.has_restarted_since(self.machine)

    def shares_machine_with(self, other: "DeviceState") -> bool:
        if other is self or not (self.machine and other.machine):
            return False
        return self.machine.is_same_as(other.machine)

"""All that passes between the scheduler's thread and the workers' threads.

Devices, workloads and assignments go by their numbers, so that no state is shared.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from farm.config import DeviceSpec, Target
from farm.core.cells import Case
from farm.core.errors import Fault
from farm.core.results import Verdict
from farm.engine.work import Batch, Contents


class Connect(Struct, frozen=True):
    """Reach a device, and install these workloads on it."""

    device: int
    target: Target
    spec: DeviceSpec
    workloads: tuple[int, ...]
    again: bool
    delay_recovery: bool = False
    """A case is suspected of taking it down, and a restart by `recover` would look like proof."""


class Assignment(Struct, frozen=True):
    """Run a batch."""

    device: int
    number: int
    workload: int
    batch: Batch
    alone: bool = False
    """Nothing else runs on the device's machine meanwhile."""
    culprits: frozenset[Case] = frozenset()
    """Cases that are known to break later ones."""


class Release(Struct, frozen=True):
    device: int


Order = Connect | Assignment | Release


class Machine(Struct, frozen=True):
    """What tells whether a device has restarted, and whether two devices are one machine."""

    boot_id: str | None
    lease: str
    """The same for all the devices that reach one workdir."""

    def is_same_as(self, other: "Machine") -> bool:
        return self.lease == other.lease or (bool(self.boot_id) and self.boot_id == other.boot_id)

    def has_restarted_since(self, earlier: "Machine") -> bool:
        return bool(self.boot_id and earlier.boot_id) and self.boot_id != earlier.boot_id


class Connected(Struct, frozen=True):
    device: int
    machine: Machine


class Installed(Struct, frozen=True):
    device: int
    workload: int
    contents: Contents


class Refused(Struct, frozen=True):
    """This device cannot run this workload. Another may."""

    device: int
    workload: int
    fault: Fault


class InstallingEnded(Struct, frozen=True):
    """The last word on a `Connect`, however it went."""

    device: int


class LinkLost(Struct, frozen=True):
    """It comes before the end of any batch that it cuts off."""

    device: int
    fault: Fault


class DeviceFailed(Struct, frozen=True):
    """This device can run nothing more."""

    device: int
    fault: Fault


class Activity(Struct, frozen=True):
    device: int
    text: str
    notable: bool = False


class CaseJudged(Struct, frozen=True):
    """It replaces the assignment's earlier verdict on that case. `not_run` withdraws one."""

    assignment: int
    case: Case
    verdict: Verdict
    culprit: Case | None = None
    """The earlier case that makes this one fail."""


class ModelTimed(Struct, frozen=True):
    assignment: int
    case: Case
    details: Mapping[str, Any]


class StackTaken(Struct, frozen=True):
    assignment: int
    details: Mapping[str, Any]
    """The stack, or why there is none."""


class ProcessExiting(Struct, frozen=True):
    """A process has run these cases to their end, and will run no more."""

    assignment: int
    cases: tuple[Case, ...]


class ExitSeen(Struct, frozen=True):
    """The process that ran these cases got to its exit, and any failure there has been judged."""

    assignment: int
    cases: tuple[Case, ...]


class Stage(Enum):
    LOADING = auto()
    """No case had been seen to start."""
    IN_CASE = auto()
    ELSEWHERE = auto()
    """In the binary's exit, or in the search for what breaks a case."""


class Interruption(Struct, frozen=True):
    """What a batch was seen to be doing when its link was lost."""

    stage: Stage
    case: Case | None = None
    entered_backend: bool = False


class BatchEnded(Struct, frozen=True):
    assignment: int
    interruption: Interruption | None = None


DeviceMessage = (
    Connected | Installed | Refused | InstallingEnded | LinkLost | DeviceFailed | Activity
)
BatchMessage = CaseJudged | ModelTimed | StackTaken | ProcessExiting | ExitSeen | BatchEnded
Message = DeviceMessage | BatchMessage

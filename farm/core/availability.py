"""Whether a device can be had, and if not, who has it. Plain data that survives JSON."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct, to_builtins

RESERVED = "device-reserved"
DISABLED = "device-disabled"
OUT_ON_PURPOSE = (RESERVED, DISABLED)
"""The causes of the problems that a person chose. Such a device is neither lost nor at fault."""


class Availability(StrEnum):
    FREE = "free"
    BUSY = "busy"
    RESERVED = "reserved"
    DISABLED = "disabled"
    UNREACHABLE = "unreachable"


class Loss(Struct, frozen=True):
    """A stored run in which a device dropped its link, or could not be reached."""

    run: str
    started: datetime
    cause: str
    message: str


class DeviceStatus(Struct, frozen=True):
    """Its texts come from users and devices, so escape them."""

    target: str
    name: str
    state: Availability
    holder: str | None = None
    """Who uses, reserved or disabled it."""
    since: datetime | None = None
    until: datetime | None = None
    """When its reservation runs out."""
    reason: str | None = None
    """The holder's purpose, or why it cannot be reached."""
    yours: bool = False
    """Whether the reservation is the asker's own."""
    reachable: bool | None = None
    """None where it was not asked."""
    in_use_by: str | None = None
    """The controller that has its lease, which a reserved or disabled device may have too."""
    losses: tuple[Loss, ...] = ()
    """The recent ones, newest first."""
    worker: str | None = None
    """The one that serves it, where a server tells of it."""


class WorkerStatus(Struct, frozen=True):
    name: str
    online: bool
    last_seen: datetime | None = None
    """None if it has a token, and has not called since the server started."""
    farm_version: str | None = None
    error: str | None = None
    """Why it cannot tell its devices."""


def statuses_as_json(
    statuses: Sequence[DeviceStatus], workers: Sequence[WorkerStatus] = ()
) -> dict[str, object]:
    told = {"devices": to_builtins(list(statuses))}
    return {**told, "workers": to_builtins(list(workers))} if workers else told

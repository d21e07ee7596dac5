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


def statuses_as_json(statuses: Sequence[DeviceStatus]) -> dict[str, object]:
    return {"devices": to_builtins(list(statuses))}

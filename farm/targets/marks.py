"""What people leave on a device for every controller: that it is reserved, or disabled.

A mark is a symlink beside the lease, with JSON for its text, so it is made atomically and needs no
room on a full disk. Its times are by the controllers' clocks, since a board's may be wrong or
reset. Any user of the device can write one, so it is only ever decoded and shown.
"""

import getpass
import hashlib
import os
import socket
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, json

from farm.core.availability import DISABLED, RESERVED
from farm.core.errors import DeviceFault

LONGEST_REASON = 500
"""In bytes. Some file systems allow a symlink only 1,024."""

_Time = Annotated[int, Meta(ge=0, le=10**11)]


class MarkKind(StrEnum):
    RESERVED = "reserved"
    DISABLED = "disabled"


def user_at_host() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # CI often runs a container as a user that has no name.
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


class Person(Struct, frozen=True):
    """Who can hold a reservation: one user, on one host, with one state folder."""

    name: str
    state: str | None = None
    """A hash of the folder's path. A command that has no state folder stands for all of them."""

    @classmethod
    def here(cls, state_dir: Path | None) -> "Person":
        if state_dir is None:
            return cls(user_at_host())
        path = os.fsencode(os.path.realpath(state_dir))
        return cls(user_at_host(), hashlib.sha256(path).hexdigest()[:16])

    def made(self, mark: "Mark") -> bool:
        return self.name == mark.by.name and self.state in (None, mark.by.state)


class Mark(Struct, frozen=True):
    by: Person
    start: _Time
    end: _Time | None = None
    reason: str = ""

    @classmethod
    def decode(cls, text: str) -> "Mark | None":
        try:
            return json.decode(text, type=cls)
        except (DecodeError, RecursionError):
            return None

    def encode(self) -> str:
        return json.encode(self).decode()

    @property
    def since(self) -> datetime:
        return datetime.fromtimestamp(self.start, UTC)

    @property
    def until(self) -> datetime | None:
        return None if self.end is None else datetime.fromtimestamp(self.end, UTC)

    @property
    def has_run_out(self) -> bool:
        return self.until is not None and self.until <= datetime.now(UTC)

    def __str__(self) -> str:
        span = (
            f"until {local_time(self.until)}" if self.until else f"since {local_time(self.since)}"
        )
        # A backtick would let a reason pass for one of farm's own commands in a message.
        text = f"by {self.by.name} {span}" + (f' ("{self.reason}")' if self.reason else "")
        return "".join(each if each.isprintable() else " " for each in text).replace("`", "'")


class Marks(Struct, frozen=True):
    """Those in force."""

    reserved: Mark | None = None
    disabled: Mark | None = None

    @classmethod
    def decode(cls, reserved: str, disabled: str) -> "Marks":
        reservation = Mark.decode(reserved)
        if reservation and reservation.has_run_out:
            reservation = None
        return cls(reservation, Mark.decode(disabled))

    def require_open_to(self, person: Person | None, device: str) -> None:
        """Raises DeviceFault where they keep this person out."""
        if self.disabled:
            raise disabled_fault(device, self.disabled)
        if self.reserved and not (person and person.made(self.reserved)):
            elsewhere = person and person.name == self.reserved.by.name
            where = ", from another state folder" if elsewhere else ""
            raise DeviceFault(
                RESERVED,
                f"{device} is reserved {self.reserved}{where}. Wait until then, or ask for it.",
            )


def disabled_fault(device: str, mark: Mark) -> DeviceFault:
    return DeviceFault(DISABLED, f"{device} is disabled {mark}.")

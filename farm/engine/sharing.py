"""Seeing who has each device, and reserving or disabling one. None of it takes a lease."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import ceil
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from farm.config import DeviceSpec, Target
from farm.core.availability import RESERVED, Availability, DeviceStatus
from farm.core.errors import DeviceFault, UsageError
from farm.engine.disabling import DisabledNote, Note, keeps_marks
from farm.engine.leasing import placed
from farm.targets.asking import ANSWER_WITHIN, Inquiry
from farm.targets.leases import Lease, LeaseState
from farm.targets.marks import LONGEST_REASON, Mark, MarkKind, Marks, Person

_PATIENCE = 30.0
"""Seconds for a change that only the device can record."""


def ask_devices(
    targets: Sequence[Target], state_dir: Path, *, settle: bool = False
) -> list[DeviceStatus]:
    """All at once. It writes nothing, unless it is to `settle` the state folder's notes."""
    devices = [(each.name, SharedDevice(s, state_dir)) for each in targets for s in each.devices]
    with ThreadPoolExecutor(max(len(devices), 1)) as pool:
        return list(pool.map(lambda it: it[1].status(it[0], settle=settle), devices))


class SharedDevice:
    """One device, as the user of one state folder sees it."""

    def __init__(self, spec: DeviceSpec, state_dir: Path) -> None:
        self.name = spec.name
        self._spec = placed(spec, state_dir)
        self._person = Person.here(state_dir)
        self._note = DisabledNote(state_dir, self._spec)

    def status(self, target: str, *, settle: bool) -> DeviceStatus:
        status = DeviceStatus(target, self.name, Availability.DISABLED)
        if not self._spec.enabled:
            return replace(status, reason="enabled: false in the config")
        try:
            note = self._note.read()
        except DeviceFault as fault:
            return replace(status, reason=str(fault))
        try:
            marks, user = self._look(settle)
        except DeviceFault as fault:
            status = replace(status, reachable=False)
            if note:
                return _with_mark(status, note.mark)
            return replace(status, state=Availability.UNREACHABLE, reason=str(fault))

        status = replace(status, reachable=True, in_use_by=user and user.holder.description)
        if disabled := note.mark if note and not note.is_on_device else marks.disabled:
            return _with_mark(status, disabled)
        if marks.reserved:
            yours = self._person.made(marks.reserved)
            status = replace(status, state=Availability.RESERVED, yours=yours)
            return _with_mark(status, marks.reserved)
        if user:
            who, _, purpose = user.holder.description.partition(", ")
            status = replace(status, holder=who, since=user.since, reason=purpose or None)
        return replace(status, state=Availability.BUSY if user else Availability.FREE)

    def reserve(self, seconds: float, reason: str | None) -> tuple[Mark, str | None]:
        """Gives the reservation, and who may still finish their work there."""
        _check_reason(reason or "")
        if not keeps_marks(self._spec):
            raise UsageError(f"{self.name} needs no reserving: each run has its own container.")
        self._note.require_enabled()

        def reserving(lease: Lease) -> Mark:
            while True:
                lease.marks.require_open_to(self._person, self.name)
                now = time.time()
                mark = lease.marks.reserved or Mark(self._person, int(now))
                why = mark.reason if reason is None else reason
                mark = replace(mark, end=ceil(now + seconds), reason=why)
                if lease.set_mark(MarkKind.RESERVED, mark):
                    return mark
                lease.look()

        with Inquiry(self._spec, _PATIENCE) as inquiry:
            return inquiry.ask(reserving), _description(_user(inquiry))

    def release(self, *, force: bool) -> Mark | None:
        """Gives the reservation that has ended, if there was one."""

        def check(mark: Mark) -> None:
            if not (force or self._person.made(mark)):
                raise DeviceFault(
                    RESERVED,
                    f"{self.name} is reserved {mark}, and not by you from this state folder. "
                    "Add --force to end that anyway.",
                )

        with Inquiry(self._spec, _PATIENCE) as inquiry:
            return inquiry.ask(lambda lease: _remove(lease, MarkKind.RESERVED, check))

    def disable(self, reason: str) -> tuple[DeviceFault | None, str | None]:
        """Gives what kept the device from being marked, and who may still finish their work."""
        _check_reason(reason)
        self._note.write(Note(Mark(self._person, int(time.time()), None, reason), False))
        if not keeps_marks(self._spec):
            return None, None
        try:
            with Inquiry(self._spec) as inquiry:
                inquiry.ask(self._note.settle)
                return None, _description(_user(inquiry))
        except DeviceFault as fault:
            return fault, None

    def enable(self) -> Mark | None:
        """Gives the mark that it removed, if there was one."""
        if not self._spec.enabled:
            raise UsageError(f"{self.name} has `enabled: false` in the config. Remove that there.")
        note = None
        with suppress(DeviceFault):  # One that cannot be read goes too.
            note = self._note.read()
        only_here = note.mark if note and not note.is_on_device else None
        removed = None
        try:
            if keeps_marks(self._spec):
                with Inquiry(self._spec, ANSWER_WITHIN if only_here else _PATIENCE) as inquiry:
                    removed = inquiry.ask(lambda lease: _remove(lease, MarkKind.DISABLED))
        except DeviceFault as fault:
            if not only_here:
                message = f"{self.name} can be enabled only once it answers. {fault}"
                raise DeviceFault(fault.cause, message) from None
        self._note.write(None)
        return removed or only_here

    def _look(self, settle: bool) -> tuple[Marks, LeaseState | None]:
        with Inquiry(self._spec) as inquiry:
            marks = inquiry.ask(lambda lease: lease.marks)
            if settle:
                inquiry.ask(self._note.settle)
            return marks, inquiry.ask(Lease.user)


def _remove(
    lease: Lease, kind: MarkKind, check: Callable[[Mark], None] = lambda mark: None
) -> Mark | None:
    while mark := lease.marks.reserved if kind is MarkKind.RESERVED else lease.marks.disabled:
        check(mark)
        if lease.set_mark(kind, None):
            return mark
        lease.look()
    return None


def _user(inquiry: Inquiry) -> LeaseState | None:
    """After a change, which stands whether or not the device still answers."""
    with suppress(DeviceFault):
        return inquiry.ask(Lease.user)
    return None


def _description(user: LeaseState | None) -> str | None:
    return user.holder.description if user else None


def _with_mark(status: DeviceStatus, mark: Mark) -> DeviceStatus:
    return replace(
        status, holder=mark.by.name, since=mark.since, until=mark.until, reason=mark.reason or None
    )


def _check_reason(reason: str) -> None:
    if any("\ud800" <= each <= "\udfff" for each in reason):
        raise UsageError("The reason is not valid UTF-8.")
    if len(json.encode(reason)) > LONGEST_REASON + len('""'):
        raise UsageError(f"The reason is too long. Keep it within {LONGEST_REASON} bytes.")

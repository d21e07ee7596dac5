"""The state folder's own note that a device is disabled, which holds while the device is dead."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote

from msgspec import DecodeError, Struct, json, to_builtins

from farm.config import DeviceSpec, DockerSpec
from farm.core.availability import DISABLED
from farm.core.errors import DeviceFault, UsageError
from farm.targets.asking import Inquiry
from farm.targets.leases import Lease
from farm.targets.marks import Mark, MarkKind, disabled_fault

_ADDRESS = ("name", "host", "port", "serial", "adb_server", "via", "image", "workdir")


def address_of(spec: DeviceSpec) -> str:
    """The same for the entries of several targets that mean one device."""
    return json.encode([to_builtins(getattr(spec, key, None)) for key in _ADDRESS]).decode()


def keeps_marks(spec: DeviceSpec) -> bool:
    """A container's files end with it, unless they are on a volume."""
    if not isinstance(spec, DockerSpec):
        return True
    return any(Path(spec.workdir or "").is_relative_to(each.inside) for each in spec.volumes)


@contextmanager
def offering_to_enable(target: str, spec: DeviceSpec) -> Iterator[None]:
    """Adds the remedy to a disabled device's fault. Only with its target is its name unique."""
    try:
        yield
    except DeviceFault as fault:
        if fault.cause != DISABLED or not spec.enabled:
            raise
        command = f"farm enable {quote(f'{target}/{spec.name}')}"
        raise DeviceFault(DISABLED, f"{fault} Put it back with `{command}`.") from None


class Note(Struct, frozen=True):
    mark: Mark
    is_on_device: bool


class DisabledNote:
    def __init__(self, state_dir: Path, spec: DeviceSpec) -> None:
        name = hashlib.sha256(address_of(spec).encode()).hexdigest()[:16]
        self._file = state_dir / "disabled" / f"{name}.json"
        self._spec = spec

    def read(self) -> Note | None:
        try:
            return json.decode(self._file.read_bytes(), type=Note)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, DecodeError) as error:
            raise DeviceFault(
                DISABLED,
                f"{self._spec.name} was disabled, and {self._file} cannot be read: {error}.",
            ) from None

    def write(self, note: Note | None) -> None:
        try:
            if note is None:
                self._file.unlink(missing_ok=True)
                return
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft = self._file.with_suffix(f".{os.urandom(4).hex()}")
            draft.write_bytes(json.encode(note))
            draft.replace(self._file)
        except OSError as error:
            raise UsageError(f"Cannot write {self._file}: {error.strerror}.") from None

    def settle(self, lease: Lease) -> Mark | None:
        """Tell a device that does not know yet, or learn that it was enabled. Gives the mark."""
        note = self.read()
        if note and not note.is_on_device:
            if keeps_marks(self._spec) and lease.set_mark(MarkKind.DISABLED, note.mark):
                self.write(Note(note.mark, is_on_device=True))
            return note.mark
        if note and not lease.marks.disabled:
            self.write(None)
        return lease.marks.disabled

    def require_enabled(self) -> None:
        """Raises DeviceFault. Only a device that has a note is asked, and only briefly."""
        if not self._spec.enabled:
            raise DeviceFault(DISABLED, f"{self._spec.name} has `enabled: false` in the config.")
        if note := self.read():
            mark: Mark | None = note.mark
            if keeps_marks(self._spec):
                with suppress(DeviceFault), Inquiry(self._spec) as inquiry:
                    mark = inquiry.ask(self.settle)
            if mark:
                raise disabled_fault(self._spec.name, mark)

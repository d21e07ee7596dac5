"""One device for as long as its link lasts: its lease, its workdir and what is deployed there."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.config import Config, DeviceSpec, LocalSpec, Target
from farm.core.errors import DeviceFault
from farm.core.events import DeviceBusy, Listener
from farm.engine.disabling import DisabledNote, offering_to_enable
from farm.engine.request import DEFAULT_WAIT
from farm.targets import housekeeping
from farm.targets.deploy import already_whole, deploy, root_of
from farm.targets.device_log import DeviceLog
from farm.targets.launch import Site, driver_folder
from farm.targets.leases import Holder
from farm.targets.marks import Person
from farm.targets.session import Session
from farm.targets.shell import Shell

WAITING = "waiting for "
"""How a device's activity starts while another controller has it."""

_INSTALLING = 1
"""The shells that a run has on a device besides those of its slots."""

Teller = Callable[[str, bool], None]
"""Hears what a device is doing, and whether that is worth a line in a log."""


class SharedWorkdir(Struct):
    """One workdir's bundles, shared by the targets that reach it.

    Each is deployed only once: a second time would sweep away the files of a running test.
    """

    deploying: threading.Lock = field(default_factory=threading.Lock)
    deployed: set[str] = set()
    users: int = 0


class SharedLease(Struct):
    """A controller's hold on a machine, which it may have under several logins."""

    joining: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0


class RunContext(Struct, frozen=True):
    """What all the leased devices of one controller share."""

    config: Config
    state_dir: Path
    holder: Holder
    wait: float = DEFAULT_WAIT
    """Seconds to wait for a device that another controller has."""
    workdirs: dict[str, SharedWorkdir] = {}
    leases: dict[str, SharedLease] = {}
    has_left_any: threading.Event = field(default_factory=threading.Event)
    """Until it is set, none of them can have freed a lease that another has just joined."""
    keeps_state: bool = True
    """If not, `state_dir` is no lab's, and says nothing of whose reservations are open to it."""
    is_for_others: bool = False
    """A worker runs for anyone who has a token, so no reservation is open to it."""

    @property
    def person(self) -> Person | None:
        if self.is_for_others:
            return None
        return Person.here(self.state_dir if self.keeps_state else None)


def placed(spec: DeviceSpec, state_dir: Path) -> DeviceSpec:
    if isinstance(spec, LocalSpec) and spec.workdir is None:
        return replace(spec, workdir=str(state_dir.absolute() / "work"))
    return spec


def telling(listener: Listener, target: Target, spec: DeviceSpec) -> Teller:
    return lambda text, notable: listener(DeviceBusy(target.name, spec.name, text, notable))


class LeasedDevice:
    def __init__(
        self,
        context: RunContext,
        target: Target,
        spec: DeviceSpec,
        teller: Teller = lambda *_: None,
    ) -> None:
        self.target = target
        self.name = spec.name
        self._teller = teller
        self._context = context
        self._spec = placed(spec, context.state_dir)
        word = hashlib.sha256(f"{target.name}\0{spec.name}".encode()).hexdigest()[:8]
        self.session = Session(self._spec, context.holder, word, shells=_INSTALLING + target.slots)
        self.log = DeviceLog(self.session)
        self.fetched: dict[str, Path | None] = {}
        """The host's copies of the device's libraries, by their paths there."""
        self._shared = SharedWorkdir()
        self._lease = SharedLease()
        self._has_joined = False
        self._awaited = ""

    def begin(self, *, again: bool = False) -> None:
        """Connect, and take the lease. Raises DeviceFault."""
        self._refuse_workdir_in_bundle()
        context = self._context
        with offering_to_enable(self.target.name, self._spec):
            DisabledNote(context.state_dir, self._spec).require_enabled()
            self.session.begin(context.wait, self._waiting, context.person, self._join, again=again)

    def close(self) -> None:
        """Kill what still runs on the device, and give it up."""
        with self._lease.joining:
            self._context.has_left_any.set()
            if self._has_joined:
                self._shared.users -= 1
                self._lease.users -= 1
                self._has_joined = False
            self.session.end(last=not self._shared.users, keep_shared=bool(self._lease.users))

    def tell(self, activity: str, *, notable: bool = False) -> None:
        self._teller(activity, notable)

    def recognise(self, shell: Shell, bundles: Iterable[Bundle]) -> None:
        """Find in one round trip which are there already. To `deploy` those then costs none."""
        workdir, shared = self.session.workdir, self._shared
        with shared.deploying:
            if new := {each.hash: each for each in bundles if each.hash not in shared.deployed}:
                marking = housekeeping.marking_if_there(workdir, new)
                whole = already_whole(shell, workdir, list(new.values()), marking)
                shared.deployed.update(each.hash for each in whole)

    def deploy(self, shell: Shell, bundle: Bundle, label: str) -> Site:
        workdir = self.session.workdir
        with self._shared.deploying:
            if bundle.hash not in self._shared.deployed:
                try:
                    self._deploy(shell, bundle, label)
                except DeviceFault as fault:
                    if fault.cause != "disk-full":
                        raise
                    self._remove_unused(shell, days=0)
                    self._deploy(shell, bundle, label)
                self._shared.deployed.add(bundle.hash)
        drivers = driver_folder(self.target.platform)
        return Site(root_of(workdir, bundle), bundle.library_dirs, self.target.launcher, drivers)

    def tidy(self, shell: Shell, days: int, *, dry_run: bool = False) -> list[str]:
        """Remove the bundles that no run has wanted for `days`, and give their hashes."""
        with self._shared.deploying:
            return self._remove_unused(shell, days, dry_run)

    def _join(self) -> bool:
        """Count it among the lease's users, unless the last of those has just freed the lease."""
        session = self.session
        self._lease = self._context.leases.setdefault(session.shared_identity, SharedLease())
        self._shared = self._context.workdirs.setdefault(session.identity, SharedWorkdir())
        with self._lease.joining:
            if self._context.has_left_any.is_set() and not session.has_lease():
                return False
            if not self._shared.users:
                self._shared.deployed.clear()  # A device that went down may have lost files.
            self._shared.users += 1
            self._lease.users += 1
            self._has_joined = True
        return True

    def _deploy(self, shell: Shell, bundle: Bundle, label: str) -> None:
        housekeeping.mark_used(shell, self.session.workdir, bundle.hash)
        deploy(shell, self.session.workdir, bundle, self._progress(label))

    def _remove_unused(self, shell: Shell, days: int, dry_run: bool = False) -> list[str]:
        workdir = self.session.workdir
        unused = housekeeping.unused_bundles(shell, workdir, days, self._shared.deployed)
        if not dry_run:
            housekeeping.remove_bundles(shell, workdir, unused)
        return unused

    def _waiting(self, holder: str) -> None:
        if holder != self._awaited:
            self._awaited = holder
            self.tell(f"{WAITING}{holder}", notable=True)

    def _refuse_workdir_in_bundle(self) -> None:
        target, spec = self.target, self._spec
        if not (isinstance(spec, LocalSpec) and spec.workdir and target.bundle):
            return
        for folder in self._context.config.bundle_paths(target):
            if Path(os.path.realpath(spec.workdir)).is_relative_to(os.path.realpath(folder)):
                raise DeviceFault(
                    "workdir-unusable",
                    f"The workdir {spec.workdir} is inside the bundle {folder}, which would grow "
                    "with each run. Keep `workdir` and the state folder outside the bundle.",
                )

    def _progress(self, label: str) -> Callable[[int, int], None]:
        return lambda sent, total: self.tell(
            f"sending {label}: {sent / 1e6:.0f} of {total / 1e6:.0f} MB"
        )

"""One device for as long as its link lasts: its lease, its workdir and what is deployed there."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.config import Config, DeviceSpec, LocalSpec, Target
from farm.core.errors import DeviceFault
from farm.core.events import DeviceBusy, Listener
from farm.targets import housekeeping
from farm.targets.deploy import deploy, root_of
from farm.targets.device_log import DeviceLog
from farm.targets.launch import Site, driver_folder
from farm.targets.leases import Holder
from farm.targets.session import Session
from farm.targets.shell import Shell

DEFAULT_WAIT = 600.0


class Depot(Struct):
    """One workdir's bundles, shared by the targets that reach it.

    Each is deployed only once: a second time would sweep away the files of a running test.
    """

    stocking: threading.Lock = field(default_factory=threading.Lock)
    deployed: set[str] = set()
    door: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    turns: threading.Condition = field(default_factory=threading.Condition)
    running: list[bool] = []
    """For each batch under way, whether it is to be alone."""


class Tenancy(Struct, frozen=True):
    """What all the stations of one controller share."""

    config: Config
    state_dir: Path
    holder: Holder
    wait: float = DEFAULT_WAIT
    """Seconds to wait for a device that another controller has."""
    emit: Listener = lambda event: None
    depots: dict[str, Depot] = {}

    def placed(self, spec: DeviceSpec) -> DeviceSpec:
        if isinstance(spec, LocalSpec) and spec.workdir is None:
            return replace(spec, workdir=str(self.state_dir.absolute() / "work"))
        return spec


class Station:
    def __init__(self, tenancy: Tenancy, target: Target, spec: DeviceSpec) -> None:
        self.target = target
        self.name = spec.name
        self.state_dir = tenancy.state_dir
        self._tenancy = tenancy
        self._spec = tenancy.placed(spec)
        seat = hashlib.sha256(f"{target.name}\0{spec.name}".encode()).hexdigest()[:8]
        self.session = Session(self._spec, tenancy.holder, seat)
        self.log = DeviceLog(self.session)
        self._depot = Depot()
        self._inside = False
        self._awaited = ""

    def begin(self, *, again: bool = False) -> None:
        """Connect, and take the lease. Raises DeviceFault."""
        self._refuse_workdir_in_bundle()
        session = self.session
        session.begin(self._tenancy.wait, self._waiting, again=again)
        self._depot = self._tenancy.depots.setdefault(session.identity, Depot())
        with self._depot.door:
            session.confirm()
            if not self._depot.users:
                self._depot.deployed.clear()  # A device that went down may have lost files.
            self._depot.users += 1
            self._inside = True
            session.ask(housekeeping.renew_scratch(session.workdir, self._tenancy.holder.token), 60)

    def close(self) -> None:
        """Kill what still runs on the device, and give it up."""
        with self._depot.door:
            self._depot.users -= self._inside
            self._inside = False
            self.session.end(last=not self._depot.users)

    @contextmanager
    def turn(self, alone: bool) -> Iterator[None]:
        """The scheduler keeps a batch `alone` in its target, but others may share the device."""
        depot = self._depot
        with depot.turns:
            depot.turns.wait_for(lambda: not (depot.running if alone else any(depot.running)))
            depot.running.append(alone)
        try:
            yield
        finally:
            with depot.turns:
                depot.running.remove(alone)
                depot.turns.notify_all()

    def tell(self, activity: str, *, notable: bool = False) -> None:
        self._tenancy.emit(DeviceBusy(self.target.name, self.name, activity, notable))

    def deploy(self, shell: Shell, bundle: Bundle, label: str) -> Site:
        workdir = self.session.workdir
        with self._depot.stocking:
            if bundle.hash not in self._depot.deployed:
                try:
                    self._deploy(shell, bundle, label)
                except DeviceFault as fault:
                    if fault.cause != "disk-full":
                        raise
                    self._remove_unused(shell, days=0)
                    self._deploy(shell, bundle, label)
                self._depot.deployed.add(bundle.hash)
        drivers = driver_folder(self.target.platform)
        return Site(root_of(workdir, bundle), bundle.library_dirs, self.target.launcher, drivers)

    def tidy(self, shell: Shell, days: int, *, dry_run: bool = False) -> list[str]:
        """Remove the bundles that no run has wanted for `days`, and give their hashes."""
        with self._depot.stocking:
            return self._remove_unused(shell, days, dry_run)

    def _deploy(self, shell: Shell, bundle: Bundle, label: str) -> None:
        housekeeping.mark_used(shell, self.session.workdir, bundle.hash)
        deploy(shell, self.session.workdir, bundle, self._progress(label))

    def _remove_unused(self, shell: Shell, days: int, dry_run: bool = False) -> list[str]:
        workdir = self.session.workdir
        unused = housekeeping.unused_bundles(shell, workdir, days, self._depot.deployed)
        if not dry_run:
            housekeeping.remove_bundles(shell, workdir, unused)
        return unused

    def _waiting(self, holder: str) -> None:
        if holder != self._awaited:
            self._awaited = holder
            self.tell(f"waiting for {holder}", notable=True)

    def _refuse_workdir_in_bundle(self) -> None:
        target, spec = self.target, self._spec
        if not (isinstance(spec, LocalSpec) and spec.workdir and target.bundle):
            return
        for tflite in target.tflite:
            folder = target.bundle.path_for(target.platform, tflite)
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

"""One device for the length of a run: its link, its workdir and what is deployed there."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from farm.bundles import Bundle
from farm.config import DeviceSpec, LocalSpec, Target
from farm.core.device import Channel
from farm.core.errors import DeviceFault, DeviceLost
from farm.core.events import DeviceBusy, Listener
from farm.targets import connect
from farm.targets.deploy import deploy, root_of
from farm.targets.launch import Site
from farm.targets.shadows import refuse_shadows
from farm.targets.shell import Shell
from farm.targets.workdir import identify_workdir, prepare_workdir


@dataclass(slots=True)
class Depot:
    """One workdir's bundles, shared by the targets that reach it.

    Each is deployed once a run: a second time would sweep away the files of a running test.
    """

    lock: threading.Lock = field(default_factory=threading.Lock)
    deployed: set[str] = field(default_factory=set)


class Station:
    def __init__(
        self,
        target: Target,
        spec: DeviceSpec,
        state_dir: Path,
        depots: dict[str, Depot],
        emit: Listener,
    ) -> None:
        if isinstance(spec, LocalSpec) and spec.workdir is None:
            spec = replace(spec, workdir=str(state_dir.absolute() / "work"))
        self.target = target
        self.name = spec.name
        self.workdir = ""
        self._spec = spec
        self._device = connect(spec)
        self._depots = depots
        self._identity = ""
        self._emit = emit
        self._closed = False

    @property
    def scratch(self) -> str:
        return f"{self.workdir}/tmp"

    def open(self, timeout: float) -> Channel:
        """As a Device's, but a station stays closed, so that no work starts after a run's end."""
        if not self._closed:
            channel = self._device.open(timeout)
            if not self._closed:
                return channel
            channel.close()
        raise DeviceLost(f"{self.name} is no longer in use.")

    def close(self) -> None:
        self._closed = True
        self._device.close()

    def tell(self, activity: str) -> None:
        self._emit(DeviceBusy(self.target.name, self.name, activity))

    def prepare(self, shell: Shell) -> None:
        self.tell("connecting")
        self._refuse_workdir_in_bundle()
        workdir = prepare_workdir(shell, self._spec)
        self._identity = identify_workdir(shell, workdir)
        self.workdir = workdir

    def deploy(self, shell: Shell, bundle: Bundle, label: str) -> Site:
        depot = self._depots.setdefault(self._identity, Depot())
        with depot.lock:
            if bundle.hash not in depot.deployed:
                deploy(shell, self.workdir, bundle, self._progress(label))
                depot.deployed.add(bundle.hash)
        return Site(root_of(self.workdir, bundle), bundle.library_dirs, self.target.launcher)

    def check_libraries(self, shell: Shell, bundle: Bundle, program: str) -> None:
        """Raises BundleFault if a deployed program would load others than the bundle's."""
        if self.target.platform.os != "android":  # Its loader ignores DT_RPATH.
            refuse_shadows(shell, root_of(self.workdir, bundle), bundle, program)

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

"""One device for the length of a run: its link, its workdir and what is deployed there."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from farm.bundles import Bundle
from farm.config import DeviceSpec, LocalSpec, Target
from farm.core.device import Channel
from farm.core.errors import DeviceLost
from farm.core.events import DeviceBusy, Listener
from farm.targets import connect
from farm.targets.deploy import deploy
from farm.targets.launch import Site
from farm.targets.shell import Shell
from farm.targets.workdir import prepare_workdir


@dataclass(slots=True)
class Depot:
    """One workdir's bundles, shared by the targets that name the same machine.

    Each is deployed once a run: a second time would sweep away the files of a running test.
    """

    lock: threading.Lock = field(default_factory=threading.Lock)
    roots: dict[str, str] = field(default_factory=dict)


class Station:
    def __init__(
        self,
        target: Target,
        spec: DeviceSpec,
        state_dir: Path,
        depots: dict[DeviceSpec, Depot],
        emit: Listener,
    ) -> None:
        if isinstance(spec, LocalSpec) and spec.workdir is None:
            spec = replace(spec, workdir=str(state_dir.absolute() / "work"))
        self.target = target
        self.name = spec.name
        self.workdir = ""
        self._spec = spec
        self._device = connect(spec)
        self._depot = depots.setdefault(replace(spec, name=""), Depot())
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
        self.workdir = prepare_workdir(shell, self._spec)

    def deploy(self, shell: Shell, bundle: Bundle, label: str) -> Site:
        with self._depot.lock:
            if bundle.hash not in self._depot.roots:
                deployment = deploy(shell, self.workdir, bundle, self._progress(label))
                self._depot.roots[bundle.hash] = deployment.root
        return Site(self._depot.roots[bundle.hash], bundle.library_dirs, self.target.launcher)

    def _progress(self, label: str) -> Callable[[int, int], None]:
        return lambda sent, total: self.tell(
            f"sending {label}: {sent / 1e6:.0f} of {total / 1e6:.0f} MB"
        )

"""Reaching a device, and trying again while there is hope."""

import threading
from time import monotonic

from farm.config import AdbSpec, DeviceSpec, SshSpec, Target
from farm.core.errors import DeviceFault, DeviceLost
from farm.engine.crews.station import Station, Tenancy
from farm.engine.host import run_on_host

# A device that is starting up refuses logins for a while.
_WANTS_RECOVERY = ("device-lost", "unreachable", "offline")
_MAY_PASS = (*_WANTS_RECOVERY, "unauthorized", "auth-failed", "login-no-shell")
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 15.0


def is_loss(fault: Exception) -> bool:
    """Whether it means that the link to a device that was working is gone."""
    return isinstance(fault, DeviceFault) and fault.cause in _MAY_PASS


class Connector:
    def __init__(self, tenancy: Tenancy, target: Target, spec: DeviceSpec) -> None:
        self._tenancy = tenancy
        self._target = target
        self._spec = spec
        self._station: Station | None = None
        self._hung_up = threading.Event()

    def connect(self, *, again: bool) -> Station:
        """A device that has not answered yet is tried once, unless it has a `recover` command."""
        try:
            return self._try(again)
        except DeviceFault as fault:
            recoverable = self._spec.recover and fault.cause in _WANTS_RECOVERY
            if not (recoverable or isinstance(fault, DeviceLost) or (again and is_loss(fault))):
                raise
            return self._persist(fault, self._recover() if recoverable else "")

    def hang_up(self) -> None:
        self._hung_up.set()
        if self._station:
            self._station.close()

    def _persist(self, fault: DeviceFault, recovery: str) -> Station:
        patience = self._target.reconnect
        end, pause = monotonic() + patience, _FIRST_PAUSE
        while (left := end - monotonic()) > 0 and not self._hung_up.wait(min(pause, left)):
            try:
                return self._try(again=True)
            except DeviceFault as next_fault:
                if not is_loss(next_fault):
                    raise
                fault, pause = next_fault, min(2 * pause, _LONGEST_PAUSE)
        raise DeviceLost(
            f"{self._spec.name} did not come back within {patience:g} s, and is set aside for "
            f"this run. {recovery}{fault}"
        )

    def _try(self, again: bool) -> Station:
        station = self._station = Station(self._tenancy, self._target, self._spec)
        station.tell("reconnecting" if again else "connecting")
        try:
            if self._hung_up.is_set():
                raise DeviceFault("interrupted", f"{station.name} is no longer in use.")
            station.begin(again=again)
        except DeviceFault:
            station.close()
            raise
        return station

    def _recover(self) -> str:
        """A sentence on how it went."""
        spec = self._spec
        assert spec.recover and self._station
        if self._hung_up.is_set():
            return ""
        self._station.tell("running its recover command", notable=True)
        env = {
            "FARM_TARGET": self._target.name,
            "FARM_DEVICE": spec.name,
            "FARM_HOST": spec.host if isinstance(spec, SshSpec) else "",
            "FARM_SERIAL": spec.serial if isinstance(spec, AdbSpec) else "",
        }
        trouble = run_on_host(spec.recover, self._tenancy.config.path.parent, env)
        return f"Its `recover` command {trouble or 'ran'}. "

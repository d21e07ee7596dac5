"""Reaching a device, and trying again while there is hope."""

import threading
from collections.abc import Callable
from time import monotonic

from farm.config import AdbSpec, DeviceSpec, SshSpec, Target
from farm.core.errors import DeviceFault, DeviceLost
from farm.engine.host import HostCommand
from farm.engine.leasing import LeasedDevice, RunContext, Teller

# A device that is starting up refuses logins for a while.
_WANTS_RECOVERY = ("device-lost", "unreachable", "offline")
_MAY_PASS = (*_WANTS_RECOVERY, "unauthorized", "auth-failed", "login-no-shell")
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 15.0
_TIME_BEFORE_RECOVERY = 10.0


def is_loss(fault: Exception) -> bool:
    """Whether it means that the link to a device that was working is gone."""
    return isinstance(fault, DeviceFault) and fault.cause in _MAY_PASS


class Connector:
    def __init__(
        self, context: RunContext, target: Target, spec: DeviceSpec, teller: Teller
    ) -> None:
        self._teller = teller
        env = {
            "FARM_TARGET": target.name,
            "FARM_DEVICE": spec.name,
            "FARM_HOST": spec.host if isinstance(spec, SshSpec) else "",
            "FARM_SERIAL": spec.serial if isinstance(spec, AdbSpec) else "",
        }
        self._recovery = HostCommand(spec.recover or "", context.config.path.parent, env)
        self._context = context
        self._target = target
        self._spec = spec
        self._device: LeasedDevice | None = None
        self._hung_up = threading.Event()

    def connect(self, *, again: bool, delay_recovery: bool = False) -> LeasedDevice:
        """A device that has not answered yet is tried once, unless it has a `recover` command."""
        try:
            if delay_recovery and self._spec.recover:
                return self._keep_trying(min(_TIME_BEFORE_RECOVERY, self._target.reconnect))
            return self._try(again)
        except DeviceFault as fault:
            was_working = isinstance(fault, DeviceLost) or (again and is_loss(fault))
            if not (was_working or self._wants_recovery(fault)):
                raise
            return self._persist(fault)

    def hang_up(self) -> None:
        self._hung_up.set()
        if self._device:
            self._device.close()

    def end_recovery(self) -> None:
        self._recovery.end()

    def _wants_recovery(self, fault: DeviceFault) -> bool:
        return bool(self._spec.recover) and fault.cause in _WANTS_RECOVERY

    def _persist(self, fault: DeviceFault) -> LeasedDevice:
        """A device that is shutting down may refuse logins first, and want recovery only later."""
        patience = self._target.reconnect
        recovery = self._recover() if self._wants_recovery(fault) else ""

        def calls_for_recovery(later: DeviceFault) -> bool:
            return not recovery and self._wants_recovery(later)

        try:
            if patience and not self._hung_up.wait(min(_FIRST_PAUSE, patience)):
                return self._keep_trying(patience - _FIRST_PAUSE, until=calls_for_recovery)
        except DeviceFault as last_fault:
            if not is_loss(last_fault):
                raise
            if calls_for_recovery(last_fault):
                return self._persist(last_fault)
            fault = last_fault
        raise DeviceLost(
            f"{self._spec.name} did not come back within {patience:g} s, and is set aside for "
            f"this run. {recovery}{fault}"
        )

    def _keep_trying(
        self, seconds: float, until: Callable[[DeviceFault], bool] = lambda _: False
    ) -> LeasedDevice:
        end, pause = monotonic() + seconds, _FIRST_PAUSE
        while True:
            try:
                return self._try(again=True)
            except DeviceFault as fault:
                left, pause = end - monotonic(), min(2 * pause, _LONGEST_PAUSE)
                is_over = not is_loss(fault) or until(fault) or left <= 0
                if is_over or self._hung_up.wait(min(pause, left)):
                    raise

    def _try(self, again: bool) -> LeasedDevice:
        device = self._device = LeasedDevice(self._context, self._target, self._spec, self._teller)
        device.tell("reconnecting" if again else "connecting")
        try:
            if self._hung_up.is_set():
                raise DeviceFault("interrupted", f"{device.name} is no longer in use.")
            device.begin(again=again)
        except DeviceFault:
            device.close()
            raise
        return device

    def _recover(self) -> str:
        """A sentence on how it went."""
        if self._hung_up.is_set():
            return ""
        self._teller("running its recover command", True)
        return f"Its `recover` command {self._recovery.run() or 'ran'}. "

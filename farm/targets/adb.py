"""Android devices, through the user's own `adb` program and server."""

import re
import subprocess
import threading

from farm.config import AdbSpec
from farm.core.errors import DeviceFault
from farm.targets.process import ProcessChannel, ProcessDevice

# What adb says, the cause, and the remedy. The first row that matches wins.
_COMPLAINTS = (
    (
        "unauthorized|still authorizing|failed to authenticate",
        "unauthorized",
        "Unlock it and accept the prompt that allows USB debugging from this computer.",
    ),
    (
        "no permissions|insufficient permissions",
        "unauthorized",
        "Give this user access to the USB device, with Android's udev rules and the plugdev group.",
    ),
    (
        "offline|still connecting",
        "offline",
        "Plug it in again or run `adb reconnect offline`, and restart it if that does not help.",
    ),
    (
        "cannot connect to daemon|cannot start server|failed to check server",
        "unreachable",
        "Start the adb server there, or correct `adb_server`.",
    ),
    ("more than one", "unreachable", "Set `serial` to one of those that `adb devices` lists."),
    (
        "^(recovery|sideload|bootloader|rescue)$",
        "offline",
        "Start Android on it, with `adb reboot`.",
    ),
    ("", "unreachable", "Check that it is on and connected, and that `adb devices` lists it."),
)


class AdbDevice(ProcessDevice):
    def __init__(self, spec: AdbSpec) -> None:
        self._serial = spec.serial
        self._adb = ["adb"]
        if spec.adb_server:
            host, port = spec.adb_server
            self._adb += ["-H", host, "-P", str(port)]
        if spec.serial:
            self._adb += ["-s", spec.serial]
        self._attaching = threading.Lock()
        # Without a terminal, the stream is safe for any bytes in both directions.
        super().__init__(spec.name, [*self._adb, "shell", "-T", "sh"])

    def open(self, timeout: float) -> ProcessChannel:
        # Each time, as a phone may have dropped off the network or lost its authorisation since.
        with self._attaching:
            self._attach(timeout)
        return super().open(timeout)

    def _attach(self, timeout: float) -> None:
        state = self._ask("get-state", timeout=timeout)
        if state != "device" and self._serial and re.fullmatch(r".+:\d+", self._serial):
            # `connect` exits 0 even when it is refused, so only the state tells.
            answer = self._ask("connect", self._serial, timeout=timeout)
            state = self._ask("get-state", timeout=timeout)
            state = answer if "not found" in state else state
        if state != "device":
            raise explain_state(self.name, state)

    def _ask(self, *arguments: str, timeout: float) -> str:
        try:
            done = subprocess.run(
                [*self._adb, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=timeout,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise DeviceFault(
                "tool-missing", "`adb` is not on PATH. Install Android's platform tools."
            ) from None
        except subprocess.TimeoutExpired:
            raise explain_state(self.name, f"no answer in {timeout:g} s") from None
        return done.stdout.strip() or done.stderr.strip()


def explain_state(device_name: str, complaint: str) -> DeviceFault:
    _, cause, remedy = next(row for row in _COMPLAINTS if re.search(row[0], complaint))
    lines = [line for line in complaint.splitlines() if not line.startswith("*")]
    said = re.sub(r"^(adb: |error: )+", "", lines[0] if lines else complaint).rstrip(".")
    return DeviceFault(cause, f"adb cannot use {device_name}: {said}. {remedy}")

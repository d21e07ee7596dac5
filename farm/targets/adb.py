"""Android devices, through the user's own `adb` program and server."""

import re
import shlex
import threading

from farm.config import AdbSpec
from farm.core.device import Channel, Device
from farm.core.errors import DeviceFault, DeviceLost
from farm.targets.jobs import Job
from farm.targets.shell import NOT_FOUND, Shell
from farm.targets.spares import Spares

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


class AdbDevice:
    """`host` is the machine that runs `adb`, so its server never has to listen on the network."""

    def __init__(self, spec: AdbSpec, host: Device, shells: int = 1) -> None:
        self.name = spec.name
        self._serial = spec.serial
        self._host = host
        self._where = f" of {host.name}" if spec.via else ""
        self._shell = Shell(host)
        self._adb = shlex.join(adb_command(spec))
        self._attaching = threading.Lock()
        self._spares_wanted = shells - 1
        self._spares: Spares[Channel] = Spares()

    def open(self, timeout: float) -> Channel:
        with self._attaching:
            if spare := self._spares.take():
                return spare
            # Each time, as a phone may have dropped off the network or lost its authorisation.
            self._attach(timeout)
            self._spares.open(self._spares_wanted, lambda: self._start_shell(timeout))
            self._spares_wanted = 0
        return self._start_shell(timeout)

    def close(self) -> None:
        self._spares.forget()
        self._host.close()

    def _start_shell(self, timeout: float) -> Channel:
        channel = self._host.open(timeout)
        try:
            # Without a terminal, the stream is safe for any bytes in both directions.
            Job(channel, self._host.name).begin_first(f"exec {self._adb} shell -T sh 2>&1")
        except DeviceLost:
            channel.close()
            raise
        return channel

    def _attach(self, timeout: float) -> None:
        state = self._ask("get-state", timeout)
        if state != "device" and re.fullmatch(r".+:\d+", self._serial):
            # `connect` exits 0 even when it is refused, so only the state tells.
            answer = self._ask(f"connect {shlex.quote(self._serial)}", timeout)
            state = self._ask("get-state", timeout)
            state = answer if "not found" in state else state
        if state != "device":
            raise explain_state(self.name, state)

    def _ask(self, arguments: str, timeout: float) -> str:
        try:
            done = self._shell.run(f"{self._adb} {arguments}", timeout)
        except DeviceLost as lost:
            raise explain_state(self.name, str(lost).partition(". ")[0]) from None
        if done.status == NOT_FOUND:
            raise DeviceFault(
                "tool-missing",
                f"`adb` is not on the PATH{self._where}. Install Android's platform tools.",
            )
        # First it may say that it has started its server, or replaced one of another version.
        if complaint := re.search(r"^(adb|error): .*", done.text, re.MULTILINE | re.DOTALL):
            return complaint[0]
        return done.text.rpartition("\n")[2]


def adb_command(spec: AdbSpec) -> list[str]:
    server = ["-H", spec.adb_server[0], "-P", str(spec.adb_server[1])] if spec.adb_server else []
    return ["adb", *server, "-s", spec.serial]


def explain_state(device_name: str, complaint: str) -> DeviceFault:
    _, cause, remedy = next(row for row in _COMPLAINTS if re.search(row[0], complaint))
    said = re.sub(r"^(adb: |error: )+", "", complaint.partition("\n")[0]).rstrip(".")
    return DeviceFault(cause, f"adb cannot use {device_name}: {said}. {remedy}")

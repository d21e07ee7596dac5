"""Reaching devices, and what is done on every one of them in the same way."""

from farm.config import AdbSpec, DeviceSpec, DockerSpec, SshSpec
from farm.core.device import Device
from farm.targets.adb import AdbDevice
from farm.targets.local import LocalDevice, LocalTarget


def connect(spec: DeviceSpec, shells: int = 1) -> Device:
    """The driver for a device. Nothing is contacted before its first `open`.

    `shells` is how many will be wanted at once. Where a link can be slow, they are opened together.
    """
    if isinstance(spec, SshSpec):
        # paramiko takes longer to import than a small local run takes.
        from farm.targets.ssh.device import SshDevice

        return SshDevice(spec, shells)
    if isinstance(spec, DockerSpec):
        from farm.targets.docker.device import DockerDevice

        return DockerDevice(spec)
    if isinstance(spec, AdbSpec):
        # One more there asks adb for the phone's state.
        host = connect(spec.host, shells + 1) if spec.host else LocalDevice(spec.name)
        return AdbDevice(spec, host, shells)
    return LocalTarget(spec.name)

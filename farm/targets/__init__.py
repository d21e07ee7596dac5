"""Reaching devices, and what is done on every one of them in the same way."""

from farm.config import AdbSpec, DeviceSpec, DockerSpec, SshSpec
from farm.core.device import Device
from farm.targets.adb import AdbDevice
from farm.targets.local import LocalDevice


def connect(spec: DeviceSpec) -> Device:
    """The driver for a device. Nothing is contacted before its first `open`."""
    if isinstance(spec, SshSpec):
        # paramiko takes longer to import than a small local run takes.
        from farm.targets.ssh.device import SshDevice

        return SshDevice(spec)
    if isinstance(spec, DockerSpec):
        from farm.targets.docker.device import DockerDevice

        return DockerDevice(spec)
    if isinstance(spec, AdbSpec):
        return AdbDevice(spec, connect(spec.host) if spec.host else LocalDevice(spec.name))
    return LocalDevice(spec.name)

"""Targets and their devices, as inert data. Nothing here connects to anything."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from farm.config.addresses import Login, Volume
from farm.config.builds import BuildSpec
from farm.core.platforms import Platform

DEFAULT_TESTS = ("DelegateUnitTests",)
DEFAULT_RECONNECT = 120.0


class Transport(StrEnum):
    LOCAL = "local"
    SSH = "ssh"
    ADB = "adb"
    DOCKER = "docker"


@dataclass(frozen=True, slots=True, kw_only=True)
class _Spec:
    name: str
    workdir: str | None = None
    """Absolute, or on another machine below the login's home. None leaves it to the transport."""
    recover: str | None = None
    """A shell command on this machine that brings the device back."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LocalSpec(_Spec):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class SshSpec(_Spec):
    """What is None is left to ssh_config."""

    host: str
    user: str | None = None
    port: int | None = None
    identity_file: Path | None = None
    known_hosts: Path | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class AdbSpec(_Spec):
    serial: str
    adb_server: tuple[str, int] | None = None
    via: Login | None = None

    @property
    def host(self) -> SshSpec | None:
        """The SSH host that it is plugged into."""
        return self.via and SshSpec(name=self.via.host, host=self.via.host, user=self.via.user)


@dataclass(frozen=True, slots=True, kw_only=True)
class DockerSpec(_Spec):
    image: str
    image_platform: str | None = None
    """Which of an image's variants to pull, such as linux/arm64."""
    network: str | None = None
    volumes: tuple[Volume, ...] = ()


DeviceSpec = LocalSpec | SshSpec | AdbSpec | DockerSpec


@dataclass(frozen=True, slots=True, kw_only=True)
class BundleSpec:
    folder: Path
    """Where a relative `pattern` starts. Braces in it are no placeholders."""
    pattern: str
    tests: tuple[str, ...] = DEFAULT_TESTS

    def path_for(self, platform: Platform, tflite: str) -> Path:
        return self.folder / (
            self.pattern.replace("{platform}", platform).replace("{tflite}", tflite)
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Target:
    name: str
    transport: Transport
    platform: Platform
    backends: tuple[str, ...]
    tflite: tuple[str, ...]
    devices: tuple[DeviceSpec, ...]
    bundle: BundleSpec | None = None
    build: BuildSpec | None = None
    slots: int = 1
    env: tuple[tuple[str, str], ...] = ()
    launcher: tuple[str, ...] = ()
    runtime: str | None = None
    reconnect: float = DEFAULT_RECONNECT
    preflight: bool = True

"""Targets and their devices, as inert data. Nothing here connects to anything."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from farm.core.platforms import Platform

DEFAULT_TESTS = ("DelegateUnitTests",)


class Transport(StrEnum):
    LOCAL = "local"
    SSH = "ssh"
    ADB = "adb"


@dataclass(frozen=True, slots=True, kw_only=True)
class LocalSpec:
    name: str
    workdir: str | None = None
    """Absolute. None leaves it to the transport."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SshSpec:
    """What is None is left to ssh_config."""

    name: str
    host: str
    user: str | None = None
    port: int | None = None
    identity_file: Path | None = None
    known_hosts: Path | None = None
    workdir: str | None = None
    """Absolute, or below the login's home with or without `~/`. None leaves it to the transport."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AdbSpec:
    name: str
    serial: str
    adb_server: tuple[str, int] | None = None
    workdir: str | None = None


DeviceSpec = LocalSpec | SshSpec | AdbSpec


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
    slots: int = 1
    env: tuple[tuple[str, str], ...] = ()
    launcher: tuple[str, ...] = ()
    runtime: str | None = None

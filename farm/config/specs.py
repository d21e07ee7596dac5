"""Targets and their devices, as inert data. Nothing here connects to anything."""

from enum import StrEnum
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.config.addresses import Login, Volume
from farm.config.builds import BuildSpec
from farm.config.values import placeholders_in, with_variant
from farm.core.cells import Variant
from farm.core.platforms import Platform

DEFAULT_TESTS = ("DelegateUnitTests",)
DEFAULT_RECONNECT = 120.0
PATH_PLACEHOLDERS = ("{platform}", "{tflite}")


class Transport(StrEnum):
    LOCAL = "local"
    SSH = "ssh"
    ADB = "adb"
    DOCKER = "docker"


class _Spec(Struct, frozen=True, kw_only=True, tag=True):
    name: str
    workdir: str | None = None
    """Absolute, or on another machine below the login's home. None leaves it to the transport."""
    recover: str | None = None
    """A shell command on this machine that brings the device back."""
    enabled: bool = True


class LocalSpec(_Spec, frozen=True, kw_only=True):
    pass


class SshSpec(_Spec, frozen=True, kw_only=True):
    """What is None is left to ssh_config."""

    host: str
    user: str | None = None
    port: int | None = None
    identity_file: Path | None = None
    known_hosts: Path | None = None
    ssh_config: Path | None = None
    """Read in place of the user's and the system's, as with `ssh -F`."""


class AdbSpec(_Spec, frozen=True, kw_only=True):
    serial: str
    adb_server: tuple[str, int] | None = None
    via: Login | None = None

    @property
    def host(self) -> SshSpec | None:
        """The SSH host that it is plugged into."""
        return self.via and SshSpec(name=self.via.host, host=self.via.host, user=self.via.user)


class DockerSpec(_Spec, frozen=True, kw_only=True):
    image: str
    image_platform: str | None = None
    """Which of an image's variants to pull, such as linux/arm64."""
    network: str | None = None
    volumes: tuple[Volume, ...] = ()


DeviceSpec = LocalSpec | SshSpec | AdbSpec | DockerSpec


class BundleSpec(Struct, frozen=True, kw_only=True):
    folder: Path
    """Where a relative `pattern` starts. Braces in it are no placeholders."""
    pattern: str
    tests: tuple[str, ...] = DEFAULT_TESTS

    def path_for(self, platform: Platform, tflite: str, variant: Variant = ()) -> Path:
        pattern = with_variant(self.pattern, variant)
        return self.folder / pattern.replace("{platform}", platform).replace("{tflite}", tflite)

    def part_of(self, variant: Variant) -> Variant:
        """The axes that choose the bundle. Variants that agree on these share one."""
        named = placeholders_in(self.pattern)
        return tuple((axis, value) for axis, value in variant if axis in named)


class Target(Struct, frozen=True, kw_only=True):
    name: str
    transport: Transport | None
    """None, with no devices, where only its worker knows how to reach it."""
    platform: Platform
    backends: tuple[str, ...]
    tflite: tuple[str, ...]
    devices: tuple[DeviceSpec, ...]
    worker: str | None = None
    """Who runs it in a run through a server."""
    bundle: BundleSpec | None = None
    build: BuildSpec | None = None
    slots: int = 1
    env: tuple[tuple[str, str], ...] = ()
    launcher: tuple[str, ...] = ()
    runtime: str | None = None
    reconnect: float = DEFAULT_RECONNECT
    preflight: bool = True
    uses_bundled_tflite: bool = True
    """If not, farm provides a TFLite for the models even where the bundle has one."""

    def with_bundle_at(self, folder: Path, pattern: str) -> "Target":
        """Its list of test binaries stays."""
        tests = self.bundle.tests if self.bundle else DEFAULT_TESTS
        return replace(self, bundle=BundleSpec(folder=folder, pattern=pattern, tests=tests))

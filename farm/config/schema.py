"""The keys of farm.yaml. Each is one field here, and its type checks it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from farm.config.addresses import Host, Port, Server, Word, WrittenVolume
from farm.config.axes import WrittenAxes
from farm.config.builds import BuildSection
from farm.config.criteria import CauseSection
from farm.config.delegates import DEFAULT_DELEGATE, Delegate, DelegateOptions
from farm.config.overrides import DEFAULT_LOCATE, When
from farm.config.reading import Section, suggest
from farm.config.specs import DEFAULT_RECONNECT, DEFAULT_TESTS, PATH_PLACEHOLDERS, Transport
from farm.config.tolerances import WrittenTolerance
from farm.config.values import (
    BLANK_IS_EMPTY,
    DISTINCT,
    NOT_EMPTY,
    Budget,
    BundleMember,
    CommandText,
    Days,
    Duration,
    Env,
    HostPath,
    Label,
    Many,
    ManyOrBlank,
    Name,
    PathPattern,
    PlatformName,
    Retries,
    Runtime,
    ShellCommand,
    Slots,
    Text,
    Versions,
    from_text,
    placeholders,
)
from farm.core.timing import DEFAULT_TIMING


def _transport(text: str) -> Transport:
    try:
        return Transport(text.lower())
    except ValueError:
        raise ValueError(f"unknown transport {text!r}. {suggest(text, list(Transport))}") from None


def _skip_reason(text: str) -> str | None:
    return None if text.lower() in ("false", "no", "off", "null", "~") else text.strip()


class BundleSection(Section):
    path: Annotated[PathPattern, placeholders(*PATH_PLACEHOLDERS, axes=True)] | None = None
    tests: Annotated[Many[BundleMember], DISTINCT] = DEFAULT_TESTS


class KeepSection(Section):
    bundle_days: Days = 7
    run_days: Days = 400


class AccessSection(Section):
    """What a target and its devices may both say. A key fits the specs that have such a field."""

    host: Host | None = None
    user: Word | None = None
    port: Port | None = None
    identity_file: HostPath | None = None
    known_hosts: HostPath | None = None
    ssh_config: HostPath | None = None
    serial: Word | None = None
    adb_server: Server | None = None
    via: Host | None = None
    image: Word | None = None
    image_platform: Word | None = None
    network: Word | None = None
    volumes: Many[WrittenVolume] | None = None
    recover: ShellCommand | None = None
    workdir: Annotated[Text, placeholders()] | None = None
    enabled: bool | None = None


class DeviceSection(AccessSection):
    name: Name | None = None


class TargetSection(AccessSection):
    worker: Name | None = None
    transport: Annotated[Transport, from_text(_transport)] | None = None
    platform: PlatformName
    backends: Annotated[Many[Label], DISTINCT] = ()
    tflite: Versions | None = None
    slots: Slots = 1
    env: Env = Field(default_factory=dict)
    launcher: ManyOrBlank[CommandText] = ()
    runtime: Runtime | None = None
    reconnect: Budget | None = None
    preflight: bool = True
    bundle: BundleSection | None = None
    build: BuildSection | None = None
    devices: Annotated[Many[DeviceSection], NOT_EMPTY] = ()


class OverrideSection(Section):
    """Each key but `when` is also a field of CaseSettings."""

    when: When
    timeout: Duration | None = None
    retries: Retries | None = None
    env: Env = Field(default_factory=dict)
    skip: Annotated[str | None, from_text(_skip_reason)] = None
    delegate_options: DelegateOptions = Field(default_factory=dict)
    tolerance: WrittenTolerance | None = None
    runtime: Runtime | None = None
    locate: Budget | None = None
    timing: Budget | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_fields_set == {"when"}:
            raise ValueError("changes nothing. Add a key such as `timeout` or `skip` after `when`.")
        return self


class TargetsFile(Section):
    targets: Annotated[dict[Name, TargetSection], BLANK_IS_EMPTY] = Field(default_factory=dict)


class FarmFile(TargetsFile):
    name: Text | None = None
    tflite: Versions = ("none",)
    axes: WrittenAxes = Field(default_factory=dict)
    timeout: Duration = 120.0
    retries: Retries = 0
    backend_subcases: bool = True
    reconnect: Budget = DEFAULT_RECONNECT
    keep: KeepSection = KeepSection()
    include: ManyOrBlank[PathPattern] = ()
    bundle: BundleSection | None = None
    build: BuildSection | None = None
    models: ManyOrBlank[PathPattern] = ()
    delegate: Delegate = DEFAULT_DELEGATE
    delegate_options: DelegateOptions = Field(default_factory=dict)
    tolerance: WrittenTolerance | None = None
    runtime: Runtime | None = None
    locate: Budget = DEFAULT_LOCATE
    timing: Budget = DEFAULT_TIMING
    backtraces: Annotated[int, Field(ge=0)] = 0
    overrides: ManyOrBlank[OverrideSection] = ()
    expectations: HostPath | None = None
    causes: ManyOrBlank[CauseSection] = ()

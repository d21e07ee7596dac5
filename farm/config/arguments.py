"""A lab of one device, as a command line gives it. Every mistake is a UsageError."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from pydantic import TypeAdapter, ValidationError

from farm.config.addresses import Host, Word, local_workdir, remote_workdir, split_port
from farm.config.config import Config
from farm.config.delegates import BUILT_IN_DELEGATES, Delegate, DelegateOptions
from farm.config.models import MANIFEST, ModelSource, is_model_file
from farm.config.specs import AdbSpec, DeviceSpec, LocalSpec, SshSpec
from farm.config.values import Label
from farm.core.backends import RARER_BACKENDS
from farm.core.cells import ARMNN_BACKENDS, COMMON
from farm.core.errors import UsageError

BUNDLED = "bundled"
"""The label of the bundle's own TFLite, whose version shows only when it runs."""

_TIMEOUT = 300.0
"""Longer than a lab's, since CpuRef is tried unasked and is very slow."""


class LabArguments(Struct, frozen=True, kw_only=True):
    """What is None or empty is left for farm to find."""

    models: tuple[ModelSource, ...]
    device: DeviceSpec
    bundle: Path | None
    """None only for a delegate that is part of TFLite."""
    tflite: str | None
    backends: tuple[str, ...]
    delegate: str | None
    options: Mapping[str, str]
    timeout: float


class FoundLab(Struct, frozen=True):
    config: Config
    """It has one target, with one device and one version."""
    version: str
    """As its TFLite reports it."""
    chose_tflite: bool
    passed_over: Mapping[str, str]
    """By label, why a TFLite that would have come first is not used."""
    left_out: Mapping[str, str]
    """By backend, why it cannot run here."""


def read_arguments(
    models: Sequence[Path],
    *,
    bundle: Path | None,
    ssh: str | None,
    ssh_config: Path | None,
    adb: str | None,
    local: bool,
    workdir: str | None,
    tflite: str | None,
    backends: Sequence[str],
    delegate: str | None,
    options: Sequence[str],
    timeout: float | None,
) -> LabArguments:
    if delegate is not None:
        delegate = _read("--delegate", Delegate, delegate)
    if bundle is None and delegate not in BUILT_IN_DELEGATES:
        raise UsageError("Give --bundle: the folder or tar archive that holds the delegate.")
    if bundle and not os.path.lexists(bundle):
        raise UsageError(f"--bundle: there is no {bundle}. Name a folder or a tar archive.")
    if options and delegate in BUILT_IN_DELEGATES:
        raise UsageError(f"--option: the delegate `{delegate}` takes no options.")
    return LabArguments(
        models=_models(models),
        device=_working_in(workdir, _device(ssh, ssh_config, adb, local)),
        bundle=bundle,
        tflite=None if tflite is None else _read("--tflite", Label, tflite),
        backends=_backends(backends),
        delegate=delegate,
        options=_options(options),
        timeout=timeout or _TIMEOUT,
    )


def _read(flag: str, shape: Any, value: object) -> Any:
    try:
        return TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        # Without the text itself, which may hold a password.
        raise UsageError(f"{flag}: {error.errors()[0]['ctx']['error']}") from None


def _device(ssh: str | None, ssh_config: Path | None, adb: str | None, local: bool) -> DeviceSpec:
    if [ssh is not None, adb is not None, local].count(True) != 1:
        raise UsageError("Name one device: --ssh HOST, --adb SERIAL or --local.")
    if ssh is not None:
        return _ssh_device(ssh, ssh_config)
    if ssh_config:
        raise UsageError("--ssh-config goes with --ssh. Leave it out.")
    if adb is not None:
        serial = _read("--adb", Word, adb)
        return AdbSpec(name=serial, serial=serial)
    return LocalSpec(name="local")


def _working_in(workdir: str | None, device: DeviceSpec) -> DeviceSpec:
    if workdir is None:
        return device
    try:
        if isinstance(device, LocalSpec):
            return replace(device, workdir=local_workdir(workdir, Path.cwd()))
        return replace(device, workdir=remote_workdir(workdir))
    except ValueError as error:
        raise UsageError(f"--workdir: {error}") from None


def _ssh_device(login: str, ssh_config: Path | None) -> SshSpec:
    try:
        login, port = split_port(login)
    except ValueError as error:
        raise UsageError(f"--ssh: {error}") from None
    user, host = _read("--ssh", Host, login)
    if ssh_config and not os.access(ssh_config, os.R_OK):
        raise UsageError(f"--ssh-config: {ssh_config} cannot be read.")
    return SshSpec(name=host, host=host, user=user, port=port, ssh_config=ssh_config)


def _backends(typed: Sequence[str]) -> tuple[str, ...]:
    spellings = {backend.lower(): backend for backend in (*ARMNN_BACKENDS, *RARER_BACKENDS)}
    names = [spellings.get(name.lower()) or _read("--backend", Label, name) for name in typed]
    if COMMON in map(str.lower, names):
        raise UsageError(f"--backend: `{COMMON}` is no backend. Leave it out.")
    return tuple(dict.fromkeys(names))


def _options(typed: Sequence[str]) -> dict[str, str]:
    options = {}
    for text in typed:
        key, _, value = text.partition("=")
        if not (re.fullmatch(r"\w[\w.-]*", key) and value):
            raise UsageError(f"--option: {text!r} is not KEY=VALUE, such as enable-fast-math=1.")
        if key.lower() == "backends":
            raise UsageError("--option: choose backends with --backend.")
        options[key] = value
    return dict(_read("--option", DelegateOptions, options))


def _models(typed: Sequence[Path]) -> tuple[ModelSource, ...]:
    """Each once. Those that share a name go by their paths."""
    paths = {os.path.realpath(path): path for path in map(_model_path, typed)}.values()
    names = {path: path.stem if is_model_file(path) else path.resolve().name for path in paths}
    uses = Counter(names.values())
    return tuple(
        ModelSource(_printable(name if uses[name] == 1 else str(path)), path)
        for path, name in names.items()
    )


def _model_path(path: Path) -> Path:
    if not os.path.exists(path):  # noqa: PTH110  Path's own raises where it may not look.
        raise UsageError(f"There is no model {path}. Correct the path.")
    if path.name == MANIFEST:
        return path.parent
    if not (is_model_file(path) or os.path.lexists(path / MANIFEST)):
        raise UsageError(f"{path} is neither a .tflite file nor a folder with a {MANIFEST}.")
    return path


def _printable(name: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in name)

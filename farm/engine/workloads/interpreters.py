"""Putting on a device what runs models there: a TFLite, a runner for it, and the models."""

import hashlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from farm.bundles import Bundle, bundle_of
from farm.config import CaseSettings
from farm.core.errors import RuntimeFault
from farm.engine.crews.station import Station
from farm.models.bundle import ModelBundle
from farm.models.running.executor import PYTHON_RUNNER, runtime_version
from farm.models.running.native_runner import (
    RUNNER_NAME,
    find_tflite_library,
    provide_native_runner,
)
from farm.models.runtimes import provide_runtime
from farm.targets.launch import Site
from farm.targets.shell import Shell


class Interpreter(Struct, frozen=True):
    command: Sequence[str]
    version: str
    """As the runtime itself reports it."""


def install_interpreter(
    station: Station,
    shell: Shell,
    site: Site,
    bundle: Bundle | None,
    tflite: str,
    settings: CaseSettings,
) -> Interpreter:
    """The user's Python if there is one, else the bundle's own TFLite, else one from farm."""

    def push(source: Path, label: str = "the model runner") -> str:
        return _push(station, shell, source, label)

    platform = station.target.platform
    if settings.runtime:
        command = [site.expand(settings.runtime), push(PYTHON_RUNNER)]
    elif bundle and (library := find_tflite_library(bundle)):
        if bundle.holds(RUNNER_NAME):
            runner = site.path(bundle.find_test(RUNNER_NAME))
        else:
            runner = push(provide_native_runner(platform))
        command = [runner, site.path(library)]
    else:
        try:
            runtime = provide_runtime(tflite, platform, station.tell)
        except RuntimeFault as fault:
            message = str(fault).replace("target: NAME", f"target: {station.target.name}")
            raise RuntimeFault(fault.cause, message) from fault
        python = runtime.command(
            python=PurePosixPath(push(runtime.python, "Python")),
            packages=PurePosixPath(push(runtime.packages, f"TFLite {tflite}")),
            bytecode=PurePosixPath(station.session.workdir, "bytecode"),
        )
        command = [*python, push(PYTHON_RUNNER)]
    version = runtime_version(shell, site, command, settings.env, settings.timeout)
    return Interpreter(command, version)


def deploy_model(station: Station, shell: Shell, model: ModelBundle) -> dict[str, str]:
    """Its digest and its path there, or nothing where what runs is not the file as it stands."""
    digest = hashlib.sha256(model.graph.data).hexdigest()
    files = bundle_of({"model.tflite": model.file})
    if files.digest_of("model.tflite") != digest:
        return {}
    return {digest: station.deploy(shell, files, model.name).path("model.tflite")}


def _push(station: Station, shell: Shell, source: Path, label: str) -> str:
    """Each as a bundle of its own, so that what versions share is on the device once."""
    name = source.name if source.is_file() else "folder"
    return station.deploy(shell, bundle_of({name: source}), label).path(name)

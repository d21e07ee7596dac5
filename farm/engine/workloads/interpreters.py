"""What runs models on a device: a TFLite and a runner for it, from one of three sources."""

import hashlib
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from shlex import quote

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle, bundle_of
from farm.config import CaseSettings, Target
from farm.core.errors import Fault, RuntimeFault
from farm.engine.leasing import LeasedDevice
from farm.models.bundle import ModelBundle
from farm.models.running import opaque
from farm.models.running.executor import PYTHON_RUNNER, runtime_version
from farm.models.running.native_runner import (
    RUNNER_NAME,
    build_by_hand,
    find_tflite_library,
    provide_native_runner,
)
from farm.models.runtimes import Runtime, provide_runtime
from farm.models.runtimes.providing import release_to_provide
from farm.targets.launch import Site
from farm.targets.preflight import misfits
from farm.targets.shell import Shell

Progress = Callable[[str], None]

_MODEL_FILE = "model.tflite"
_RUNNER = "the model runner"
_CXX_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1")
OF_THE_TARGET = ("wrong-cpu", "tool-missing")
"""Misfits that a wrong `platform` or `launcher` gives any program."""


class Interpreter(Struct, frozen=True):
    """A runner that has started on a device."""

    site: Site
    command: Sequence[str]
    version: str
    """As the runtime itself reports it."""


class InterpreterSource(ABC):
    def __init__(self, target: Target, tflite: str, settings: CaseSettings) -> None:
        self.target = target
        self.tflite = tflite
        self.settings = settings

    @abstractmethod
    def check(self, opaque_delegate: str | None) -> None:
        """Raise the Fault that takes neither a device nor the network to find."""

    @abstractmethod
    def examine(self, shell: Shell, progress: Progress) -> Sequence[Fault]:
        """Why it cannot start on this device, as far as that shows before anything is sent."""

    @abstractmethod
    def libraries(self) -> Collection[str]:
        """The names of those that a delegate may find in its process, and the device may lack."""

    @abstractmethod
    def deploy(self, device: LeasedDevice, shell: Shell, site: Site) -> tuple[Site, list[str]]:
        """How to start the runner. `site` is the bundle's."""

    def loaded_first(self) -> Sequence[str] | None:
        """The bundle's files whose symbols a delegate may use. None if it may find any others."""
        return ()

    def install(self, device: LeasedDevice, shell: Shell, site: Site) -> Interpreter:
        site, command = self.deploy(device, shell, site)
        version = runtime_version(shell, site, command, self.settings.env, self.settings.timeout)
        return Interpreter(site, command, version)


def choose_interpreter(
    target: Target, tflite: str, settings: CaseSettings, bundle: Bundle | None
) -> InterpreterSource:
    if settings.runtime:
        return NamedPython(target, tflite, settings, settings.runtime)
    if bundle and target.uses_bundled_tflite and (library := find_tflite_library(bundle)):
        return BundledTflite(target, tflite, settings, bundle, library)
    return ProvidedPython(target, tflite, settings, bundle)


class NamedPython(InterpreterSource):
    """The one that `runtime` names."""

    def __init__(self, target: Target, tflite: str, settings: CaseSettings, python: str) -> None:
        super().__init__(target, tflite, settings)
        self.python = python

    def check(self, opaque_delegate: str | None) -> None:
        if opaque_delegate:
            raise opaque.not_in_python(opaque_delegate)

    def examine(self, shell: Shell, progress: Progress) -> Sequence[Fault]:
        is_the_device_s = self.python.startswith("/") and not self.target.launcher
        if is_the_device_s and shell.run(f"[ -x {quote(self.python)} ]").status:
            message = f"{shell.device.name} has no program {self.python}. Correct `runtime`."
            return [RuntimeFault("runner-cannot-start", message)]
        return []

    def libraries(self) -> Collection[str]:
        return _CXX_LIBRARIES  # As a conda environment has.

    def loaded_first(self) -> None:
        return None

    def deploy(self, device: LeasedDevice, shell: Shell, site: Site) -> tuple[Site, list[str]]:
        return site, [site.expand(self.python), *_push(device, shell, {_RUNNER: PYTHON_RUNNER})]


class BundledTflite(InterpreterSource):
    """The bundle's own TFLite library, in the C runner."""

    def __init__(
        self, target: Target, tflite: str, settings: CaseSettings, bundle: Bundle, library: str
    ) -> None:
        super().__init__(target, tflite, settings)
        self.bundle = bundle
        self.library = library
        self.own_runner = bundle.find_test(RUNNER_NAME) if bundle.holds(RUNNER_NAME) else None

    def check(self, opaque_delegate: str | None) -> None:
        if opaque_delegate:
            opaque.check_bundle(self.bundle, opaque_delegate, self.library, self.own_runner)
        if not self.own_runner:
            provide_native_runner(self.target.platform)

    def examine(self, shell: Shell, progress: Progress) -> Sequence[Fault]:
        target, env = self.target, self.settings.env
        if self.own_runner:
            return misfits(shell, target, self.bundle, self.own_runner, env, opens=[self.library])
        if faults := misfits(shell, target, self.bundle, self.library, env):
            return faults
        runner = bundle_of({RUNNER_NAME: provide_native_runner(target.platform)})
        found = misfits(shell, target, runner, RUNNER_NAME, env, _names_in(self.bundle))
        remedy = f"Build it with the device's own toolchain, {build_by_hand('$CC')}"
        return _restated(found, "no-runner", "the model runner that farm builds", remedy)

    def libraries(self) -> Collection[str]:
        return ()

    def loaded_first(self) -> Sequence[str]:
        return [self.library, self.own_runner] if self.own_runner else [self.library]

    def deploy(self, device: LeasedDevice, shell: Shell, site: Site) -> tuple[Site, list[str]]:
        if self.own_runner:
            runner = site.path(self.own_runner)
        else:
            [runner] = _push(device, shell, {_RUNNER: provide_native_runner(self.target.platform)})
        return site, [runner, site.path(self.library)]


class ProvidedPython(InterpreterSource):
    """A runtime that farm puts together on the host."""

    def __init__(
        self, target: Target, tflite: str, settings: CaseSettings, bundle: Bundle | None
    ) -> None:
        super().__init__(target, tflite, settings)
        self.bundle = bundle

    def check(self, opaque_delegate: str | None) -> None:
        if opaque_delegate:
            raise opaque.not_in_python(opaque_delegate)
        with self._naming_the_target():
            release_to_provide(self.tflite, self.target.platform)

    def examine(self, shell: Shell, progress: Progress) -> Sequence[Fault]:
        runtime = self._provide(progress)
        files, python, extensions = runtime.binaries()
        env, brought = self.settings.env, _names_in(self.bundle)
        found = misfits(shell, self.target, files, python, env, brought, opens=extensions)
        remedy = (
            "It is made for glibc, and for no other C library such as musl. Name a Python of the "
            "device's as `runtime`, or put a libtensorflowlite_c.so built for it in the bundle."
        )
        if all(fault.cause != "missing-loader" for fault in found):
            remedy = (
                "Use another version, name a Python of the device's as `runtime`, or put what is "
                "missing, or a libtensorflowlite_c.so built for the device, in the bundle."
            )
        return _restated(found, "runtime-misfit", f"farm's TFLite {self.tflite}", remedy)

    def libraries(self) -> Collection[str]:
        return self._provide(lambda message: None).libraries()

    def deploy(self, device: LeasedDevice, shell: Shell, site: Site) -> tuple[Site, list[str]]:
        runtime = self._provide(device.tell)
        parts = {"Python": runtime.python, f"TFLite {self.tflite}": runtime.packages}
        python, packages, runner = _push(device, shell, {**parts, _RUNNER: PYTHON_RUNNER})
        command = runtime.command(
            python=PurePosixPath(python),
            packages=PurePosixPath(packages),
            bytecode=PurePosixPath(device.session.workdir, "bytecode"),
        )
        folders = (
            *site.library_dirs,
            *(str(PurePosixPath(python, each)) for each in runtime.library_dirs),
        )
        return replace(site, library_dirs=folders), [*command, runner]

    def _provide(self, progress: Progress) -> Runtime:
        with self._naming_the_target():
            return provide_runtime(self.tflite, self.target.platform, progress)

    @contextmanager
    def _naming_the_target(self) -> Iterator[None]:
        try:
            yield
        except RuntimeFault as fault:
            message = str(fault).replace("target: NAME", f"target: {self.target.name}")
            raise RuntimeFault(fault.cause, message) from fault


def deploy_models(
    device: LeasedDevice, shell: Shell, models: Sequence[ModelBundle]
) -> dict[str, str]:
    """Their paths there, by digest. One is left out if what runs is not the file as it stands."""
    files = {model.name: bundle_of({_MODEL_FILE: model.file}) for model in models}
    device.recognise(shell, files.values())
    paths = {}
    for model in models:
        digest = hashlib.sha256(model.graph.data).hexdigest()
        if files[model.name].digest_of(_MODEL_FILE) == digest:
            paths[digest] = device.deploy(shell, files[model.name], model.name).path(_MODEL_FILE)
    return paths


def _push(device: LeasedDevice, shell: Shell, sources: Mapping[str, Path]) -> list[str]:
    """Their paths there. Each is a bundle of its own, so what versions share is sent once.

    The keys say what they are, for a person who waits.
    """
    names = {label: path.name if path.is_file() else "folder" for label, path in sources.items()}
    bundles = {label: bundle_of({names[label]: path}) for label, path in sources.items()}
    device.recognise(shell, bundles.values())
    return [device.deploy(shell, each, label).path(names[label]) for label, each in bundles.items()]


def _names_in(bundle: Bundle | None) -> list[str]:
    return [posixpath.basename(path) for path in bundle.libraries] if bundle else []


def _restated(found: Sequence[Fault], cause: str, what: str, remedy: str) -> Sequence[Fault]:
    """Misfits of farm's own files as one fault. Their remedies are for the author of a bundle."""
    if not found or found[0].cause in OF_THE_TARGET:
        return found
    facts = " ".join(str(fault).partition(". ")[0] + "." for fault in found)
    return [RuntimeFault(cause, f"{what} cannot load: {facts} {remedy}")]

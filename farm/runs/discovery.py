"""A config for one device and one bundle, from what they say of themselves.

The bundle's files name the delegate, and the device its platform. Then each TFLite is tried on the
device until one starts, and in that the delegate is asked for each backend.
"""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from farm.bundles import Bundle, load_bundle
from farm.bundles.cache import user_cache
from farm.bundles.delegates import PLUG_IN_OPTION, backend_plug_ins, delegates_in, takes_backends
from farm.bundles.linkage import loaded_by
from farm.config import AdbSpec, BundleSpec, Config, DeviceSpec, LocalSpec, SshSpec, Target
from farm.config.arguments import BUNDLED, FoundLab, LabArguments
from farm.config.delegates import BUILT_IN_DELEGATES, DEFAULT_DELEGATE
from farm.config.specs import Transport
from farm.core.cells import ARMNN_BACKENDS
from farm.core.criteria import NO_CRITERIA
from farm.core.errors import BundleFault, Fault, RuntimeFault, UsageError
from farm.core.platforms import Platform
from farm.core.selection import EVERYTHING
from farm.engine import make_plan, make_request
from farm.engine.first_config import platform_of
from farm.engine.leasing import LeasedDevice, RunContext
from farm.engine.repro import telling_steps
from farm.engine.workloads.model_runner import ModelRunner
from farm.engine.workloads.models import ModelWorkload, SelectedModels
from farm.models.running.native_runner import find_tflite_library
from farm.models.runtimes.releases import find_release
from farm.targets import connect
from farm.targets.leases import Holder
from farm.targets.preflight.fit import has_opencl
from farm.targets.shell import Shell

# Newest first. Each later one starts on some older system than the one before it.
_PROVIDED = {
    Platform.LINUX_X86_64: ("litert", "2.14", "2.9", "2.7"),
    Platform.LINUX_AARCH64: ("litert", "2.14", "2.13", "2.9", "2.7"),
    Platform.LINUX_ARMV7: ("2.14", "2.12", "2.9", "2.7"),
}
_TRANSPORTS = {SshSpec: Transport.SSH, AdbSpec: Transport.ADB, LocalSpec: Transport.LOCAL}
_LOCATE = 600.0
_BARRED = {
    "backend-missing": "the delegate does not offer it on this device",
    "no-opencl": "the device has no OpenCL that works",
}


def discover(arguments: LabArguments, progress: Callable[[str], None]) -> FoundLab:
    """Raises UsageError, or the Fault that would keep every model from running."""
    selected = SelectedModels(arguments.models)
    if not selected.models:
        raise next(iter(selected.refused.values()))
    bundle = load_bundle(arguments.bundle) if arguments.bundle else None
    delegate = _find_delegate(bundle, arguments.delegate)
    backends = _backends_to_try(bundle, delegate, arguments.backends)

    progress(f"Asking {arguments.device.name} what it can run")
    with closing(connect(arguments.device)) as asked, Shell(asked) as shell:
        platform = platform_of(shell)
    if bundle and delegate not in BUILT_IN_DELEGATES:
        _check_cpu(bundle, delegate, arguments.device, platform)
    configs = [
        _config(arguments, bundle, delegate, backends, platform, tflite)
        for tflite in _tflites_to_try(bundle, platform, arguments.tflite)
    ]

    [target] = configs[0].targets
    context = RunContext(configs[0], Path(), Holder.here("farm check"), keeps_state=False)
    device = LeasedDevice(context, target, target.devices[0], telling_steps(progress))
    with closing(device), Shell(device.session) as shell:
        device.begin()
        runner, passed_over = _first_that_starts(configs, arguments.tflite, device, shell)
        left_out = {} if arguments.backends else _unusable_backends(runner, shell)
    config = runner.workload.config
    usable = tuple(backend for backend in backends if backend not in left_out)
    if backends and not usable:  # The fault is not a backend's, and the run will say whose it is.
        usable, left_out = backends[:1], {}
    target = replace(config.targets[0], backends=usable)
    config, version = replace(config, targets=(target,)), runner.contents.observed["tflite"]
    return FoundLab(config, version, not arguments.tflite, passed_over, left_out)


def _find_delegate(bundle: Bundle | None, named: str | None) -> str:
    if named in BUILT_IN_DELEGATES:
        return str(named)
    assert bundle
    if named and bundle.holds(named):
        return named
    if not named and bundle.holds(DEFAULT_DELEGATE):
        return DEFAULT_DELEGATE
    found = delegates_in(bundle)
    if named:
        there_are = ", ".join([*found, *BUILT_IN_DELEGATES])
        raise UsageError(f"--delegate: {bundle.origin} has no {named}. There are: {there_are}.")
    if not found:
        raise BundleFault(
            "bundle-invalid",
            f"{bundle.origin} holds no TFLite delegate: none of its libraries exports "
            f"tflite_plugin_create_delegate. Use a build that has one, such as {DEFAULT_DELEGATE}.",
        )
    if len(found) > 1:
        raise UsageError(
            f"{bundle.origin} holds several delegates: {', '.join(found)}. "
            "Choose one with --delegate."
        )
    return found[0]


def _backends_to_try(bundle: Bundle | None, delegate: str, named: Sequence[str]) -> tuple[str, ...]:
    is_library = delegate not in BUILT_IN_DELEGATES
    if bundle and is_library and takes_backends(bundle, bundle.find_library(delegate)):
        return tuple(named or dict.fromkeys([*ARMNN_BACKENDS, *backend_plug_ins(bundle)]))
    if named:
        raise UsageError(f"--backend: {delegate} has no backends. Leave it out.")
    return ()


def _check_cpu(bundle: Bundle, delegate: str, device: DeviceSpec, platform: Platform) -> None:
    path = bundle.find_library(delegate)
    cpu = loaded_by(bundle, path)[path].cpu
    if cpu and cpu != platform.arch:
        raise BundleFault(
            "wrong-cpu",
            f"{path} is built for {cpu}, and {device.name} is {platform}. "
            f"Give a --bundle for {platform}, or another device.",
        )


def _tflites_to_try(bundle: Bundle | None, platform: Platform, named: str | None) -> list[str]:
    labels = [BUNDLED] if bundle and find_tflite_library(bundle) else []
    if platform in _PROVIDED and named:
        try:
            find_release(named, platform)
        except RuntimeFault as fault:
            raise UsageError(f"--tflite: {fault}") from None
        labels.append(named)
    elif platform in _PROVIDED:
        labels += _PROVIDED[platform]
    if not labels:
        raise RuntimeFault(
            "no-runtime",
            f"farm cannot provide a TFLite for {platform}, and the bundle has none. "
            "Put a libtensorflowlite_c.so in the bundle.",
        )
    return labels


def _config(
    arguments: LabArguments,
    bundle: Bundle | None,
    delegate: str,
    backends: tuple[str, ...],
    platform: Platform,
    tflite: str,
) -> Config:
    device, path, options = arguments.device, arguments.bundle, dict(arguments.options)
    if isinstance(device, LocalSpec) and not device.workdir:
        device = replace(device, workdir=str(user_cache() / "work"))
    if bundle and backends and (plug_ins := backend_plug_ins(bundle)):
        # Arm NN looks only where its build was told to, and takes one folder in place of that.
        folder = posixpath.join("{bundle}", next(iter(plug_ins.values())))
        options.setdefault(PLUG_IN_OPTION, folder)
    target = Target(
        name=device.name,
        transport=_TRANSPORTS[type(device)],
        platform=platform,
        backends=backends,
        tflite=(tflite,),
        devices=(device,),
        bundle=BundleSpec(folder=path, pattern="", tests=()) if path else None,
        uses_bundled_tflite=tflite == BUNDLED,
    )
    return Config(
        path=Path.cwd(),
        tflite=(tflite,),
        targets=(target,),
        timeout=arguments.timeout,
        retries=0,
        models=arguments.models,
        delegate=delegate,
        delegate_options=tuple(options.items()),
        delegate_takes_backends=bool(backends),
        tolerance=None,
        locate=_LOCATE,
        overrides=(),
        criteria=NO_CRITERIA,
        keep_bundle_days=7,
        keep_run_days=0,
    )


def _first_that_starts(
    configs: Sequence[Config], wanted: str | None, device: LeasedDevice, shell: Shell
) -> tuple[ModelRunner, dict[str, str]]:
    """Its runner, and why not those before it."""
    faults: dict[str, Fault] = {}
    for config in configs:
        [label] = config.tflite
        try:
            runner = _install(config, device, shell)
        except (RuntimeFault, BundleFault) as fault:
            if isinstance(fault, BundleFault) and not wanted:  # No other TFLite would mend it.
                raise
            faults[label] = fault
            continue
        version = runner.contents.observed["tflite"]
        if not wanted or label == wanted or f"{version}.".startswith(f"{wanted}."):
            return runner, {} if wanted else {each: str(why) for each, why in faults.items()}
        message = f"The bundle's TFLite is {version}, and farm has no {wanted} for this device."
        faults[label] = RuntimeFault("no-runtime", f"{message} Leave out --tflite.")
    raise faults.get(wanted or "") or next(iter(faults.values()))


def _install(config: Config, device: LeasedDevice, shell: Shell) -> ModelRunner:
    [workload] = make_plan(make_request(config, EVERYTHING)).workloads
    assert isinstance(workload, ModelWorkload)
    workload.check()
    for fault in workload.examine(shell, device.tell):
        raise fault
    return workload.install(device, shell)


def _unusable_backends(runner: ModelRunner, shell: Shell) -> dict[str, str]:
    """Installing has tried each, since Arm NN's libraries and plug-ins may be the device's.

    A backend that starts and then goes wrong stays in, to be judged.
    """
    target, barred = runner.workload.target, runner.contents.barred
    causes = {backend: barred[backend].cause for backend in target.backends if backend in barred}
    # Arm NN calls a GpuAcc that it has, and cannot start, unknown.
    seems_missing = causes.get("GpuAcc") == "backend-missing"
    if seems_missing and not has_opencl(shell, target.platform.arch, ()):
        causes["GpuAcc"] = "no-opencl"
    return {backend: _BARRED.get(cause, str(barred[backend])) for backend, cause in causes.items()}

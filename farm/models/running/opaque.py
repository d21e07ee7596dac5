"""Opaque delegates: which runtimes can load one, and whether it does what it is told.

Such a library exports `TFL_TheStableDelegate`, and takes a TFLiteSettings flatbuffer in place of
keys and values.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.bundles.delegates import CLASSIC_ENTRY, OPAQUE_ENTRY
from farm.bundles.elf import exports
from farm.bundles.marks import marks_in
from farm.core.errors import BundleFault, Fault, RuntimeFault
from farm.core.output import it_printed
from farm.models.builder import Operator, Tensor, build_model
from farm.models.execution import Stage, Trial
from farm.models.running.executor import DeviceExecutor
from farm.models.running.native_runner import RUNNER_NAME, build_by_hand

_OPAQUE_API = "TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels"
_NO_BACKEND = "NoSuchBackend"
_ARMNN = "TfLiteArmnnOpaqueDelegate"
_ARMNN_DEFAULT = "CpuRef"
_USE_CLASSIC = "set `delegate` to the classic one, libarmnnDelegate.so"


def is_opaque(bundle: Bundle, delegate: str) -> bool:
    """A library that has the classic entry too is loaded through that."""
    if not _mentions(bundle, delegate, OPAQUE_ENTRY):  # Far quicker than reading its symbols.
        return False
    library = bundle.source_of(delegate)
    return exports(library, OPAQUE_ENTRY) and not exports(library, CLASSIC_ENTRY)


def not_in_python(delegate: str) -> Fault:
    return _unsupported(delegate, "TFLite for Python")


def check_bundle(bundle: Bundle, delegate: str, tflite: str, runner: str | None) -> None:
    """Raises unless the bundle's TFLite library, and its runner if it has one, can load it."""
    if not exports(bundle.source_of(tflite), _OPAQUE_API):
        raise _unsupported(delegate, tflite)
    # A script that starts the real runner mentions neither, and is found out on the device.
    is_c_runner = runner and _mentions(bundle, runner, CLASSIC_ENTRY)
    if runner and is_c_runner and not _mentions(bundle, runner, OPAQUE_ENTRY):
        raise _runner_too_old(delegate)


def heeds_settings(executor: DeviceExecutor, delegate: str) -> bool:
    """Whether it refuses a backend that does not exist. Raises where it cannot be made at all.

    Arm NN 23.08's does not: it drops its settings unread, and computes on CpuRef.
    """
    model = build_model([Operator("RELU", [Tensor((1,))], Tensor((1,)))])
    misled = replace(executor, options=[("backends", _NO_BACKEND)])
    [run] = misled.delegated([Trial(model, [np.zeros(1, np.float32)])])
    if not run.failure:
        return False
    said = f"{run.failure.reason}\n{run.printed}"
    # Arm NN names the backend in a line that TFLite's log level can hide.
    if _NO_BACKEND in said or ("No known backend" in said and "unknown backend" not in said):
        return True
    if run.failure.stage not in (Stage.LOAD, Stage.CREATE):
        return False
    if CLASSIC_ENTRY in said:
        raise _runner_too_old(delegate)
    raise BundleFault(
        "cannot-start",
        f"the opaque delegate {delegate} cannot be made on {executor.shell.device.name}: "
        f"{run.failure.reason}. Check that it is built for the bundle's TFLite, and that the "
        "bundle holds its libraries." + it_printed(run.printed),
    )


def settings_fault(
    bundle: Bundle, delegate: str, heeds: bool, backend: str, options: Sequence[tuple[str, str]]
) -> Fault | None:
    """Why the delegate would not run on this backend, or not with these options."""
    if heeds:
        unfit = [key for key, value in options if "," in value]
        if not unfit:
            return None
        why = f"cannot be given `{unfit[0]}`, as it splits options at each comma. Change the value"
    elif not _mentions(bundle, delegate, _ARMNN):
        why = "takes any name for a backend, so nothing shows which one runs. Use Arm NN's"
    elif backend != _ARMNN_DEFAULT:
        why = (
            f"ignores its settings, and would run {_ARMNN_DEFAULT} in place of {backend}. "
            "Use a later Arm NN than 23.08"
        )
    elif options:
        names = ", ".join(dict(options))
        why = f"ignores its settings, and so would run without {names}. Drop the options"
    else:
        return None
    message = f"the opaque delegate {delegate} {why}, or {_USE_CLASSIC}."
    return BundleFault("settings-ignored", message)


def _mentions(bundle: Bundle, path: str, text: str) -> bool:
    return bool(marks_in(bundle.content_of(path), [text.encode()]))


def _unsupported(delegate: str, runtime: str) -> Fault:
    return RuntimeFault(
        "opaque-unsupported",
        f"{delegate} is an opaque delegate, and {runtime} does not export the functions that one "
        "calls. Put the libtensorflowlite_c.so that it was built for in the bundle and name no "
        f"`runtime`, or {_USE_CLASSIC}.",
    )


def _runner_too_old(delegate: str) -> Fault:
    return BundleFault(
        "runner-too-old",
        f"{delegate} is an opaque delegate, and the bundle's {RUNNER_NAME} is from a farm that "
        f"could not load one. Remove it, or build it again {build_by_hand('$CC')}",
    )

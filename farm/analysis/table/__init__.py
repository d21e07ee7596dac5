"""The causes that farm knows, in a file for each project that prints their messages.

The first row that matches wins, so what starts a failure stands above what follows from it.
"""

from farm.analysis.table import armnn, drivers, loader, tflite

AT_START = (
    *loader.CANNOT_LOAD,
    armnn.NO_OPENCL,
    drivers.NO_ACCELERATOR,
    drivers.NO_NPU_RUNTIME,
    armnn.BACKEND_MISSING,
)
"""No model is at fault for these. A program may also print their lines and go on."""

AT_WORK = (
    *tflite.BEFORE_THE_DELEGATE,
    *armnn.IN_THE_DELEGATE,
    *drivers.FAULTS,
    armnn.WORKLOAD_FAILED,
    *loader.HEAP,
)

SPECIFIC = (*AT_START, *AT_WORK)
"""These account for a crash or a hang that follows them."""

VAGUE = (tflite.NOT_CREATED, tflite.NOT_APPLIED)
"""These say which step failed, and not why."""

GENERAL = (*armnn.IN_A_TEST, *VAGUE)
"""These account only for a case that ran to its end, since a program can go on after them."""

HINTS = (
    (
        "tflite-kernel-failed",
        r"REDUCE_PROD|Unsupported quantized data type",
        "From 2.7, REDUCE_PROD refuses uint8 and float32 tensors that carry a scale.",
    ),
    (
        "custom-operator",
        r"edgetpu-custom-op|custom op: ethos-u",
        "This model was compiled for an NPU, and runs only in that NPU's delegate.",
    ),
    (
        "missing-symbol",
        r"tflite_plugin_create_delegate",
        "This library is no external delegate: set `delegate` to the one that is.",
    ),
)
"""A cause, a pattern, and what its remedy gains where a failure's output has that pattern."""

HARMLESS = (
    r"Can't load \S{0,80}lib(?:OpenCL|GLES_mali|mali)",  # The Compute Library tries each.
    r"Couldn't find any (?:of the following )?OpenCL",
    r"Timed out waiting on profiling service activation",
    r"WARNING: linker:",
    r"ERROR: ld\.so: object .{0,300} cannot be preloaded",
    r"no version information available",
    r"warning: setlocale: ",
    r"Exception ignored in: .{0,200}Delegate\.__del__.*(?:\n(?:Traceback| ).*)*(?:\n\w+Error)?",
)
"""The lines that hold these are dropped. Each starts with plain words, which are quick to find."""

"""What Arm NN, its delegate and its tests say."""

from farm.analysis.table.tflite import NO_XNNPACK
from farm.core.criteria import Cause
from farm.core.results import Blame

NO_OPENCL = Cause(
    "no-opencl",
    Blame.DEVICE,
    "GpuAcc needs OpenCL, and it cannot be started on this device.",
    "Install the GPU's OpenCL driver, or take GpuAcc out of the target's `backends`.",
    (r"Could not initialize the CL runtime", r"what\(\): +clGetPlatformIDs"),
)

BACKEND_MISSING = Cause(
    "backend-missing",
    Blame.BUNDLE,
    "The backend is not in this build, or it cannot start on this device.",
    "Build it in (-DARMCOMPUTENEON=1 for CpuAcc, -DARMCOMPUTECL=1 for GpuAcc, which also needs "
    "OpenCL on the device), or take it out of the target's `backends`.",
    (
        r"No known backend specified",
        r"Requested unknown backend",
        r": backend not registered",
        r"None of the preferred backends .{0,200}are supported",
    ),
)

SHAPE_MISMATCH = Cause(
    "shape-mismatch",
    Blame.DELEGATE,
    "Arm NN infers another shape for a tensor than the model has, and not only by ones.",
    "Try a later delegate, or write the layer that the message names in another way. `farm repro` "
    "makes a small model to report it with.",
    (r"does not match the inferred shape at dimension index",),
)
"""It also stands in for `expanded-dims`, where that message shows such shapes."""

IN_THE_DELEGATE = (
    Cause(
        "expanded-dims",
        Blame.DELEGATE,
        "The model's shape for a tensor is not the one that Arm NN infers.",
        "If they differ only by ones, set the delegate option `allow-expanded-dims` (Arm NN 22.05 "
        "or later). Otherwise try `infer-output-shape`. The two cannot be combined.",
        (r"TensorShape set on OutputSlot\[\d+\] does not match the inferred shape(?! at)",),
    ),
    SHAPE_MISMATCH,
    Cause(
        "backend-refused-late",
        Blame.DELEGATE,
        "The backend accepted an operator and refused it while optimising or loading the network, "
        "which is too late to fall back to TFLite.",
        "Try another backend or a later delegate, or change the type of the tensor that the "
        "message names. `farm repro` makes a small model to report it with.",
        (
            r"caught from (?:LoadNetwork|optimize)",
            r"QueueDescriptor: +Tensor type is not supported",
            r"TfLiteArmnnDelegate: (?:Network could not be loaded|Unable to optimize)",
            r"Failed to assign a backend to each layer",
        ),
    ),
    Cause(
        "fallback-disabled",
        Blame.DELEGATE,
        "The delegate does not support an operator, and was told not to leave any to TFLite.",
        "Use another backend or a later delegate, or drop `disable-tflite-runtime-fallback`.",
        (r"Not falling back to TfLite Runtime as fallback is disabled",),
    ),
    Cause(
        "weights-not-constant",
        Blame.DELEGATE,
        "The delegate needs constant weights, and these are computed, as fp16 weights are.",
        "Convert the model with float32 weights, or use a later delegate.",
        (r"Not constant allocation type",),
    ),
)

WORKLOAD_FAILED = Cause(
    "workload-failed",
    Blame.DELEGATE,
    "The backend failed while it ran a layer that it had accepted.",
    "Try another backend or a later delegate. `farm repro` makes a small model to report it with.",
    (r"An error occurred attempting to execute a workload",),
)

IN_A_TEST = (
    Cause(
        "tflite-wrong-values",
        Blame.TFLITE,
        "TFLite's own result is not what the test expects, with no delegate involved.",
        "Try another TFLite version, or one built with -DTFLITE_ENABLE_XNNPACK=OFF.",
        (
            r"ERROR: CHECK\( tfLite\w+\[\w+\] == (?:doctest::Approx\( ?)?expected",
            r"ERROR: CHECK\( expected\w+\[\w+\] == (?:doctest::Approx\( ?)?tfLite\w+\[",
        ),
    ),
    Cause(
        "delegate-bypassed",
        Blame.BUNDLE,
        "XNNPACK took the graph before the delegate could, so this is XNNPACK's result.",
        NO_XNNPACK,
        (r"Operator DELEGATE \[\d+\] is not supported",),
    ),
    Cause(
        "operator-refused",
        Blame.DELEGATE,
        "The delegate or its backend does not support an operator with these tensors.",
        "Use another backend or a later delegate, or list the case in known.yaml.",
        (r"(?<!DELEGATE \[51\] is )not supported by (?:armnn|any specified backend)",),
    ),
    Cause(
        "wrong-values",
        Blame.DELEGATE,
        "The delegate's numbers are wrong. That is most common with int8 and per-channel weights.",
        "Compare with CpuRef: if that is right, the fault is in this backend's kernel.",
        (r"ERROR: CHECK\([^\n]{0,200}\barmnn\w*Output\w*\[\w+\]",),
    ),
    Cause(
        "outputs-differ",
        None,
        "Two of the delegate's, TFLite's and the expected outputs differ. Arm NN's CompareData "
        "does not say which two.",
        "If the case passes on CpuRef, look at this backend. If it passes on another TFLite "
        "version, look at TFLite.",
        (r"ERROR: CHECK\([^\n]{0,200}\btensor1(?:\[i\]|Data)",),
    ),
)

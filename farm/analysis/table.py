"""The causes that farm knows. A new one is a row here, and a sample in its test.

The first row that matches wins, so what starts a failure stands above what follows from it.
"""

from farm.core.criteria import Cause
from farm.core.results import Blame

_NO_XNNPACK = (
    "Build TFLite with -DTFLITE_ENABLE_XNNPACK=OFF (in Bazel, --define tflite_with_xnnpack=false), "
    "then build the tests against it."
)

_BUNDLE_DOES_NOT_FIT = (
    Cause(
        "missing-library",
        Blame.BUNDLE,
        "A library that the program needs is neither in the bundle nor on the device.",
        "Add the library to the bundle. An Android build may need libc++_shared.so.",
        (r"cannot open shared object file", r'library "[^"\n]{1,200}" not found'),
    ),
    Cause(
        "glibc-too-old",
        Blame.BUNDLE,
        "The bundle was built against a newer C or C++ library than the device has.",
        "Build with a toolchain that is no newer than the device's system.",
        (r"version [`'](?:GLIBC|GLIBCXX|CXXABI)_[\d.]+' not found",),
    ),
    Cause(
        "missing-symbol",
        Blame.BUNDLE,
        "A library lacks a function that the program was linked to.",
        "Take the tests and all their libraries from one build, for the device's API level.",
        (r"cannot locate symbol", r"undefined symbol: "),
    ),
    Cause(
        "wrong-cpu",
        Blame.BUNDLE,
        "The program or a library was built for another kind of CPU.",
        "Check the target's `platform`, and which build `bundle.path` leads to.",
        (r"Exec format error", r"wrong ELF class", r"not executable: (?:32|64)-bit ELF file"),
    ),
)

_BACKEND_IS_MISSING = (
    Cause(
        "no-opencl",
        Blame.DEVICE,
        "GpuAcc needs OpenCL, and it cannot be started on this device.",
        "Install the GPU's OpenCL driver, or take GpuAcc out of the target's `backends`.",
        (r"Could not initialize the CL runtime",),
    ),
    Cause(
        "backend-missing",
        Blame.BUNDLE,
        "The backend is not in this build, or it cannot start on this device.",
        "Build it in (-DARMCOMPUTENEON=1 for CpuAcc, -DARMCOMPUTECL=1 for GpuAcc, which also needs "
        "OpenCL on the device), or take it out of the target's `backends`.",
        (r"No known backend specified", r"Requested unknown backend", r": backend not registered"),
    ),
)

_BEFORE_THE_DELEGATE = (
    Cause(
        "xnnpack-first",
        Blame.BUNDLE,
        "This TFLite applies XNNPACK by default, and then accepts no other delegate.",
        _NO_XNNPACK,
        (r"ModifyGraphWithDelegate is disallowed when graph is immutable",),
    ),
    Cause(
        "model-rejected",
        Blame.TEST,
        "TFLite rejects the model that the test built, so the delegate never saw it. A crash after "
        "that is the test going on without an interpreter.",
        "Build against the TFLite version that this release of the delegate names, or mend the "
        "test's model: a tensor that is not constant must have an empty buffer.",
        (r"required_bytes != bytes", r"Tensor \d+ is invalidly specified in schema"),
    ),
    Cause(
        "tflite-too-old",
        Blame.TFLITE,
        "This TFLite does not have an operator that the model uses.",
        "Use a later TFLite, or list the case in known.yaml for this version.",
        (r"Op builtin_code out of range", r"Didn't find op for builtin opcode"),
    ),
    Cause(
        "custom-operator",
        Blame.TEST,
        "The model has a custom operator, so TFLite cannot run it with or without the delegate.",
        "Convert the model with built-in operators only, or skip it.",
        (r"Encountered unresolved custom op",),
    ),
    Cause(
        "operator-without-options",
        Blame.TEST,
        "The test gave an operator no options, and this TFLite's kernel requires them.",
        "Build against the TFLite version that this release of the delegate names, or give the "
        "operator its options in the test.",
        (r"\.cc:\d+ params(?: != nullptr)? was not true",),
    ),
    Cause(
        "tflite-kernel-failed",
        Blame.TFLITE,
        "TFLite's own kernel refuses to run the model, so there is nothing to compare with.",
        "Use a TFLite whose kernel takes these tensors, or list the case in known.yaml for this "
        "version.",
        (
            r"Unsupported quantized data type",
            r"Node number \d+ \((?!DELEGATE\))[A-Z][A-Z0-9_]*\) failed to (?:invoke|prepare)",
        ),
    ),
)

_IN_THE_DELEGATE = (
    Cause(
        "expanded-dims",
        Blame.DELEGATE,
        "The model's shape for a tensor is not the one that Arm NN infers.",
        "If they differ only by ones, set the delegate option `allow-expanded-dims` (Arm NN 22.05 "
        "or later). Otherwise try `infer-output-shape`. The two cannot be combined.",
        (r"TensorShape set on OutputSlot\[\d+\] does not match the inferred shape",),
    ),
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
    Cause(
        "gpu-fault",
        Blame.DEVICE,
        "The GPU's driver reported a fault.",
        "Restart the device and run the case alone. If it recurs, update the GPU's driver.",
        (r"GPU Fault",),
    ),
    Cause(
        "heap-corruption",
        None,
        "Memory was freed twice or overwritten, perhaps well before this point.",
        "Run the case alone under AddressSanitizer or valgrind.",
        (
            r"double free (?:or corruption|detected)",
            r"(?:free|munmap_chunk)\(\): invalid",
            r"malloc\(\): (?:corrupted|memory corruption)",
            r"corrupted (?:size vs\. prev_size|double-linked list)",
            # Android's allocator starts a line so for a lack of memory too.
            r"Scudo ERROR: (?:corrupted chunk|invalid chunk state|misaligned pointer|race on chunk"
            r"|invalid sized delete|allocation type mismatch)",
        ),
    ),
)

SPECIFIC = (*_BUNDLE_DOES_NOT_FIT, *_BACKEND_IS_MISSING, *_BEFORE_THE_DELEGATE, *_IN_THE_DELEGATE)
"""These account for a crash or a hang that follows them."""

GENERAL = (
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
        _NO_XNNPACK,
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
"""These account only for a case that ran to its end, since a good run can print them too."""

HINTS = (
    (
        "tflite-kernel-failed",
        r"REDUCE_PROD|Unsupported quantized data type",
        "From 2.7, REDUCE_PROD refuses uint8 and float32 tensors that carry a scale.",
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

"""The causes that farm knows. A new one is a row here, and a sample in its test.

The first row that matches wins, so what starts a failure stands above what follows from it.
"""

from farm.core.criteria import Cause
from farm.core.results import Blame

# What the loaders of glibc, musl and Android say, and their allocators.

CANNOT_LOAD = (
    Cause(
        "missing-library",
        Blame.BUNDLE,
        "A library that the program needs is neither in the bundle nor on the device.",
        "Add the library to the bundle. An Android build may need libc++_shared.so.",
        (
            r"cannot open shared object file",
            r'library "[^"\n]{1,200}" not found',
            r"Error loading shared library \S+ No such file",
        ),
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
        (
            r"cannot locate symbol",
            r"undefined symbol: ",
            r"Error relocating .{1,600}: symbol not found",
            r"Symbol not found: tflite_plugin_",
        ),
    ),
    Cause(
        "wrong-cpu",
        Blame.BUNDLE,
        "The program or a library was built for another kind of CPU.",
        "Check the target's `platform`, and which build `bundle.path` leads to.",
        (r"Exec format error", r"wrong ELF class", r"not executable: (?:32|64)-bit ELF file"),
    ),
    Cause(
        "bad-library",
        Blame.BUNDLE,
        "A file that is named as a library is none. It may be a link that was copied as text, a "
        "Git LFS pointer, or a download that was cut short.",
        "Fetch the build again, and unpack or copy it with a tool that keeps links, such as tar.",
        (
            r": file too short",
            r": invalid ELF header",
            r"is too small to be an ELF executable",
            r"has bad ELF magic",
        ),
    ),
    Cause(
        "page-size",
        Blame.BUNDLE,
        "A library was linked for smaller memory pages than the device's kernel has.",
        "Link it with -Wl,-z,max-page-size=65536, or boot a kernel with 4 KB pages.",
        (
            r"ELF load command (?:alignment|address/offset) not (?:page-|properly )aligned",
            r"cannot be smaller than system page size",
        ),
    ),
    Cause(
        "library-refused",
        Blame.BUNDLE,
        "A library asks for something that the loader grants only as a process starts.",
        "Build it with -ftls-model=global-dynamic and link it with -Wl,-z,noexecstack, or name it "
        "in LD_PRELOAD in `env`.",
        (r"cannot allocate memory in static TLS block", r"cannot enable executable stack"),
    ),
    Cause(
        "cannot-map-library",
        Blame.DEVICE,
        "The loader could not map a library: its file system is noexec, or memory is short.",
        "Set `workdir` to a file system that allows programs, and look at `ulimit -v`.",
        (r"failed to map segment from shared object",),
    ),
)

HEAP = (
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

# What TFLite, LiteRT and their tools say.

NO_XNNPACK = (
    "Build TFLite with -DTFLITE_ENABLE_XNNPACK=OFF (in Bazel, --define tflite_with_xnnpack=false), "
    "then build the tests against it."
)
_STATIC_ONLY = "Attempting to use a delegate that only supports static-sized"

BEFORE_THE_DELEGATE = (
    Cause(
        "xnnpack-first",
        Blame.BUNDLE,
        "This TFLite applies XNNPACK by default, and then accepts no other delegate.",
        NO_XNNPACK,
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
        "model-unreadable",
        Blame.TEST,
        "The model's file is missing, damaged, or no TFLite model.",
        "Check its path, and fetch it again. A file of about 130 bytes is a Git LFS pointer.",
        (
            r"Model provided has model identifier",
            r"The model is not a valid Flatbuffer",
            r"Could not open '[^'\n]{1,300}\.tflite'",
        ),
    ),
    Cause(
        "tflite-too-old",
        Blame.TFLITE,
        "This TFLite does not have an operator that the model uses.",
        "Use a later TFLite, or list the case in known.yaml for this version.",
        (r"Op builtin_code out of range", r"Didn't find op for builtin opcode"),
    ),
    Cause(
        "select-tf-operator",
        Blame.TEST,
        "The model has a Select TF operator, which only TensorFlow's Flex delegate can run.",
        "Convert the model without SELECT_TF_OPS, after replacing the operators that need it. "
        "No version of plain TFLite has them: only a runtime with Flex, such as `tensorflow`.",
        (
            r"Select TensorFlow op\(s\), included in the given model",
            r"Regular TensorFlow ops are not supported by this interpreter",
            r"Encountered unresolved custom op: Flex[A-Z]",
        ),
    ),
    Cause(
        "custom-operator",
        Blame.TEST,
        "The model has a custom operator, so TFLite cannot run it with or without the delegate.",
        "Convert the model with built-in operators only, or use a TFLite that has the operator "
        "registered. Another version of plain TFLite will not have it.",
        (r"Encountered (?:an )?unresolved custom op", r"Didn't find custom op for name"),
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
    Cause(
        "dynamic-shape",
        Blame.TEST,
        "A tensor's shape is known only as the model runs, and the delegate needs static shapes.",
        "Convert the model with static shapes: fix every input dimension, the batch size too, and "
        "give operators such as RESHAPE and RESIZE constant sizes.",
        (
            r"the delegate only supports static-sized tensors",
            # Good runs print this too, where only the default XNNPACK stood aside.
            rf"(?:Error|delegate|graph): {_STATIC_ONLY}",
            rf"{_STATIC_ONLY}(?=(?:.*\n){{1,2}}.*Failed to apply (?!the default))",
        ),
    ),
)

NOT_CREATED = Cause(
    "delegate-not-created",
    None,
    "The delegate could not be created. It had seen no model yet.",
    "Check `delegate_options` and `backends` against what this release of the delegate takes, and "
    "that the device has its accelerator and driver.",
    (
        r"Failed to load delegate from",
        r"Unknown option for the ArmNN Delegate given",
    ),
)

NOT_APPLIED = Cause(
    "delegate-not-applied",
    Blame.DELEGATE,
    "The delegate was created, and then could not prepare the graph.",
    "The lines before this one may name an operator. Change it in the model, or try another "
    "backend or a later delegate.",
    (
        r"TfLiteGpuDelegate Init: ",
        r"Failed to apply (?:\w+ )?delegate",
        r"Restored original execution plan after delegate application failure",
    ),
)

# What Arm NN, its delegate and its tests say.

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

# What the drivers of GPUs and NPUs say, in a process or in the kernel's log.

_NODE = r"/dev/(?:mali|ethosu|galcore|apex|accel|rknpu|kgsl|dri/render)"

NO_ACCELERATOR = Cause(
    "no-accelerator",
    Blame.DEVICE,
    "The delegate cannot open its GPU or NPU: it is absent, its driver is not loaded or does not "
    "match, or this user may not use it.",
    "Check that it is plugged in, that its kernel driver is loaded and of its library's version, "
    "and that farm's user may open its file in /dev. A container must be given that file.",
    (
        r"Failed creating base context",  # Mali
        r"DDK is not compatible with any",
        r"/dev/mali\d is not of a compatible version",
        r"uiNumValidDevices > 0",  # PowerVR
        r"OpenGL-based API disabled",  # TFLite's GPU delegate, once OpenCL has failed too.
        r"Failed to load delegate from \S{0,200}libedgetpu",
        r"Failed to open device \[Apex",
        r"No Edge ?TPU (?:device |was )?(?:detected|found)",
        r"Failed to create ethos_u driver",
        r"Failed to open device: (?:No such|Permission denied)",  # VeriSilicon
        r"failed to open rknpu module",
        rf"(?:(?:ailed|nable) to|annot|ould not) open .{{0,40}}{_NODE}",
        rf"{_NODE}\S{{0,20}} (?:No such (?:file|device)|Permission denied)",
    ),
)

NO_NPU_RUNTIME = Cause(
    "missing-npu-runtime",
    Blame.BUNDLE,
    "The vendor's libraries for the NPU are missing, or are not those for this chip.",
    "Put LiteRT's dispatch library and the vendor's libraries, from one release, in the bundle. "
    "For Qualcomm, point ADSP_LIBRARY_PATH in `env` at the chip's Skel library.",
    (
        r"Failed to load skel",
        r"Failed to initialize Dispatch API",
        r"No usable Dispatch runtime found",
    ),
)

FAULTS = (
    Cause(
        "npu-runtime-mismatch",
        Blame.BUNDLE,
        "The Edge TPU's library was built for another TFLite version than the one that loaded it.",
        "Use the libedgetpu that was built for this TFLite version.",
        (r"Unsupported data type in custom op handler",),
    ),
    Cause(
        "gpu-fault",
        Blame.DEVICE,
        "The GPU's driver reported a fault.",
        "Restart the device and run the case alone. If it recurs, update the GPU's driver.",
        (
            r"GPU Fault",
            r"AS_ACTIVE bit stuck",
            r"Preparing to soft-reset GPU",
            r"Unhandled Page fault in AS\d",
            r"gpu sched timeout",
        ),
    ),
    Cause(
        "gpu-out-of-resources",
        None,
        "OpenCL ran out of memory, or a kernel needs more than this GPU has.",
        "Lower `slots`, or try a smaller model or fp16. Look for a GPU fault in dmesg.",
        (r"CL_(?:OUT_OF_RESOURCES|OUT_OF_HOST_MEMORY|MEM_OBJECT_ALLOCATION_FAILURE)",),
    ),
    Cause(
        "npu-fault",
        Blame.DEVICE,
        "The NPU's driver hung or died.",
        "Restart the device and run the case alone. If it recurs, update the NPU's driver.",
        (
            r"RKNPU: job timeout",
            r"\[galcore\]: GPU\[\d+\] hang",
            r"NN API returned error ANEURALNETWORKS_DEAD_OBJECT",
        ),
    ),
)

# The order in which they are tried.

AT_START = (
    *CANNOT_LOAD,
    NO_OPENCL,
    NO_ACCELERATOR,
    NO_NPU_RUNTIME,
    BACKEND_MISSING,
)
"""No model is at fault for these. A program may also print their lines and go on."""

AT_WORK = (
    *BEFORE_THE_DELEGATE,
    *IN_THE_DELEGATE,
    *FAULTS,
    WORKLOAD_FAILED,
    *HEAP,
)

SPECIFIC = (*AT_START, *AT_WORK)
"""These account for a crash or a hang that follows them."""

VAGUE = (NOT_CREATED, NOT_APPLIED)
"""These say which step failed, and not why."""

GENERAL = (*IN_A_TEST, *VAGUE)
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

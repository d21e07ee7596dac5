"""What the drivers of GPUs and NPUs say, in a process or in the kernel's log."""

from farm.core.criteria import Cause
from farm.core.results import Blame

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

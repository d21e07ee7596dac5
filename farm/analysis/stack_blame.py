"""Whose code a crash was in. Where a stack leaves room for doubt, it blames nobody."""

import re
from pathlib import PurePosixPath

from farm.analysis.frames import (
    endless_recursion,
    first_after_handlers,
    is_helper,
    is_test_body,
    is_unknown,
    name_of,
    site_index,
)
from farm.core.cells import Kind
from farm.core.results import Blame, Outcome, Result
from farm.core.stacks import Frame, Stack, stack_of

_DRIVER_LIBRARY = re.compile(
    r"lib(mali|Mali|OpenCL|GLES|EGL|vulkan|MesaOpenCL|RusticlOpenCL|gallium|pocl|adreno|gsl\.so$"
    r"|CB\.so|llvm-qcom|PVROCL|IMGegl)|vulkan\.|\w+_dri\.so"
)
_TFLITE_LIBRARY = re.compile(
    r"lib(tensorflow-?lite(_c|_jni|_flex)?|LiteRt|XNNPACK|pywrap_litert\w*)\.so"
    r"|_(pywrap_)?(tensorflow_|litert_)?interpreter_wrapper"
)
_ARMNN_LIBRARY = re.compile(r"libarmnn|libarm_compute|Arm_\w+_backend\.so")
_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")

# Not all of `tflite::`, where many delegates and their tests live too.
_TFLITE_FUNCTION = re.compile(
    r"tflite::(impl::)?(Subgraph|Interpreter\w*|FlatBufferModel\w*|ArenaPlanner|SimpleMemoryArena"
    r"|ops::builtin|(reference|optimized)(_integer)?_ops)::"
)
_ARMNN_FUNCTION = re.compile(
    r"(armnn|armnnUtils|arm_compute|arm_gemm|arm_conv)::"
    r"|armnn(Opaque)?Delegate::(Visit|ArmnnSubgraph::|Delegate::|DoPrepare|TfLiteArmnn)"
)
_ARMNN_SOURCE = re.compile(r"(^|/)delegate/((classic|opaque|common)/)?src/[^/]+$")
_TEST_SOURCE = re.compile(r"(^|/)tests?/[^/]+$|(Test|(\b|_)tests?[_.])[^/]*$")
_NOT_OF_A_TEST = re.compile(r"(?i)delegate|tflite|armnn|xnn|ruy::")

_ALLOCATOR = re.compile(
    r"(^|_)(malloc|calloc|realloc|c?free|memalign)(_|$)|^operator (new|delete)|^scudo::"
)
_DAMAGED_HEAP = re.compile(
    r"(?m)\b(malloc|free|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption"
    r"|^corrupted (size|double-linked)|Scudo ERROR|std::bad_alloc"
)
_CALLBACK = re.compile(r"std::(_Function_handler|__function)::")


def blame_by_stack(result: Result) -> Blame | None:
    """The GPU driver counts as the device. A hang's stack shows who waits, and not for whom."""
    stack = stack_of(result.details)
    if result.outcome is not Outcome.CRASHED or (site := site_index(stack)) is None:
        return None
    if recursion := endless_recursion(stack):
        own = (n for n, each in enumerate(recursion.frames) if not is_helper(each))
        owners = {_owner(stack[recursion.start + n :], result) for n in own}
        return owners.pop() if len(owners) == 1 else None
    inner = stack[first_after_handlers(stack) : site]
    if _may_hide_the_culprit(inner, stack[site]) or _DAMAGED_HEAP.search(result.output):
        return None
    return _owner(stack[site:], result)


def is_in_driver(frame: Frame) -> bool:
    return bool(_DRIVER_LIBRARY.match(frame.library or ""))


def _may_hide_the_culprit(inner: Stack, site: Frame) -> bool:
    return (
        # The first may be a call through a null pointer. A later one means that gdb lost its way.
        any(map(is_unknown, inner[1:]))
        # The allocator trips over damage that anyone may have done earlier.
        or any(_ALLOCATOR.search(name_of(each)) for each in inner)
        # Another library's callback may be inlined in its std::function.
        or any(_CALLBACK.match(name_of(each)) and each.library != site.library for each in inner)
    )


def _owner(stack: Stack, result: Result) -> Blame | None:
    """Of the first frame. The rest are its callers."""
    frame = stack[0]
    library = frame.library or ""
    if is_in_driver(frame):
        return Blame.DEVICE
    # TFLite may be linked into the delegate or into the program.
    if _TFLITE_LIBRARY.match(library) or _TFLITE_FUNCTION.match(name_of(frame)):
        return Blame.TFLITE
    if _is_the_delegate(library, result) or _ARMNN_LIBRARY.match(library):
        return Blame.DELEGATE
    if result.case.kind is Kind.MODEL or re.search(r"\.so(\.|$)", library):
        return None  # A runner, Python, or a library that farm does not know.
    return _owner_in_test_binary(stack)


def _is_the_delegate(library: str, result: Result) -> bool:
    """A program that is linked to it loads it by its soname, such as libvendor.so.1."""
    delegate = result.details.get("delegate_library")
    return delegate is not None and _VERSION.sub("", library) == _VERSION.sub("", delegate)


def _owner_in_test_binary(stack: Stack) -> Blame | None:
    """The delegate and TFLite may be linked into it, so being there proves nothing."""
    frame = stack[0]
    name, file = name_of(frame), frame.file or ""
    if name in ("", "main", "_start"):
        return None
    if is_test_body(frame) or _TEST_SOURCE.search(file):
        return Blame.TEST
    if _ARMNN_SOURCE.search(file) or (_ARMNN_FUNCTION.match(name) and "Test" not in name):
        return Blame.DELEGATE
    return Blame.TEST if _is_part_of_a_case(stack) else None


def _is_part_of_a_case(stack: Stack) -> bool:
    """Whether a case called the first frame with no other party's code on the way."""
    first = stack[0]
    for frame in stack:
        if is_test_body(frame):
            return _file_name(first) == _file_name(frame)
        if is_helper(frame):
            continue
        if frame.library != first.library or _NOT_OF_A_TEST.search(name_of(frame)):
            return False
    return False


def _file_name(frame: Frame) -> str:
    return PurePosixPath(frame.file or "").name

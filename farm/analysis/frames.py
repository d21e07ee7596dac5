"""Finding the frame of a stack that matters, under a name that is the same on every platform."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from msgspec import Struct

from farm.core.results import Result
from farm.core.stacks import SIGNAL_HANDLER, Frame, Stack, stack_of

_SYSTEM_LIBRARY = re.compile(
    r"(lib(c|m|dl|rt|pthread|stdc\+\+|c\+\+(abi|_shared)?|gcc_s|unwind|atomic|gomp|log|sigchain"
    r"|(a|hwa|l|t|ub)san)(-[\d.]+)?\.so|libclang_rt\.|libc\.musl|ld[-.]|linker(64)?$"
    r"|linux-(vdso|gate)|\[(vdso|vectors|sigpage)\])"
)
_HELPER_FUNCTION = re.compile(
    r"(std|__gnu_cxx|__cxxabiv1|doctest|testing|absl|flatbuffers|fmt|Eigen|scudo)::"
    r"|__(sanitizer|asan|hwasan|lsan|tsan|ubsan|interceptor|interception)"
    r"|__(GI_|libc_|pthread_|cxa_|gxx_|assert|aeabi_|kernel_|restore_rt|stack_chk|mem|str)"
    r"|_Unwind_|_dl_|operator (new|delete)"
    # These only read what their caller hands them.
    r"|TfLite(IntArray|Tensor|OpaqueTensor)|tflite::(Get(Tensor|Input|Output)|Num[A-Z]|SizeOfDim)"
    # In a program that is linked statically, only its name shows that a function is libc's.
    r"|(abort|raise|gsignal|pthread_kill|mem(cpy|move|set|cmp)|str(len|n?cmp|n?cpy)"
    r"|malloc(_printerr|_consolidate)?|_int_(malloc|free)|calloc|realloc|c?free)$"
)
_HELPER_FILE = re.compile(r"/usr/include/|/include/(c\+\+|armnn)/|sysdeps/|(^|/)doctest\.h$")
_SENDS_A_SIGNAL = re.compile(r"^(__(GI_+)?)?(abort|raise|gsignal|(pthread_|tg?)?kill)$")

_DECORATION = re.compile(r"\[(abi:|clone )[^\]]*\]|\(anonymous namespace\)::|__(ndk1|cxx11|1)::")
_PIECE = re.compile(r"\boperator(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+| [a-z]+(?:\[\])?)|->|.")
_CLONE = re.compile(r"(\.(cold|isra|part|constprop|lto_priv|llvm)(\.\d+)?)+$")
_QUALIFIER = re.compile(r" (const|volatile|&&?)(?= |::|$)")

_LONGEST_CYCLE = 8
_LEAST_REPEATS = 3
_ENDLESS = 20
"""Frames of a recursion that is still going on where the stack was cut off."""

_TEST_BODY = re.compile(r"DOCTEST_ANON_(FUNC|TMP|CLASS)_|::TestBody$")


class Stretch(Struct, frozen=True):
    """One frame, or those that a recursion repeats."""

    start: int
    frames: Stack
    times: int = 1

    @property
    def end(self) -> int:
        return self.start + len(self.frames) * self.times


@lru_cache(maxsize=4096)
def short_name(function: str) -> str:
    """Without return type, template arguments and parameters, which differ between platforms."""
    kept, depth = [], 0
    for piece in _PIECE.findall(_DECORATION.sub("", function)):
        if piece in ("<", "("):
            depth += 1
        elif piece in (">", ")"):
            depth -= 1
        elif depth == 0:
            kept.append(piece)
    name = _CLONE.sub("", _QUALIFIER.sub("", "".join(kept)).strip())
    return re.split(r"(?<!operator) ", name)[-1] or function


def name_of(frame: Frame) -> str:
    """Empty where it is not known."""
    return short_name(frame.function) if frame.function else ""


def is_unknown(frame: Frame) -> bool:
    return not (frame.function or frame.library)


def is_helper(frame: Frame) -> bool:
    """Whether it is code such as libc's, which fails on behalf of its caller."""
    return bool(
        _SYSTEM_LIBRARY.match(frame.library or "")
        or _HELPER_FUNCTION.match(name_of(frame))
        or _HELPER_FILE.search(frame.file or "")
    )


def first_after_handlers(stack: Stack) -> int:
    """The index of the first frame past the handlers that only passed a signal on.

    A handler that crashes or hangs by itself is the place, and not the code that it interrupted.
    """
    start = 0
    for number, frame in enumerate(stack):
        if frame.function == SIGNAL_HANDLER:
            if not any(_SENDS_A_SIGNAL.search(name_of(each)) for each in stack[start:number]):
                break
            start = number + 1
    return start


def site_index(stack: Stack) -> int | None:
    """The innermost frame that is no helper.

    A stack overflows in whatever was called last, so its site is a fixed frame of the recursion.
    """
    if recursion := endless_recursion(stack):
        indexes = range(recursion.start, recursion.start + len(recursion.frames))
        if own := [n for n in indexes if _can_be_site(stack[n])]:
            return min(own, key=lambda n: name_of(stack[n]))
    indexes = range(first_after_handlers(stack), len(stack))
    return next((n for n in indexes if _can_be_site(stack[n])), None)


def endless_recursion(stack: Stack) -> Stretch | None:
    for each in stretches_of(stack):
        is_cut_off = len(stack) - each.end < len(each.frames)
        is_named = any(frame.function for frame in each.frames)  # Unnamed ones only look alike.
        if is_cut_off and is_named and each.end - each.start >= _ENDLESS:
            return each
    return None


def stretches_of(stack: Stack) -> Iterator[Stretch]:
    start = 0
    while start < len(stack):
        cycles = (_cycle(stack, start, length) for length in range(1, _LONGEST_CYCLE + 1))
        single = Stretch(start, stack[start : start + 1])
        stretch = next((each for each in cycles if each.times >= _LEAST_REPEATS), single)
        yield stretch
        start = stretch.end


def _cycle(stack: Stack, start: int, length: int) -> Stretch:
    frames, times = stack[start : start + length], 1
    while stack[start + times * length : start + (times + 1) * length] == frames:
        times += 1
    return Stretch(start, frames, times)


def _can_be_site(frame: Frame) -> bool:
    return not (is_unknown(frame) or is_helper(frame) or frame.function == SIGNAL_HANDLER)


def is_test_body(frame: Frame) -> bool:
    return bool(_TEST_BODY.search(name_of(frame)))


def site_of(result: Result) -> str:
    """Such as "armnn::Layer::GetName". Empty without a stack, or with one that shows no place.

    It has no line, address or library version, since those differ from build to build.
    """
    stack = stack_of(result.details)
    if (index := site_index(stack)) is None:
        return ""
    frame = stack[index]
    name = name_of(frame)
    if is_test_body(frame):  # doctest numbers them anew in each file and each build.
        return f"the body of {result.case.name}"
    if name == "operator()" and frame.file:
        return f"a lambda of {PurePosixPath(frame.file).name}"
    if name:
        return name
    library = "".join((frame.library or "").partition(".so")[:2])
    callers = (each for each in stack[index:] if each.function and not is_helper(each))
    caller = next(callers, None)
    return f"{library} under {name_of(caller)}" if caller and not is_test_body(caller) else library

"""A tensor's values from a .npy, raw or text file. A bad file is a ValueError or an OSError."""

import math
import re
import stat
import warnings
from pathlib import Path
from tokenize import TokenError

import numpy as np

from farm.models.execution import Array
from farm.models.graph import TensorInfo
from farm.models.tensors import Shape, check_count, convert, is_quantized, quantize, shape_for

FORMATS = ("npy", "raw", "text")
# As Arm NN's ExecuteNetwork names them.
FILE_TYPES = {
    "float": "float32",
    "int": "int32",
    "qasymm8": "uint8",
    "qasymmu8": "uint8",
    "qasymms8": "int8",
    "qsymms8": "int8",
}
MAX_TEXT_BYTES = 64 << 20

_SUFFIXES = {".npy": "npy", ".raw": "raw", ".bin": "raw", ".txt": "text", ".csv": "text"}
_SEPARATORS = str.maketrans(',:"', "   ")


def read_tensor(
    file: Path, tensor: TensorInfo, pattern: Shape, form: str | None, type_name: str | None
) -> Array:
    """`pattern` is the shape that it must have, with -1 where the file decides."""
    stored = FILE_TYPES[type_name] if type_name else tensor.dtype
    is_real = type_name == "float" and is_quantized(tensor)
    if stored != tensor.dtype and not is_real:
        raise ValueError(f"`type: {type_name}` is {stored}, but the tensor is {tensor.dtype}.")

    size = size_of(file)
    match form or _SUFFIXES.get(file.suffix.lower()):
        case "npy":
            values = _read_npy(file)
        case "raw":
            values = _read_raw(file, size, stored)
        case "text":
            values = _read_text(file, size, tensor.name, stored, pattern)
        case _:
            raise ValueError("its name does not tell its format. Add `format`: npy, raw or text.")
    if not values.size and -1 in pattern:
        raise ValueError("holds 0 values. If that is meant, add `shape`.")
    check_count(values.size)
    values = values.reshape(shape_for(values.shape, pattern))

    if is_real:
        return quantize(convert(values, "float64"), tensor)
    if is_quantized(tensor) and values.dtype.kind == "f":
        raise ValueError(
            f"holds floats, but the tensor is quantized {tensor.dtype}. "
            "Give its raw integers, or add `type: float` to have real values quantized."
        )
    return convert(values, tensor.dtype)


def size_of(file: Path) -> int:
    """Refuses a pipe or a device, which could be read for ever."""
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("is not a regular file. Correct the path.")
    return status.st_size


def _read_npy(file: Path) -> Array:
    """Mapped, so that its size is checked before it is read. A pickle cannot be mapped."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(np.lib.format.open_memmap(file, mode="r"))
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        raise ValueError(
            "is not a whole .npy file of numbers. Save one array with `numpy.save`."
        ) from None


def _read_raw(file: Path, size: int, dtype: str) -> Array:
    stored = np.dtype(dtype).newbyteorder("<")
    count, rest = divmod(size, stored.itemsize)
    if rest:
        raise ValueError(
            f"its {size:,} bytes are no whole number of {dtype} values. "
            "If it is text, add `format: text`."
        )
    check_count(count)
    return np.fromfile(file, stored)


def _read_text(file: Path, size: int, name: str, dtype: str, pattern: Shape) -> Array:
    if size > MAX_TEXT_BYTES:
        raise ValueError(f"is more than {MAX_TEXT_BYTES >> 20} MiB of text. Save it as .npy.")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text. Save it so, or correct its `format`.") from None
    # An output may have its name in front.
    text = text.removeprefix(f"{name}:")
    whole = np.dtype(dtype).kind in "biu"
    numbers = [
        _number(word, line_number, whole)
        for line_number, line in enumerate(text.split("\n"), 1)
        for word in line.partition("#")[0].translate(_SEPARATORS).split()
    ]
    unsure = -1 in pattern or len(numbers) > math.prod(pattern)
    if unsure and not whole and "." not in text and re.search(r"\d,\d", text):
        raise ValueError(
            f"has {len(numbers):,} values if its commas are no decimal marks. "
            "Write decimals with `.`, or give a `shape` of that size."
        )
    if not whole or any(isinstance(number, float) for number in numbers):
        return np.array(numbers, float)
    try:
        return np.array(numbers, np.uint64 if dtype == "uint64" else np.int64)
    except OverflowError:
        raise ValueError(f"holds a number that {dtype} cannot. Correct it.") from None


def _number(word: str, line: int, whole: bool) -> float:
    """An int where one is wanted and written, also as `3.0`."""
    try:
        number = float(word)
    except ValueError:
        raise ValueError(
            f"line {line}: {word[:30]!r} is not a number. "
            "Write only numbers such as -0.5, with spaces or commas between them."
        ) from None
    if whole and number.is_integer():
        return int(word) if word.lstrip("+-").isdigit() else int(number)
    return number

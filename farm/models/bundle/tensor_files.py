"""A tensor's values from a .npy, raw or text file. A bad file is a ValueError or an OSError."""

import stat
import warnings
from pathlib import Path
from tokenize import TokenError

import numpy as np

from farm.models.bundle.tensor_text import read_text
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

_SUFFIXES = {".npy": "npy", ".raw": "raw", ".bin": "raw", ".txt": "text", ".csv": "text"}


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
            values = read_text(file, size, tensor.name, stored, pattern)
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

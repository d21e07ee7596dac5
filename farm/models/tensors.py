"""Fitting values and shapes to a tensor. A misfit is a ValueError that gives the remedy."""

import math
from collections.abc import Sequence

import numpy as np

from farm.models.execution import Array
from farm.models.graph import TensorInfo

Shape = tuple[int, ...]

MAX_VALUES = 2**26

NUMERIC_TYPES = {"bool", "float16", "float32", "float64", "complex64", "complex128"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def is_numeric(tensor: TensorInfo) -> bool:
    """Whether an array can hold it, unlike strings, resources and packed types."""
    return tensor.dtype in NUMERIC_TYPES


def is_quantized(tensor: TensorInfo) -> bool:
    return "int" in tensor.dtype and any(tensor.scales)


def is_real(tensor: TensorInfo) -> bool:
    """Whether its values are rounded, unlike labels, counts and booleans."""
    return "float" in tensor.dtype or is_quantized(tensor)


def channels(tensor: TensorInfo, shape: Shape) -> tuple[Array, Array]:
    """A quantized tensor's scales and zero points, ready to broadcast over that shape."""

    def spread(values: Sequence[float]) -> Array:
        if 0 <= tensor.axis < len(shape) and len(values) == shape[tensor.axis]:
            return np.array(values, float).reshape(-1, *[1] * (len(shape) - tensor.axis - 1))
        return np.array(values[0], float)

    usable = [scale if 0 < scale < math.inf else 1.0 for scale in tensor.scales]
    return spread(usable), spread(tensor.zero_points or [0])


def quantize(real: Array, tensor: TensorInfo) -> Array:
    """As TFLite does it: halves round away from zero, and values saturate."""
    scale, zero = channels(tensor, real.shape)
    limits = np.iinfo(tensor.dtype)
    with np.errstate(over="ignore"):
        steps = np.trunc(real / scale + np.copysign(0.5, real))
    return convert(np.asarray(np.clip(steps + zero, limits.min, limits.max)), tensor.dtype)


def dequantize(values: Array, tensor: TensorInfo) -> Array:
    """The real values as float32. Those of a tensor that is not quantized stay as they are."""
    if not is_quantized(tensor):
        return values
    scale, zero = channels(tensor, values.shape)
    return np.asarray((values - zero) * scale, np.float32)


def convert(values: Array, dtype: str) -> Array:
    """Floats may round. No value wraps, overflows, or loses a fraction or an imaginary part."""
    kind = np.dtype(dtype).kind
    if values.dtype.kind not in ("biufc" if kind == "c" else "biuf"):
        raise ValueError(f"holds {values.dtype} values, not {dtype}. Save it as {dtype}.")
    with np.errstate(all="ignore"):
        result = np.array(values, dtype, order="C")
        lost = np.isinf(result) & ~np.isinf(values) if kind in "fc" else result != values
    if lost.any():
        first = int(lost.argmax())
        raise ValueError(
            f"value {first + 1} is {values.flat[first]}, which {dtype} cannot hold. Correct it."
        )
    return result


def fits(shape: Shape, pattern: Shape) -> bool:
    """A pattern has -1 for a dimension that may vary."""
    return len(shape) == len(pattern) and all(
        wanted in (-1, size) for size, wanted in zip(shape, pattern, strict=True)
    )


def shape_for(found: Shape, pattern: Shape) -> Shape:
    """The tensor's shape for a file's array, which may be flat or differ by ones."""
    if fits(found, pattern):
        return found
    count, fixed = math.prod(found), math.prod(size for size in pattern if size != -1)
    if pattern.count(-1) > 1 and count != fixed:
        raise ValueError(f"its {count:,} values do not settle {show(pattern)}. Add `shape`.")
    shape = tuple(count // max(fixed, 1) if size == -1 else size for size in pattern)
    if math.prod(shape) != count:
        needed = f"a multiple of {fixed:,}" if -1 in pattern else f"{fixed:,}"
        raise ValueError(f"holds {count:,} values, but {show(pattern)} takes {needed}.")
    if len(_without_ones(found)) > 1 and _without_ones(found) != _without_ones(shape):
        raise ValueError(
            f"has the shape {show(found)}, not {show(pattern)}. Save it in that shape."
        )
    return shape


def check_count(count: int) -> None:
    if count > MAX_VALUES:
        raise ValueError(f"{count:,} values are past the limit of {MAX_VALUES:,}. Use fewer.")


def show(shape: Shape) -> str:
    return f"[{', '.join('?' if size == -1 else str(size) for size in shape)}]"


def _without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)

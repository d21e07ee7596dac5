"""How far an output is from its reference, and whether that is allowed."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from farm.config.tolerances import DEFAULT_TOLERANCE, Tolerance
from farm.models.execution import Array
from farm.models.graph import TensorInfo
from farm.models.tensors import channels, is_quantized


class Difference(Struct, frozen=True, kw_only=True):
    max_error: float
    """Infinite where a NaN or an infinity is unmatched, or the outputs cannot be compared."""
    unit: str
    """`steps` for quantized values, else `absolute`."""
    allowed: float | None = None
    """The error that the tolerance allows the worst value. None where nothing was compared."""
    relative: float
    """The largest error over the reference's largest magnitude, in real values."""
    wrong_share: float
    """Of the elements, from 0 to 1."""
    nans: int = 0
    """Those that the reference does not have."""
    summary: str

    @property
    def within(self) -> bool:
        return not self.wrong_share

    def __str__(self) -> str:
        return self.summary


def compare(
    got: Array, want: Array, tensor: TensorInfo, tolerance: Tolerance | None = None
) -> Difference:
    """Without a tolerance, the default for whole models applies."""
    tolerance = tolerance or DEFAULT_TOLERANCE
    unit = "steps" if is_quantized(tensor) and want.dtype.kind in "iu" else "absolute"
    if mismatch := _mismatch(got, want):
        return Difference(
            max_error=math.inf, unit=unit, relative=math.inf, wrong_share=1.0, summary=mismatch
        )

    shape = want.shape
    got, want = np.atleast_1d(got, want)
    with np.errstate(all="ignore"):
        errors = _errors(got, want)
        scale, zero = channels(tensor, want.shape) if unit == "steps" else (1.0, 0.0)
        magnitudes = _magnitudes(want, zero) * scale
        peak = float(magnitudes.max(initial=0))
        allowed: Array | float = (
            tolerance.atol + tolerance.rtol * magnitudes + tolerance.peak * peak
        )
        if unit == "steps":
            steps = tolerance.steps
            allowed = np.fmax(allowed / scale, 1) if steps is None else steps
        elif want.dtype.kind not in "fc":  # A large index is no less wrong for being off by one.
            allowed = tolerance.atol if want.dtype.kind in "iu" else 0
        bounds = np.broadcast_to(allowed, errors.shape)
        wrong = (errors > bounds) | np.isinf(errors)
        real_error = float((errors * scale).max(initial=0))

    max_error = float(errors.max(initial=0))
    nans = int((np.isnan(got) & ~np.isnan(want)).sum()) if want.dtype.kind in "fc" else 0
    if wrong.any():
        worst = int(np.where(wrong, errors, -1).argmax())
        index = [int(each) for each in np.unravel_index(worst, shape)]
        summary = (
            f"{wrong.sum()} of {wrong.size} values out of tolerance"
            + (f" ({nans} NaN)" if nans else "")
            + f", the worst at {index}: {_value(got.flat[worst])} for {_value(want.flat[worst])}"
            + f", off by {_amount(errors.flat[worst], unit)}"
        )
    else:
        worst = int(errors.argmax()) if errors.size else 0
        summary = f"within tolerance, off by at most {_amount(max_error, unit)}"
    return Difference(
        max_error=max_error,
        unit=unit,
        allowed=float(bounds.flat[worst]) if errors.size else None,
        relative=_relative(real_error, peak),
        wrong_share=float(wrong.sum() / max(wrong.size, 1)),
        nans=nans,
        summary=summary,
    )


def only_nans(outputs: Sequence[Array]) -> bool:
    """Such a reference agrees with almost any wrong kernel."""
    filled = [output for output in outputs if output.size]
    return bool(filled) and all(np.isnan(output).all() for output in filled)


def _mismatch(got: Array, want: Array) -> str | None:
    if got.shape != want.shape:
        return f"its shape is {list(got.shape)}, not {list(want.shape)}"
    both_are_text = got.dtype.kind == want.dtype.kind and want.dtype.kind in "SU"
    if got.dtype != want.dtype and not both_are_text:
        return f"its type is {got.dtype}, not {want.dtype}"
    return None


def _errors(got: Array, want: Array) -> Array:
    errors: Array
    if want.dtype.kind in "iu":
        # Unsigned subtraction wraps to the true distance, which no float holds for all int64.
        errors = np.maximum(got, want).astype(np.uint64) - np.minimum(got, want).astype(np.uint64)
    elif want.dtype.kind in "fc":
        errors = np.abs(got.astype(np.result_type(got, np.float64)) - want)
        errors[np.isnan(errors)] = math.inf
        errors[(got == want) | (np.isnan(got) & np.isnan(want))] = 0
    else:
        errors = got != want
    return errors.astype(float, copy=False)


def _magnitudes(want: Array, zero: Array | float) -> Array:
    """An infinity in the reference must not widen the bound of the other elements."""
    if want.dtype.kind not in "iufc":
        return np.ones(want.shape)
    magnitudes: Array = np.abs(want.astype(np.result_type(want, np.float64)) - zero)
    return np.nan_to_num(magnitudes, nan=0, posinf=0)


def _relative(error: float, peak: float) -> float:
    if peak:
        return error / peak
    return math.inf if error else 0.0


def _value(value: object) -> str:
    return str(value) if isinstance(value, np.number | np.bool_) else f"{value!r:.40}"


def _amount(error: float, unit: str) -> str:
    if unit == "steps":
        return "1 step" if error == 1 else f"{error:.0f} steps"
    return f"{error:.0f}" if 999.5 <= error < 1e9 else f"{error:.3g}"

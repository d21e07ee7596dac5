"""Telling rounding from a fault, once a model is out of tolerance."""

import numpy as np

from farm.config import Tolerance
from farm.models.compare import Difference, compare
from farm.models.execution import Array
from farm.models.graph import TensorInfo

# Correct int8 models end up to 56 of their 255 steps from the reference, and correct float
# models 0.7% of its largest value.
_GROSS_SHARE_OF_RANGE = 0.3
_GROSS_RELATIVE = 0.02
_FP16_RELATIVE = 0.01


def is_gross(difference: Difference, tensor: TensorInfo) -> bool:
    """Whether a whole model's error is more than rounding adds up to."""
    if difference.nans:
        return True
    if difference.unit == "steps":
        steps = 2.0 ** (8 * np.dtype(tensor.dtype).itemsize)
        return not difference.max_error <= _GROSS_SHARE_OF_RANGE * steps
    return not difference.relative <= _GROSS_RELATIVE


def operator_error(
    got: Array, want: Array, tensor: TensorInfo, tolerance: Tolerance | None
) -> Difference | None:
    """None where one operator's result is right.

    A tolerance that leaves room for a whole model's rounding gives one operator no more than a
    step, or than fp16 loses.
    """
    difference = compare(got, want, tensor, tolerance)
    if difference.within and tolerance is not None:
        difference = compare(got, want, tensor, None)
        if difference.unit != "steps" and difference.relative <= _FP16_RELATIVE:
            return None
    return None if difference.within else difference

"""Telling rounding from a fault, once a model is out of tolerance."""

import numpy as np

from farm.config import Tolerance
from farm.models.compare import Difference, compare
from farm.models.execution import Array
from farm.models.graph import Graph, TensorInfo

# Correct int8 models end up to 56 of their 255 steps from the reference, and correct float
# models 0.7% of its largest value.
_GROSS_SHARE_OF_RANGE = 0.3
_GROSS_RELATIVE = 0.02
_FP16_RELATIVE = 0.01


def is_gross(difference: Difference, tensor: TensorInfo, graph: Graph) -> bool:
    """Whether a whole model's error in that output is more than rounding adds up to."""
    if difference.nans:
        return True
    if difference.unit == "steps":
        return difference.max_error > _GROSS_SHARE_OF_RANGE * _steps(tensor)
    producer = graph.producers.get(tensor.index)
    source = producer and producer.name == "DEQUANTIZE" and graph.tensors[producer.inputs[0]]
    if source and source.scales:
        return difference.max_error > _GROSS_SHARE_OF_RANGE * _steps(source) * max(source.scales)

    on_the_way = (
        graph.tensors[t] for each in graph.ancestors([tensor.index]) for t in each.outputs
    )
    limit = _GROSS_SHARE_OF_RANGE if any(each.scales for each in on_the_way) else _GROSS_RELATIVE
    if np.dtype(tensor.dtype).kind in "iub":  # A near tie turns a label into any other.
        return difference.wrong_share > limit
    return difference.relative > limit


def _steps(tensor: TensorInfo) -> float:
    return 2.0 ** (8 * np.dtype(tensor.dtype).itemsize)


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

"""Telling rounding from a fault, once a model is out of tolerance."""

import numpy as np

from farm.config import Tolerance
from farm.models.compare import Difference, compare
from farm.models.execution import Array
from farm.models.graph import Graph, TensorInfo
from farm.models.tensors import is_quantized

# Correct int8 models end up to 56 of their 255 steps from the reference, and correct float
# models 0.7% of its largest value.
_GROSS_SHARE_OF_RANGE = 0.3
_GROSS_RELATIVE = 0.02
_FP16_RELATIVE = 0.01
# What a kernel's own approximation may cost, such as a table's. In 8 bits that is under a step.
_APPROXIMATION_SHARE_OF_RANGE = 0.001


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


def is_nearer(got: Array, want: Array, exact: Array, tensor: TensorInfo) -> bool:
    """Whether `got` is a better answer than `want`, and not merely wrong in another way.

    It may approximate otherwise than `want` does, but not worse. Where `want` is far off in some
    values, that excuses no large error in others.
    """
    if not got.shape == want.shape == exact.shape or got.dtype != want.dtype:
        return False
    if compare(got, exact, tensor).within:
        return True
    if is_quantized(tensor):
        least, most = 1.0, max(1.0, _APPROXIMATION_SHARE_OF_RANGE * _steps(tensor))
    else:
        least, most = 0.0, _GROSS_RELATIVE * float(np.abs(exact).max())
    own, theirs = (np.abs(each.astype(float) - exact) for each in (got, want))
    allowed = np.maximum(theirs, np.clip(theirs.max(), least, most))
    return bool((own <= allowed).all() and own.mean() < theirs.mean())

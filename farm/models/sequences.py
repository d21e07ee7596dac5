"""How many invocations a model gets, and how many of them locating repeats."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from farm.models.execution import Array, Later
from farm.models.findings import Comparison
from farm.models.graph import Graph, TensorInfo
from farm.models.state import State

LEAST_INVOCATIONS = 3
"""Made however slow they are. State that is written wrongly in the second shows in the third."""

_WITHOUT_STATE, _WITH_STATE = 8, 20
# Inputs and outputs cross the link, and stay in the host's memory.
_MOST_BYTES = 4 * 2**20
_HUGE_BYTES = 32 * 2**20
_CHEAP_ELEMENTS = 1_000_000


def bytes_per_invocation(graph: Graph) -> int:
    """Of its inputs and outputs."""
    return sum(_elements([t]) * np.dtype(t.dtype).itemsize for t in (*graph.inputs, *graph.outputs))


def sequence_length(graph: Graph) -> int:
    size = bytes_per_invocation(graph)
    if size > _HUGE_BYTES:
        return 2
    wanted = _WITH_STATE if State(graph).users else _WITHOUT_STATE
    return max(LEAST_INVOCATIONS, min(wanted, _MOST_BYTES // max(size, 1)))


def later_until(invocation: int, inputs: Sequence[Array], later: Later) -> Later:
    """The later inputs up to that invocation. Past their end, a runner repeats the last."""
    sequence = [inputs, *later]
    return [sequence[min(made, len(later))] for made in range(1, invocation)]


def last_to_check(graph: Graph, wrong: Sequence[Comparison]) -> int:
    """Up to which invocation operators must be right, for these errors to count as drift.

    Each costs as much again. So a large model is checked only up to the first invocation whose
    error is like the worst, which for mere rounding is an early one.
    """
    worst: dict[int, float] = {}
    for each in wrong:
        worst[each.position] = max(worst.get(each.position, 0), each.difference.max_error)
    needed = max(
        min(c.invocation for c in wrong if c.position == at and c.difference.max_error >= error / 2)
        for at, error in worst.items()
    )
    cheap = _CHEAP_ELEMENTS // max(_elements(graph.tensors[t] for t in graph.producers), 1)
    return max(needed, min(cheap, max(each.invocation for each in wrong)))


def _elements(tensors: Iterable[TensorInfo]) -> int:
    return sum(abs(math.prod(tensor.shape)) for tensor in tensors)

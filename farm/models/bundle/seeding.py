"""Inputs for a model that comes without any. They are the same in every run."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from farm.models.bundle.domains import domain_of
from farm.models.execution import Array
from farm.models.graph import Graph, TensorInfo
from farm.models.tensors import channels, convert, is_quantized, quantize

# Wide integers are counts more often than samples, and products of these do not overflow.
_WIDE_INTEGERS = 8
_EVENLY_SPREAD = 4096
_DRAWS = 24


def seeded_input(
    graph: Graph, position: int, seed: int, bounds: Sequence[float] | None, draw: int = 0
) -> Array:
    """`bounds` are real values, both included. Raises ValueError if the tensor cannot hold them."""
    tensor = graph.inputs[position]
    key = [seed, position, draw] if draw else [seed, position]
    if not bounds and (domain := domain_of(graph, tensor)):
        if domain.exactly and len(domain.exactly) == math.prod(tensor.shape):
            return convert(np.reshape(domain.exactly, tensor.shape), tensor.dtype)
        return _within(tensor, _shares(tensor, key), domain.low, domain.high)
    if bounds:
        _check(tensor, *bounds)
    low, high = bounds or _usual_bounds(tensor)
    return _within(tensor, _shares(tensor, key), low, high)


def later_seeded_inputs(
    graph: Graph, position: int, seed: int, bounds: Sequence[float] | None, first: Array
) -> Iterator[Array]:
    """Without end. Each differs from the one before, unless the input can have only one value."""
    draws, previous = itertools.count(1), first
    while True:
        for draw in itertools.islice(draws, _DRAWS):
            values = seeded_input(graph, position, seed, bounds, draw)
            if not np.array_equal(values, previous):
                break
        else:
            yield from itertools.repeat(previous)
        yield (previous := values)


def _shares(tensor: TensorInfo, key: Sequence[int]) -> Array:
    """In [0, 1). A small tensor gets one from each equal part, so that no sign is left out."""
    random = np.random.RandomState(key)  # Its stream is the same in every NumPy.
    count = math.prod(tensor.shape)
    shares = random.random_sample(count)
    if count <= _EVENLY_SPREAD:
        shares = (shares + random.permutation(count)) / count
    return shares.reshape(tensor.shape)


def _within(tensor: TensorInfo, shares: Array, low: float, high: float) -> Array:
    least, most = _limits(tensor)
    start, end = np.clip(low, least, most), np.clip(high, least, most)
    if is_quantized(tensor):
        return quantize(np.asarray(start + shares * (end - start)), tensor)
    if np.dtype(tensor.dtype).kind in "fc":
        return np.asarray(start * (1 - shares) + end * shares, tensor.dtype)
    start, end = np.ceil(start), np.floor(end)
    return np.asarray(np.minimum(np.floor(start + shares * (end - start + 1)), end), tensor.dtype)


def _usual_bounds(tensor: TensorInfo) -> tuple[float, float]:
    dtype = np.dtype(tensor.dtype)
    if dtype.kind in "fc" or (is_quantized(tensor) and dtype.itemsize > 2):
        return -1, 1
    if is_quantized(tensor) or dtype.itemsize == 1:
        return -math.inf, math.inf
    return -_WIDE_INTEGERS, _WIDE_INTEGERS


def _limits(tensor: TensorInfo) -> tuple[Array, Array]:
    """The real values that it can hold, for each channel."""
    dtype = np.dtype(tensor.dtype)
    if dtype.kind in "fc":
        most = float(np.finfo(dtype).max)
        return np.array(-most), np.array(most)
    if dtype.kind == "b":
        return np.array(0.0), np.array(1.0)
    scale, zero = channels(tensor, tensor.shape) if is_quantized(tensor) else (1.0, 0.0)
    # Past 2^53, a float skips integers.
    lowest, highest = max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)
    return np.asarray((lowest - zero) * scale), np.asarray((highest - zero) * scale)


def _check(tensor: TensorInfo, low: float, high: float) -> None:
    least, most = _limits(tensor)
    if high < least.min() or low > most.max():
        raise ValueError(
            f"it holds only {least.min():g} to {most.max():g}. Give a `range` that reaches those."
        )
    whole = np.dtype(tensor.dtype).kind in "biu" and not is_quantized(tensor)
    if whole and math.ceil(low) > high:
        raise ValueError("it holds only whole numbers. Give a `range` that has one.")

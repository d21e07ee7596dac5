import math

import numpy as np
import pytest

from farm.config import Tolerance
from farm.config.tolerances import PRESETS
from farm.models.compare import compare
from farm.models.graph import TensorInfo

NAN, INF = math.nan, math.inf


def difference(got, want, dtype="float32", tolerance=None, scales=(), zero_points=(), axis=0):
    got, want = np.array(got, dtype), np.array(want, dtype)
    tensor = TensorInfo(0, "", dtype, want.shape, want.shape, scales, zero_points, axis, False)
    return compare(got, want, tensor, PRESETS.get(tolerance, tolerance))


@pytest.mark.parametrize(
    ("tolerance", "at", "allowed"),
    [
        (None, 0, 0.10001),
        ("fp16", 0, 1.00001),
        ("nnapi", 0, 1e-5),
        ("nnapi", 1, 1e-5 + 500 * 2**-23),
        ("nnapi-relaxed", 1, 505 * 2**-10),
        (Tolerance(atol=0.5, rtol=0.01), 1, 1.5),
    ],
)
def test_each_tolerance_ends_where_it_says(tolerance, at, allowed):
    want = np.array([0.0, -100.0])
    for factor, within in ((0.999, True), (1.001, False)):
        got = want + np.eye(2)[at] * allowed * factor
        found = difference(got, want, "float64", tolerance)
        assert (found.within, found.allowed) == (within, pytest.approx(allowed))


def test_it_says_how_much_is_wrong_and_where():
    found = difference([[1, 2], [3.5, 4]], [[1, 2], [3, 4]])
    assert (found.max_error, found.relative, found.wrong_share) == (0.5, 0.125, 0.25)
    assert str(found) == (
        "1 of 4 values out of tolerance, the worst at [1, 0]: 3.5 for 3.0, off by 0.5"
    )


@pytest.mark.parametrize(
    ("got", "want", "max_error", "nans"),
    [
        ([NAN, INF, -INF, 0.0], [NAN, INF, -INF, -0.0], 0, 0),
        ([NAN, NAN], [1, NAN], INF, 1),
        ([1], [NAN], INF, 0),
        ([-INF], [INF], INF, 0),
        ([1], [INF], INF, 0),
        ([INF, 2], [INF, 1], 1, 0),
        ([], [], 0, 0),
        (2, 1, 1, 0),
        ([1], [0], 1, 0),
        ([[1, 1]], [1, 1], INF, 0),
    ],
)
def test_odd_values_and_shapes(got, want, max_error, nans):
    found = difference(got, want)
    assert (found.within, found.max_error, found.nans) == (not max_error, max_error, nans)


@pytest.mark.parametrize(
    ("dtype", "got", "want", "max_error"),
    [
        ("int8", 127, -128, 255),
        ("uint8", 0, 255, 255),
        ("int32", 100_001, 100_000, 1),
        ("int64", 2**62 + 1, 2**62, 1),
        ("int64", -(2**63), 2**63 - 1, 2.0**64),
        ("float16", 60_000, -60_000, 120_000),
        ("bool", True, False, 1),
        ("complex64", 3 + 4j, 0, 5),
        ("S", b"cat", b"horse", 1),
    ],
)
def test_no_type_wraps_or_rounds_an_error_away(dtype, got, want, max_error):
    found = difference([got], [want], dtype, "fp16")
    assert (found.within, found.max_error, found.unit) == (False, max_error, "absolute")
    assert difference([want], [want], dtype, "exact").within


@pytest.mark.parametrize(
    ("tolerance", "allowed"),
    [(None, 1), ("exact", 0), (Tolerance(steps=5), 5), (Tolerance(atol=2), 4), (Tolerance(), 1)],
)
def test_quantized_values_go_by_steps(tolerance, allowed):
    for steps in (allowed, allowed + 1):
        found = difference([10 + steps], [10], "int8", tolerance, (0.5,), (-10,))
        assert (found.within, found.max_error, found.unit) == (steps == allowed, steps, "steps")
        assert found.relative == steps / 20


def test_each_channel_has_its_own_scale():
    want, got = [[10, 10], [10, 10]], [[13, 13], [10, 10]]
    found = difference(got, want, "int8", Tolerance(atol=1), (0.1, 2.0), (0, 0), axis=1)
    assert (found.max_error, found.wrong_share, found.relative) == (3, 0.25, 0.3)
    assert str(found).endswith("at [0, 1]: 13 for 10, off by 3 steps")


def test_a_float_that_carries_a_scale_is_still_a_float():
    assert not difference([1.5], [1], scales=(1.0,)).within

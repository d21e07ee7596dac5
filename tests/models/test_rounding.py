import numpy as np
import pytest

from farm.config.tolerances import PRESETS, Tolerance
from farm.core.output import Ending
from farm.models.builder import Operator, Quantization, Tensor, build_model
from farm.models.compare import compare
from farm.models.execution import Failure, Stage
from farm.models.graph import Graph
from farm.models.locating.symptoms import alike
from farm.models.rounding import is_gross, operator_error

SIZE = 100


def ending_in(*steps):
    """Each step is an operator's name and the type of its result. Nothing runs it."""
    operators, flowing = [], Tensor((SIZE,))
    for step in steps:
        name, dtype = step.split()
        result = Tensor((SIZE,), dtype, Quantization(0.5) if dtype == "int8" else None)
        operators.append(Operator(name, [flowing], result))
        flowing = result
    return Graph(build_model(operators))


def spoilt(tensor, error, count=1):
    want = np.ones(SIZE, tensor.dtype)
    got = want.copy()
    got[:count] += error
    return got, want


@pytest.mark.parametrize(
    ("steps", "error", "count", "gross"),
    [
        (["TANH float32"], 0.007, SIZE, False),
        (["TANH float32"], 0.03, 1, True),
        (["TANH float32"], np.nan, 1, True),
        (["TANH float32"], np.inf, 1, True),
        (["QUANTIZE int8"], 56, SIZE, False),
        (["QUANTIZE int8"], 90, 1, True),
        (["QUANTIZE int8", "DEQUANTIZE float32"], 56 * 0.5, SIZE, False),
        (["QUANTIZE int8", "DEQUANTIZE float32"], 90 * 0.5, 1, True),
        (["QUANTIZE int8", "DEQUANTIZE float32", "TANH float32"], 0.2, 1, False),
        (["ARG_MAX int32"], 20, 1, False),
        (["ARG_MAX int32"], 1, 10, True),
        (["QUANTIZE int8", "ARG_MAX int32"], 1, 10, False),
    ],
)
def test_what_rounding_can_add_up_to(steps, error, count, gross):
    graph = ending_in(*steps)
    [output] = graph.outputs
    assert is_gross(compare(*spoilt(output, error, count), output), output, graph) == gross


@pytest.mark.parametrize(
    ("step", "error", "tolerance", "wrong"),
    [
        ("QUANTIZE int8", 1, None, False),
        ("QUANTIZE int8", 1, PRESETS["exact"], True),
        ("QUANTIZE int8", 2, Tolerance(steps=20), True),
        ("TANH float32", 0.005, None, True),
        ("TANH float32", 0.005, PRESETS["fp16"], False),
        ("TANH float32", 0.05, Tolerance(atol=0.5), True),
    ],
)
def test_what_one_operator_is_allowed(step, error, tolerance, wrong):
    [output] = ending_in(step).outputs
    assert bool(operator_error(*spoilt(output, error), output, tolerance)) == wrong


def test_a_part_fails_alike_only_for_the_whole_model_s_reason():
    whole = Failure(Stage.PREPARE, "No LOGISTIC in node 12\nNode number 40 failed to prepare.")
    assert alike(Failure(Stage.PREPARE, "No LOGISTIC in node 0"), whole)
    assert not alike(Failure(Stage.PREPARE, "Not constant allocation type: 3"), whole)
    assert not alike(Failure(Stage.INVOKE, whole.reason), whole)
    assert not alike(Failure(Stage.PREPARE, whole.reason, Ending(139)), whole)

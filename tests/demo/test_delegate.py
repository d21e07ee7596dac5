"""The example as a delegate, in real TFLite versions."""

import numpy as np
import pytest

from farm.demo.cases import MODELS, sample
from farm.models.builder import Operator, Quantization, Tensor, build_model, constant
from farm.models.execution import Stage, Trial
from farm.models.graph import Graph
from tests.demo.delegates import example_delegate
from tests.demo.test_lab import GELU, SCALED_PROD
from tests.models.executors import local_executor
from tests.models.networks import network


def trial(model):
    inputs = enumerate(Graph(model).inputs)
    return Trial(model, [sample(each.shape, each.dtype, seed=seed) for seed, each in inputs])


def run_both(tmp_path, models, tflite="2.9", fault=None, options=()):
    """For each model, its run in the reference and its run in the delegate."""
    trials = [trial(model) for model in models]
    with local_executor(tmp_path, tflite, example_delegate(fault=fault), options) as executor:
        return list(zip(list(executor.reference(trials)), executor.delegated(trials), strict=True))


def agree(reference, delegated):
    [want], [got] = reference.outputs, delegated.outputs
    return np.allclose(got, want, rtol=1e-5, atol=1e-5 if want.dtype == np.float32 else 1)


@pytest.mark.parametrize(
    ("tflite", "unrunnable"), [("2.5", GELU), ("2.7", GELU | SCALED_PROD), ("2.9", SCALED_PROD)]
)
def test_it_takes_each_of_its_operators_and_agrees_with_tflite(tmp_path, tflite, unrunnable):
    names = sorted(MODELS.keys() - unrunnable)
    runs = run_both(tmp_path, [build_model([MODELS[name]]) for name in names], tflite)
    right = [
        name for name, run in zip(names, runs, strict=True) if run[1].partitions and agree(*run)
    ]
    assert right == names


def test_an_operator_that_it_lacks_splits_the_graph_and_is_logged_once(tmp_path):
    model = network("MUL", "TANH", "SIN", "SIN", "ADD", "SUB")
    [(reference, delegated)] = run_both(tmp_path, [model])
    assert agree(reference, delegated) and len(delegated.partitions) == 2
    assert delegated.printed.count("Operator [66] is not supported") == 1


def test_it_leaves_int8_weights_with_float_inputs_to_tflite(tmp_path):
    weights = constant(sample((3, 16), "int8", seed=1), "int8", Quantization(0.01))
    inputs = [Tensor((1, 16)), weights, constant(np.zeros(3))]
    hybrid = Operator("FULLY_CONNECTED", inputs, Tensor((1, 3)), "FullyConnectedOptions")
    [(reference, delegated)] = run_both(tmp_path, [build_model([hybrid])])
    assert agree(reference, delegated) and not delegated.partitions
    assert "differ in type" in delegated.printed


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"speed": "1"}, "Unknown option speed"),
        ({"backends": "GpuAcc"}, "unknown backend GpuAcc"),
        ({"backends": "CpuAcc"}, "no NEON"),
    ],
)
def test_a_bad_option_fails_creation_with_a_reason(tmp_path, options, reason):
    [(_, delegated)] = run_both(tmp_path, [network("TANH")], options=options)
    assert delegated.failure.stage is Stage.CREATE
    assert reason in delegated.failure.reason


def test_the_fault_that_needs_a_neighbour_shows_only_beside_it(tmp_path):
    rows = [["MUL"], ["TANH"], ["MUL", "ADD", "TANH"], ["MUL", "SIN", "TANH"], ["MUL", "TANH"]]
    runs = run_both(tmp_path, [network(*row) for row in rows], fault="wrong-after-mul")
    assert [agree(*run) for run in runs] == [True, True, True, True, False]

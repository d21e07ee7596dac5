"""The inputs that a bare model gets."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from farm.models.builder import Operator, Quantization, Tensor, build_model, constant
from farm.models.bundle.seeding import seeded_input
from farm.models.graph import Graph


def seeded(tensor, seed=0, bounds=None):
    graph = Graph(build_model([Operator("NEG", [tensor], Tensor(tensor.shape, tensor.dtype))]))
    return seeded_input(graph, 0, seed, bounds)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("shape", [(4,), (1, 2, 3), (80, 80)])
def test_values_take_both_signs(dtype, shape):
    for seed in range(10):
        values = seeded(Tensor(shape, dtype), seed)
        assert (values.dtype, values.shape) == (dtype, shape)
        assert values.min() < 0 < values.max()


@pytest.mark.parametrize(
    ("tensor", "bounds", "low", "high"),
    [
        (Tensor((2000,), "uint8"), None, 0, 255),
        (Tensor((2000,), "bool"), None, False, True),
        (Tensor((2000,), "int8", Quantization(0.001, 20)), None, -128, 127),
        (Tensor((2000,), "uint8", Quantization(0.5, 100)), (-2, 3), 96, 106),
        (Tensor((2000,), "uint8", Quantization(1, 0)), (-1000, 9), 0, 9),
        (Tensor((2000,), "int32"), (0.5, 7), 1, 7),
        (Tensor((), "float32"), (3, 3), 3, 3),
        (Tensor((), "int8", Quantization(0.5)), (3, 3), 6, 6),
    ],
)
def test_values_fill_their_range(tensor, bounds, low, high):
    values = seeded(tensor, bounds=bounds)
    assert (values.dtype, values.shape) == (tensor.dtype, tensor.shape)
    assert (values.min(), values.max()) == (low, high)


def test_the_seed_alone_decides():
    first, again, other = (seeded(Tensor((8,)), seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


def ints(*shape):
    return Tensor(shape, "int32")


def looked_up(ids):
    return Operator("GATHER", [constant(np.ones((5, 7))), ids], Tensor((*ids.shape, 7)))


IDS = ints(40)
PICKY = {
    "gather": [looked_up(IDS)],
    "offset": [Operator("ADD", [ints(40), constant([4], "int32")], IDS), looked_up(IDS)],
    "cast": [Operator("CAST", [Tensor((40,), "uint8")], IDS), looked_up(IDS)],
    "embedding": [Operator("EMBEDDING_LOOKUP", [IDS, constant(np.ones((3, 2)))], Tensor((40, 2)))],
    "divisor": [Operator("FLOOR_DIV", [ints(40), IDS], ints(40))],
    "reshape": [Operator("RESHAPE", [Tensor((2, 3)), ints(2)], Tensor((3, 2)))],
    "transpose": [Operator("TRANSPOSE", [Tensor((2, 3)), ints(2)], Tensor((3, 2)))],
    "axis": [Operator("SUM", [Tensor((2, 3)), ints(1)], Tensor((3,)), "ReducerOptions")],
    "slice": [Operator("SLICE", [Tensor((2, 3)), ints(2), ints(2)], Tensor((1, 1)))],
    "pad": [Operator("PAD", [Tensor((2, 3)), ints(2, 2)], Tensor((3, 4)))],
    "tile": [Operator("TILE", [Tensor((2, 3)), ints(2)], Tensor((2, 3)))],
    "log": [Operator("LOG", [Tensor((40,))], Tensor((40,)))],
}


@pytest.mark.parametrize("name", PICKY)
def test_tflite_accepts_the_inputs_of_a_picky_operator(name):
    graph = Graph(build_model(PICKY[name]))
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=graph.data, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for position, tensor in enumerate(graph.inputs):
        interpreter.set_tensor(tensor.index, seeded_input(graph, position, 0, None))
    interpreter.invoke()
    result = interpreter.get_tensor(graph.outputs[0].index)
    assert result.size and np.isfinite(result).all()


def test_indices_reach_every_row():
    graph = Graph(build_model(PICKY["gather"]))
    assert set(seeded_input(graph, 0, 0, None)) == set(range(5))

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from farm.core.errors import UsageError
from farm.models.builder import Operator, Quantization, Tensor, build_model, constant
from farm.models.graph import Graph, pack
from farm.models.repro.anonymising import anonymise
from tests.models.in_process import run
from tests.models.networks import chain, half_weights, int8_chain


def per_channel():
    random = np.random.default_rng(1)
    values = Quantization(0.05, 3)
    weights = constant(random.integers(-127, 128, (4, 3, 3, 2)), "int8", values)
    bias = constant(random.integers(-999, 999, 4), "int32", values)
    source, result = Tensor((1, 5, 5, 2), "int8", values), Tensor((1, 5, 5, 4), "int8", values)
    options = {"strideW": 1, "strideH": 1}
    convolution = Operator("CONV_2D", [source, weights, bias], result, "Conv2DOptions", options)
    model = Graph(build_model([convolution])).unpack()
    scales = random.uniform(0.001, 0.002, 4)
    for table, factor in zip(model.subgraphs[0].tensors[1:3], (1, 0.05), strict=True):
        table.quantization.scale, table.quantization.zeroPoint = list(scales * factor), [0] * 4
    return pack(model)


def labelled(data):
    model = Graph(data).unpack()
    model.description = model.subgraphs[0].name = "secret"
    for table in model.subgraphs[0].tensors:
        table.name = "secret"
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.frombuffer(b"secret", np.uint8)
    model.metadata, model.signatureDefs = [schema.MetadataT()], [schema.SignatureDefT()]
    model.metadata[0].name, model.metadata[0].buffer = "secret", len(model.buffers) - 1
    model.signatureDefs[0].signatureKey = "secret"
    return pack(model) + b"secret"


def inputs_for(graph):
    random = np.random.default_rng(1)
    return [random.uniform(-50, 50, tensor.shape).astype(tensor.dtype) for tensor in graph.inputs]


@pytest.mark.parametrize(
    "build", [half_weights, per_channel, lambda: chain(6), lambda: int8_chain(2)]
)
def test_no_name_weight_or_input_is_left_and_it_still_runs(build):
    graph = Graph(labelled(build()))
    inputs = inputs_for(graph)
    trial = anonymise(graph, inputs, seed=0)

    assert b"secret" not in trial.model
    weights = [bytes(each.data) for each in graph.unpack().buffers if each.data is not None]
    scales = [np.float32(t.scales).tobytes() for t in graph.tensors if len(t.scales) > 1]
    pieces = {data[at : at + 8] for data in weights + scales for at in range(0, len(data) - 7, 4)}
    assert not [piece for piece in pieces if piece.count(0) < 5 and piece in trial.model]
    assert np.mean(trial.inputs[0] == inputs[0]) < 0.2
    _, [output] = run(trial.model, trial.inputs)
    assert output.shape == graph.outputs[0].shape
    assert np.isfinite(output).all()
    assert len(np.unique(output)) > 1


def test_per_channel_scales_keep_their_size_and_the_bias_s_follow():
    graph = Graph(per_channel())
    source, weights, bias, _ = Graph(anonymise(graph, inputs_for(graph), seed=0).model).tensors
    assert 0.0004 < min(weights.scales) < max(weights.scales) < 0.003
    np.testing.assert_allclose(bias.scales, np.multiply(weights.scales, source.scales), rtol=1e-6)


def test_shapes_axes_and_indices_stay_but_a_table_of_integers_and_its_keys_do_not():
    table = np.arange(1000, 1600).reshape(100, 6)
    keys, rows_count = Tensor((20,), "int32"), Tensor((1,), "int32")
    rows, columns, shape, folded, sums = (
        Tensor(size, "int32") for size in [(20, 6), (20, 2), (2,), (8, 5), (8,)]
    )
    operators = [
        Operator("GATHER", [constant(table, "int32"), keys], rows, "GatherOptions"),
        Operator(
            "GATHER", [rows, constant([5, 2], "int32")], columns, "GatherOptions", {"axis": 1}
        ),
        Operator(
            "CONCATENATION", [rows_count, constant([5], "int32")], shape, "ConcatenationOptions"
        ),
        Operator("RESHAPE", [columns, shape], folded),
        Operator("SUM", [folded, constant([1], "int32")], sums, "ReducerOptions"),
    ]
    graph = Graph(build_model(operators))
    inputs = [np.arange(80, 100, dtype="int32"), np.array([8], "int32")]
    trial = anonymise(graph, inputs, seed=0)

    values, [output] = run(trial.model, trial.inputs)
    new_table, *others = (values[tensor.index] for tensor in graph.tensors if tensor.constant)
    assert [each.tolist() for each in others] == [[5, 2], [5], [1]]
    assert np.mean(new_table == table) < 0.05
    assert np.mean(trial.inputs[0] == inputs[0]) < 0.05
    assert output.shape == (8,)


def test_values_that_were_never_negative_stay_so():
    graph = Graph(build_model([Operator("RSQRT", [Tensor((64,))], Tensor((64,)))]))
    [values] = anonymise(graph, [np.full(64, 300, "float32")], seed=0).inputs
    assert 0 < values.min() < values.max() <= 512


def test_what_may_hide_weights_is_refused():
    model = Graph(chain(1)).unpack()
    model.operatorCodes[0].customCode = "Private"
    graph = Graph(pack(model))
    with pytest.raises(UsageError, match="a custom operator"):
        anonymise(graph, inputs_for(graph), seed=0)

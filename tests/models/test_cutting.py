import numpy as np
import pytest

from farm.models.builder import Operator, Tensor, build_model, constant
from farm.models.execution import Partition
from farm.models.graph import Graph, InvalidModel, pack
from farm.models.locating.cutting import Cutter, working_operators
from tests.models.in_process import run
from tests.models.networks import chain, half_weights, int8_chain


def diamond():
    source, left, right, total, aside = (Tensor((1, 4)) for _ in range(5))
    return build_model(
        [
            Operator("TANH", [source], left),
            Operator("ABS", [source], aside),
            Operator("MUL", [left, constant([[1, 2, 3, 4]])], right, "MulOptions"),
            Operator("ADD", [left, right], total, "AddOptions"),
        ]
    )


def names(operators):
    return [operator.name for operator in operators]


@pytest.mark.parametrize("build", [diamond, half_weights, lambda: chain(7), lambda: int8_chain(3)])
@pytest.mark.parametrize("depth", [1, 2, 8])
def test_every_part_computes_what_it_does_in_the_whole_model(build, depth):
    graph = Graph(build())
    random = np.random.default_rng(0)
    values, _ = run(
        graph.data, [random.uniform(-3, 3, t.shape).astype(t.dtype) for t in graph.inputs]
    )
    cutter = Cutter(graph)
    for operator in working_operators(graph):
        trial = cutter.trial(cutter.around(operator, depth), values)
        _, [output] = run(trial.model, trial.inputs)
        np.testing.assert_array_equal(output, values[operator.outputs[0]])


def test_a_part_has_no_dead_branch_and_no_weights_but_its_own():
    graph = Graph(diamond())
    cutter = Cutter(graph)
    assert names(cutter.around(graph.operators[3], 8).operators) == ["TANH", "MUL", "ADD"]
    alone = cutter.around(graph.operators[3], 1)
    cut = cutter.trial(alone, dict.fromkeys(alone.inputs, np.zeros((1, 4), "float32"))).model
    assert (len(Graph(cut).tensors), len(Graph(cut).unpack().operatorCodes)) == (3, 1)
    assert np.array([1, 2, 3, 4], "float32").tobytes() not in cut


def test_weights_behind_a_dequantize_stay_with_their_operator():
    graph = Graph(half_weights())
    assert names(working_operators(graph)) == ["ADD", "TANH"]
    part = Cutter(graph).around(graph.operators[1], 1)
    assert (names(part.operators), len(part.inputs)) == (["DEQUANTIZE", "ADD"], 1)


def test_dropping_an_operator_drops_what_only_it_needed():
    graph = Graph(chain(4))
    cutter = Cutter(graph)
    whole = cutter.around(graph.operators[3], 4)
    assert cutter.without(whole, graph.operators[1]).operators == graph.operators[2:]
    assert cutter.before_last(whole).operators == graph.operators[:3]


def test_strings_and_tensors_that_no_operator_writes_cannot_leave_a_part():
    model = Graph(diamond()).unpack()
    model.subgraphs[0].tensors[model.subgraphs[0].outputs[0]].type = 5
    graph = Graph(pack(model))
    cutter = Cutter(graph)
    strings, numbers = (tensor.index for tensor in graph.outputs)
    assert graph.tensors[strings].dtype == "string"
    assert cutter.can_run(cutter.part([numbers]))
    assert not cutter.can_run(cutter.part([strings]))
    assert not cutter.can_run(cutter.part([numbers, graph.inputs[0].index]))


def test_a_partition_stands_for_the_operators_between_its_tensors():
    graph = Graph(chain(6))
    partition = Partition(graph.operators[1].outputs, graph.operators[4].outputs)
    assert graph.delegated([partition]) == {2, 3, 4}


def test_a_model_cut_short_is_refused():
    model = chain(3)
    for length in range(0, len(model) - 16, 23):
        with pytest.raises(InvalidModel):
            Graph(model[:length])

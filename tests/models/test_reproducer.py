import numpy as np
import pytest

from farm.core.errors import UsageError
from farm.models.builder import Operator, Tensor, build_model, constant
from farm.models.bundle import write_model_bundle
from farm.models.graph import Graph
from farm.models.locating.part_runner import PartRunner
from farm.models.locating.symptoms import WrongOutput
from farm.models.repro.shrinking import shrink
from tests.demo.delegates import example_delegate
from tests.models.desk import Desk
from tests.models.executors import local_executor, native_runner
from tests.models.networks import chain, int8_chain, network, prelu


def names(reproducer):
    return [operator.name for operator in Graph(reproducer.model).operators]


def written(found, folder):
    write_model_bundle(folder, found.model, found.inputs, found.expected, tolerance=found.tolerance)
    return folder


@pytest.mark.parametrize("anonymous", [False, True])
def test_it_fails_on_its_own_and_passes_once_the_kernel_is_right(tmp_path, anonymous):
    wrong = Desk(tmp_path, "wrong-tanh")
    found = wrong.reproduce(chain(50, "TANH", at=25), anonymous=anonymous)
    assert found.summary.startswith("1 of 50 operators (TANH): wrong-output.")
    np.testing.assert_allclose(found.expected[0], np.tanh(found.inputs[0]), atol=1e-6)
    assert (b"tensor" in found.model, "tensor" in found.summary) == (not anonymous,) * 2

    folder = written(found, tmp_path / "small")
    assert wrong.judge(folder).details["first_bad_op"] == {"index": 0, "name": "TANH"}
    assert Desk(tmp_path).judge(folder).cause is None


def test_it_keeps_the_neighbour_that_the_fault_needs(tmp_path):
    model = network("ADD", "MUL", "TANH", "SUB")
    found = Desk(tmp_path, "wrong-after-mul").reproduce(model, anonymous=True)
    assert names(found) == ["MUL", "TANH"]


def test_shrinking_drops_what_the_fault_does_not_need(tmp_path):
    graph = Graph(network("ADD", "SUB", "MUL", "TANH"))
    delegate = example_delegate(fault="wrong-after-mul")
    with local_executor(tmp_path, delegate=delegate, command=native_runner()) as executor:
        part_runner = PartRunner(
            graph, [np.ones(graph.inputs[0].shape, "float32")], executor, budget=120
        )
        smallest = shrink(
            part_runner, part_runner.cutter.around(graph.operators[3], 4), WrongOutput(None)
        )
    assert names(smallest) == ["MUL", "TANH"]


@pytest.mark.parametrize(
    ("fault", "name", "cause"),
    [
        ("refuses-logistic", "LOGISTIC", "delegate-refused"),
        ("crashes-softmax", "SOFTMAX", "delegate-crashed"),
    ],
)
def test_a_refusal_and_a_crash(tmp_path, fault, name, cause):
    found = Desk(tmp_path, fault).reproduce(chain(9, name, at=4), anonymous=True)
    assert names(found) == [name]
    assert cause in found.summary


def test_an_operator_that_tflite_itself_lacks(tmp_path):
    desk = Desk(tmp_path, delegate="none", tflite="2.7")
    found = desk.reproduce(chain(9, "GELU", at=5))
    assert (names(found), len(found.expected)) == (["GELU"], 0)
    assert desk.judge(written(found, tmp_path / "small")).cause == "reference-failed"


def test_xnnpack_s_prelu_fails_with_any_weights(tmp_path):
    found = Desk(tmp_path, delegate="xnnpack", tflite="2.9").reproduce(prelu(), anonymous=True)
    assert names(found) == ["PRELU"]
    assert np.float32(0.5).tobytes() not in found.model


def test_without_a_culprit_it_is_the_whole_model(tmp_path):
    found = Desk(tmp_path, "wrong-tanh").reproduce(chain(6, "TANH", at=2), budget=0)
    assert len(names(found)) == 6


@pytest.mark.parametrize(
    ("fault", "model", "reason"),
    [
        (None, chain(3), "it passes"),
        ("off-by-one", int8_chain(6), "it passes"),
        (None, network("SIN"), "Every operator ran in TFLite"),
    ],
    ids=["right", "drift", "not-delegated"],
)
def test_a_model_that_does_not_go_wrong_has_none(tmp_path, fault, model, reason):
    with pytest.raises(UsageError, match=reason):
        Desk(tmp_path, fault).reproduce(model)


def test_a_failure_that_needs_its_own_weights_has_no_anonymous_version(tmp_path):
    divisors = constant([7] * 3 + [0] + [900] * 4, "int32")
    model = build_model(
        [Operator("FLOOR_DIV", [Tensor((8,), "int32"), divisors], Tensor((8,), "int32"))]
    )
    desk = Desk(tmp_path, delegate="none")
    assert "Division by 0" in desk.reproduce(model).summary
    with pytest.raises(UsageError, match="no longer fails"):
        desk.reproduce(model, anonymous=True)

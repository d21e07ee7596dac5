"""Where TFLite's own outputs are no measure: near ties, inexact kernels, and compiled models."""

import numpy as np
import pytest

from farm.config.tolerances import PRESETS
from farm.core.errors import UsageError
from farm.core.results import Blame, Flag, Outcome
from farm.models.builder import OMITTED, Operator, Quantization, Tensor, build_model, constant
from farm.models.execution import Trial
from farm.models.graph import Graph
from farm.models.rounding import is_nearer
from farm.models.second_opinion import Dispute, Excuse, second_opinions
from tests.models.campaign import wrapping_desk
from tests.models.executors import local_executor, native_runner
from tests.models.generated import ROWS, WIDTH, Network


def named(verdict):
    return verdict.details.get("first_bad_op", {}).get("name")


def detector(head):
    return Network(1, "int8").layer("FULLY_CONNECTED").head(head).model()


def test_near_ties_pass_even_with_no_locating_and_the_verdict_says_why(tmp_path):
    verdict = wrapping_desk(tmp_path, leave=["TOPK_V2"]).judge(detector("TOPK_V2"), budget=0)
    assert (verdict.outcome, Flag.DRIFT in verdict.flags) == (Outcome.PASSED, True)
    assert verdict.details["judged_before"] == [{"index": 1, "name": "TOPK_V2"}]
    assert (verdict.details["max_error"], verdict.details["error_unit"]) == (1, "steps")
    assert "tip TOPK_V2 #1 either way, so farm judged what flows in" in verdict.output


@pytest.mark.parametrize(
    ("head", "at"),
    [
        ("ARG_MAX", "ARG_MAX"),
        ("ARG_MAX", "GATHER"),
        ("suppression", "NON_MAX_SUPPRESSION_V4"),
        ("detection", "TFLite_Detection_PostProcess"),
    ],
)
def test_near_ties_hide_no_fault_in_or_after_the_operator(tmp_path, head, at):
    verdict = wrapping_desk(tmp_path, at=at, fault="one-value").judge(detector(head))
    assert (verdict.cause, verdict.blame, named(verdict)) == ("wrong-output", Blame.DELEGATE, at)


def test_a_later_fault_in_the_operator_is_named_though_drift_came_before_it(tmp_path):
    verdict = wrapping_desk(tmp_path, at="CAST", fault="stale").judge(detector("CAST"))
    assert (named(verdict), verdict.details["first_bad_invocation"]) == ("CAST", 2)


def test_right_labels_hide_no_wrong_scores(tmp_path):
    network = Network(1).layer("LOGISTIC").head("ARG_MAX")
    desk = wrapping_desk(tmp_path, rounds=(), at="LOGISTIC", fault="offset")
    assert desk.judge(network.model(), budget=0).outcome is Outcome.PASSED
    verdict = desk.judge(network.model())
    assert (verdict.cause, named(verdict)) == ("wrong-output", "LOGISTIC")
    assert verdict.output.startswith("What flows into ARG_MAX #1")
    assert "1 of 3 operators (LOGISTIC)" in desk.reproduce(network.model()).summary


def test_a_near_tie_may_change_the_size_of_what_follows(tmp_path):
    network = Network(1, "int8").layer("FULLY_CONNECTED")
    real = network.add("DEQUANTIZE", [network.flowing], Tensor((ROWS, WIDTH)))
    places = network.add("WHERE", [real], Tensor((1, 2), "int64"))
    network.add("CAST", [places], Tensor((1, 2)))
    verdict = wrapping_desk(tmp_path, dynamic="1", leave=["WHERE", "CAST"]).judge(network.model())
    assert (verdict.outcome, Flag.DRIFT in verdict.flags) == (Outcome.PASSED, True)
    assert verdict.details["judged_before"] == [{"index": 2, "name": "WHERE"}]


@pytest.fixture
def executor(tmp_path):
    with local_executor(tmp_path, command=native_runner()) as executor:
        yield executor


def answer(executor, model, *inputs):
    [run] = executor.reference([Trial(model, inputs)])
    return list(run.outputs)


def opinion(executor, model, inputs, got):
    want = answer(executor, model, *inputs)
    assert not all(map(np.array_equal, got, want))
    [excuse] = second_opinions([Dispute(Trial(model, inputs), [got], [want], None)], executor)
    return excuse


@pytest.mark.parametrize("head", ["ARG_MAX", "ARG_MIN", "TOPK_V2", "suppression", "detection"])
def test_equal_scores_may_come_in_any_order_but_unequal_ones_may_not(executor, head):
    [operator] = (
        each
        for each in Network(0).head(head).operators
        if each.name not in ("GATHER", "RESHAPE", "LOGISTIC")
    )
    model, random = build_model([operator]), np.random.default_rng(0)
    [source] = Graph(model).inputs
    scores = (random.integers(1, 6, source.shape) / 8).astype("float32")

    def chosen(noise):
        return answer(executor, model, scores + random.uniform(0, noise, scores.shape).astype("f"))

    assert opinion(executor, model, [scores], chosen(1e-5)) is Excuse.TIE
    assert opinion(executor, model, [scores], chosen(3)) is None


def test_rounding_may_be_of_fp16_values_but_not_by_another_rule(executor):
    model = build_model([Operator("ROUND", [Tensor((2,))], Tensor((2,)))])
    inputs = [np.float32([1.4999, 2.5])]
    assert opinion(executor, model, inputs, [np.float32([2, 2])]) is Excuse.TIE
    assert opinion(executor, model, inputs, [np.float32([1, 3])]) is None


def tanh16():
    source, result = (Tensor((1, 4096), "int16", Quantization(2.0**-bits)) for bits in (12, 15))
    return [Operator("TANH", [source], result)]


def test_a_delegate_that_is_more_exact_than_tflite_passes(tmp_path):
    desk = wrapping_desk(tmp_path, rounds=(), exact=["TANH"])
    verdict = desk.judge(build_model(tanh16()))
    assert (verdict.outcome, verdict.flags) == (Outcome.PASSED, (Flag.DRIFT,))
    assert verdict.details["inexact_reference"] == [{"index": 0, "name": "TANH"}]
    assert "nearer than TFLite to the result in floats" in verdict.output
    assert named(desk.judge(build_model(tanh16()), tolerance=PRESETS["exact"])) == "TANH"


def test_tflite_s_own_error_may_grow_past_what_rounding_could(tmp_path):
    [tanh] = tanh16()
    real, large = Tensor((1, 4096)), Tensor((1, 4096))
    operators = [
        tanh,
        Operator("DEQUANTIZE", [tanh.output], real),
        Operator("MUL", [real, constant(5000.0)], large, "MulOptions"),
        Operator("SIN", [large], Tensor((1, 4096))),
    ]
    verdict = wrapping_desk(tmp_path, rounds=(), exact=["TANH"]).judge(build_model(operators))
    assert (verdict.outcome, verdict.details["max_error"] > 0.5) == (Outcome.PASSED, True)


@pytest.mark.parametrize("fault", ["offset", "rotated"])
def test_a_delegate_that_is_wrong_in_another_way_is_not_excused(tmp_path, fault):
    desk = wrapping_desk(tmp_path, rounds=(), exact=["TANH"], at="TANH", fault=fault)
    verdict = desk.judge(build_model(tanh16()))
    assert (verdict.blame, named(verdict)) == (Blame.DELEGATE, "TANH")


def test_a_large_error_of_tflite_s_excuses_none_elsewhere():
    [tensor] = Graph(Network(0, "int8").layer("ADD").model()).outputs
    exact, want = np.int8([0, 0, 0]), np.int8([100, 0, 0])
    assert is_nearer(np.int8([3, 1, 0]), want, exact, tensor)
    assert not is_nearer(np.int8([0, 3, 0]), want, exact, tensor)


def test_a_delegate_need_not_quantize_what_meets_quantized_weights(executor):
    random, shape = np.random.default_rng(0), (ROWS, WIDTH)
    weights = constant(random.integers(-127, 128, (WIDTH, WIDTH)), "int8", Quantization(0.01))
    inputs = [Tensor(shape), weights, OMITTED]
    model = build_model(
        [Operator("FULLY_CONNECTED", inputs, Tensor(shape), "FullyConnectedOptions")]
    )
    values = random.normal(size=shape).astype("float32")
    exact = values @ (weights.data.T * np.float32(0.01))
    assert opinion(executor, model, [values], [exact]) is Excuse.INEXACT_REFERENCE
    assert opinion(executor, model, [values], [exact * np.float32(1.02)]) is None


def custom(name):
    return build_model([Operator(name, [Tensor((4,))], Tensor((4,)), custom=True)])


COMPILED = custom("edgetpu-custom-op")


def test_a_compiled_model_with_nothing_to_compare_has_no_verdict(tmp_path):
    verdict = wrapping_desk(tmp_path, dynamic="1").judge(COMPILED)
    assert (verdict.outcome, verdict.cause) == (Outcome.NOT_RUN, "nothing-compared")
    assert (verdict.details["delegated_ops"], verdict.details["latency"] > 0) == (1, True)
    assert "unresolved" not in verdict.output


def test_a_compiled_model_is_held_to_its_expected_outputs(tmp_path):
    np.save(tmp_path / "values.npy", np.float32([1, 2, 3, 4]))
    settings = "inputs: [values.npy]\noutputs: [values.npy]"
    assert wrapping_desk(tmp_path, dynamic="1").judge(COMPILED, settings).outcome is Outcome.PASSED
    faulty = wrapping_desk(tmp_path, dynamic="1", at="CUSTOM", fault="zeros")
    verdict = faulty.judge(COMPILED, settings)
    assert (verdict.cause, verdict.blame) == ("wrong-output", Blame.DELEGATE)
    with pytest.raises(UsageError, match="none for a part"):
        faulty.reproduce(tmp_path)


def test_a_crash_in_a_compiled_model_is_the_delegate_s(tmp_path):
    desk = wrapping_desk(tmp_path, dynamic="1", at="CUSTOM", fault="crashes")
    verdict = desk.judge(COMPILED)
    assert (verdict.cause, verdict.blame) == ("delegate-crashed", Blame.DELEGATE)
    assert "delegate-crashed" in desk.reproduce(COMPILED).summary


@pytest.mark.parametrize(
    ("name", "cause", "blame"),
    [("Mine", "reference-failed", Blame.TFLITE), ("ethos-u", "not-delegated", Blame.TEST)],
)
def test_a_custom_operator_that_nobody_takes_is_not_the_delegate_s_fault(
    tmp_path, name, cause, blame
):
    verdict = wrapping_desk(tmp_path, dynamic="1", leave=["CUSTOM"]).judge(custom(name))
    assert (verdict.cause, verdict.blame) == (cause, blame)

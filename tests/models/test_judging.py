"""Verdicts from real runtimes, with TFLite's own delegate and the example one."""

import json

import numpy as np
import pytest

from farm.core.results import Blame, Flag, Outcome
from farm.models.builder import Operator, Tensor, build_model, constant
from tests.models.desk import Desk
from tests.models.networks import WIDTH, chain, edited, half_weights, network, prelu, reduce_prod

VERSIONS = ["2.5", "2.7", "2.9"]


def test_a_right_delegate_passes_with_its_figures(tmp_path):
    verdict = Desk(tmp_path).judge(chain(9))
    details = json.loads(json.dumps(verdict.details, allow_nan=False))
    assert (verdict.outcome, verdict.cause, verdict.flags) == (Outcome.PASSED, None, ())
    assert (details["delegated_ops"], details["total_ops"], details["partitions"]) == (9, 9, 1)
    assert details["max_error"] < 1e-5 < details["allowed_error"]
    assert min(details["latency"], details["reference_latency"]) > 0


@pytest.mark.parametrize("tflite", VERSIONS)
def test_reduce_prod_with_a_scale_runs_only_in_2_5(tmp_path, tflite):
    verdict = Desk(tmp_path, delegate="none", tflite=tflite).judge(reduce_prod())
    if tflite == "2.5":
        assert verdict.outcome is Outcome.PASSED
    else:
        assert (verdict.cause, verdict.blame) == ("reference-failed", Blame.TFLITE)
        assert "Unsupported quantized data type" in verdict.output


@pytest.mark.parametrize("tflite", VERSIONS)
def test_gelu_runs_only_in_2_9(tmp_path, tflite):
    verdict = Desk(tmp_path, delegate="none", tflite=tflite).judge(network("GELU"))
    if tflite == "2.9":
        assert verdict.outcome is Outcome.PASSED
    else:
        assert (verdict.cause, verdict.blame) == ("reference-failed", Blame.TFLITE)
        assert "Op builtin_code out of range: 150" in verdict.output


@pytest.mark.parametrize(
    ("tflite", "cause"),
    [("2.5", "not-delegated"), ("2.7", "not-delegated"), ("2.9", "wrong-output")],
)
def test_xnnpack_gets_prelu_wrong_only_in_2_9(tmp_path, tflite, cause):
    verdict = Desk(tmp_path, delegate="xnnpack", tflite=tflite).judge(prelu())
    assert (verdict.cause, verdict.blame) == (cause, Blame.TFLITE)
    if cause == "wrong-output":
        assert verdict.details["first_bad_op"] == {"index": 0, "name": "PRELU"}
    else:
        assert verdict.details["max_error"] == 0
        assert "applies no XNNPACK by default" in verdict.output


def test_operators_left_to_tflite_are_named(tmp_path):
    verdict = Desk(tmp_path).judge(network("ADD", "SIN", "SUB", "SIN"))
    assert (verdict.outcome, verdict.flags) == (Outcome.PASSED, (Flag.FALLBACK,))
    assert (verdict.details["fallback_ops"], verdict.details["partitions"]) == ({"SIN": 2}, 2)


def test_a_model_that_is_not_delegated_never_passes(tmp_path):
    verdict = Desk(tmp_path, delegate="xnnpack", tflite="2.9").judge(network("SIN"))
    assert (verdict.outcome, verdict.cause) == (Outcome.FAILED, "not-delegated")
    assert "no XNNPACK" not in verdict.output


def test_a_model_without_operators_is_not_the_delegate_s_fault(tmp_path):
    def pass_through(model):
        [graph] = model.subgraphs
        graph.operators, graph.outputs = [], graph.inputs

    verdict = Desk(tmp_path).judge(edited(network("ADD"), pass_through))
    assert (verdict.cause, verdict.blame) == ("not-delegated", Blame.TEST)


def test_nothing_but_nan_proves_nothing_unless_it_is_expected(tmp_path):
    desk, model = Desk(tmp_path, "wrong-tanh"), network("LOG", "TANH")
    negative = "inputs: [{range: [-2, -1]}]\n"
    verdict = desk.judge(model, negative)
    assert (verdict.cause, verdict.blame) == ("reference-failed", Blame.TEST)
    np.save(tmp_path / "nans.npy", np.full((1, WIDTH), np.nan, "float32"))
    assert desk.judge(model, negative + "outputs: [nans.npy]").outcome is Outcome.PASSED


def test_random_operators_draw_the_same_numbers_in_both_runs(tmp_path):
    noise = Tensor((4,))
    operators = [
        Operator("RANDOM_UNIFORM", [constant([4], "int32")], noise, "RandomOptions"),
        Operator("ADD", [Tensor((4,)), noise], Tensor((4,)), "AddOptions"),
    ]
    assert Desk(tmp_path).judge(build_model(operators)).outcome is Outcome.PASSED


@pytest.mark.parametrize(("share", "cause"), [(0.5, None), (0.6, "not-delegated")])
def test_a_model_may_ask_for_a_share_to_be_delegated(tmp_path, share, cause):
    verdict = Desk(tmp_path).judge(network("ADD", "SIN"), f"min_delegated: {share}")
    assert verdict.cause == cause


def test_preparing_weights_is_not_counted_as_an_operator(tmp_path):
    details = (
        Desk(tmp_path, delegate="xnnpack", tflite="2.9").judge(half_weights("LOGISTIC")).details
    )
    assert (details["delegated_ops"], details["total_ops"]) == (2, 2)


def test_expected_outputs_that_tflite_misses_are_not_the_delegate_s_fault(tmp_path):
    np.save(tmp_path / "out.npy", np.full((1, WIDTH), 9, "float32"))
    verdict = Desk(tmp_path).judge(network("TANH"), "outputs: {0: {file: out.npy}}")
    assert (verdict.cause, verdict.blame) == ("wrong-output", Blame.TFLITE)

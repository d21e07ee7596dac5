"""Faults that show only at a later invocation: seeing, locating and reproducing them."""

import numpy as np
import pytest
from msgspec.structs import replace

from farm.config.tolerances import PRESETS
from farm.core.results import Blame, Flag, Outcome
from farm.models.builder import Operator, Tensor, build_model, constant
from farm.models.bundle import write_model_bundle
from farm.models.graph import Graph
from farm.models.locating import cutting
from farm.models.running.executor import DeviceExecutor
from tests.models.campaign import wrapping_desk
from tests.models.generated import Network
from tests.models.networks import WIDTH, network
from tests.models.stateful import forgetful, quantized_svdf, recurrent, streaming

STATELESS = network("ADD", "TANH", "SUB")
FAULTS = [
    ("LSTM", "forgets", recurrent("LSTM"), 1, 2),
    ("RNN", "forgets-each-tenth", recurrent("RNN"), 1, 10),
    ("SVDF", "forgets", recurrent("SVDF"), 1, 2),
    ("TANH", "keeps-first-input", STATELESS, 1, 2),
    ("TANH", "runs-once", STATELESS, 1, 2),
    ("TANH", "crashes-at-seventh", STATELESS, 1, 7),
    # What goes wrong in the state reaches the output an invocation later.
    ("TANH", "keeps-first-input", streaming(), 4, 3),
    ("READ_VARIABLE", "runs-once", streaming(), 2, 2),
    ("ASSIGN_VARIABLE", "runs-once", streaming(), 6, 3),
    ("ASSIGN_VARIABLE", "crashes-at-seventh", streaming(), 6, 7),
]


@pytest.mark.parametrize(
    ("name", "fault", "model", "index", "invocation"),
    FAULTS,
    ids=[f"{name}-{fault}" for name, fault, *_ in FAULTS],
)
def test_the_invocation_and_the_operator_are_named(tmp_path, name, fault, model, index, invocation):
    right = forgetful(tmp_path, name).judge(model)
    assert (right.outcome, right.details["delegated_ops"]) == (Outcome.PASSED, 1), right.output

    verdict = forgetful(tmp_path, name, fault).judge(model)
    assert verdict.blame is Blame.DELEGATE
    assert verdict.details["first_bad_op"] == {"index": index, "name": name}
    assert verdict.details["first_bad_invocation"] == invocation
    assert f"at invocation {invocation}:" in verdict.output.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "fault", "model"),
    [
        ("LSTM", "forgets-each-tenth", recurrent("LSTM")),
        ("TANH", "crashes-at-seventh", STATELESS),
        ("ASSIGN_VARIABLE", "runs-once", streaming()),
    ],
    ids=["LSTM", "crash", "variables"],
)
def test_an_anonymous_reproducer_fails_alone(tmp_path, name, fault, model):
    wrong = forgetful(tmp_path, name, fault)
    found = wrong.reproduce(model, anonymous=True)
    folder = tmp_path / "repro"
    write_model_bundle(folder, found.model, found.inputs, found.expected, later=found.later)

    assert wrong.judge(folder).details["first_bad_op"]["name"] == name
    assert forgetful(tmp_path, name).judge(folder).outcome is Outcome.PASSED
    assert len(Graph(found.model).operators) == (5 if "VARIABLE" in name else 1)
    weights = [bytes(each.data) for each in Graph(model).unpack().buffers if each.data is not None]
    assert not [each for each in (b"secret", *weights) if each in found.model]


@pytest.mark.parametrize(
    ("tflite", "model"),
    [("2.5", recurrent("LSTM")), ("2.9", streaming())],
    ids=["LSTM", "variables"],
)
def test_the_runner_in_python_does_the_same(tmp_path, tflite, model):
    name = "LSTM" if tflite == "2.5" else "READ_VARIABLE"
    details = forgetful(tmp_path, name, "runs-once", tflite=tflite).judge(model).details
    assert (details["first_bad_op"]["name"], details["first_bad_invocation"]) == (name, 2)


def test_given_inputs_stay_and_expected_outputs_are_the_first_invocation_s(tmp_path):
    desk, model = forgetful(tmp_path, "TANH", "keeps-first-input"), network("TANH")
    for number in (0, 1):
        np.save(tmp_path / f"{number}.npy", np.full((1, WIDTH), number, "float32"))
    assert desk.judge(model, "inputs: [1.npy]").outcome is Outcome.PASSED

    changing = "{inputs: [{file: 0.npy, later: [0.npy, 1.npy]}], outputs: [0.npy]}"
    assert desk.judge(model, changing).details["first_bad_invocation"] == 3
    assert forgetful(tmp_path, "TANH").judge(model, changing).outcome is Outcome.PASSED


def test_the_sequence_ends_where_tflite_rejects_farm_s_inputs_but_not_the_user_s(tmp_path):
    divisor, result = Tensor((1,), "int32"), Tensor((1,), "int32")
    model = build_model([Operator("FLOOR_DIV", [constant([9], "int32"), divisor], result)])
    desk = forgetful(tmp_path, "FLOOR_DIV")
    verdict = desk.judge(model, "{seed: 2, inputs: [{range: [0, 1]}]}")  # It draws 1, then 0.
    assert (verdict.outcome, verdict.details["invocations"]) == (Outcome.PASSED, 1)
    assert verdict.details["sequence_ended"]["invocation"] == 2

    for number in (0, 1):
        (tmp_path / f"{number}.txt").write_text(str(number))
    verdict = desk.judge(model, "inputs: [{file: 1.txt, later: [0.txt]}]")
    assert (verdict.cause, verdict.details["first_bad_invocation"]) == ("reference-failed", 2)


def test_an_error_in_a_part_stays_out_of_what_the_cause_is_read_from(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting.State, "companions", lambda self, operator: [])
    verdict = forgetful(tmp_path, "ADD", "crashes-at-seventh").judge(streaming())
    assert (verdict.cause, verdict.blame) == ("delegate-crashed", Blame.DELEGATE)
    assert "READ_VARIABLE" in verdict.details["locating"]["part_error"]
    assert "READ_VARIABLE" not in verdict.output


def test_a_sanitizers_report_fails_a_model_whose_outputs_agree(tmp_path):
    flags = ["-fsanitize=signed-integer-overflow"]
    assert forgetful(tmp_path, "TANH", flags=flags).judge(STATELESS).outcome is Outcome.PASSED
    verdict = forgetful(tmp_path, "TANH", "overflows", flags).judge(STATELESS)
    assert (verdict.outcome, verdict.details["max_error"]) == (Outcome.FAILED, 0)
    assert "runtime error: signed integer overflow" in verdict.output


def straying(monkeypatch, steps):
    """The delegate's results then lie `steps(invocation)` nearer to the other end of int8."""
    real = DeviceExecutor.delegated

    def moved(values, by):
        return np.where(values > 0, values - by, values + by).astype(values.dtype)

    def delegated(executor, trials):
        for run in real(executor, trials):
            first, *later = (
                [moved(each, steps(invocation)) for each in outputs]
                for invocation, outputs in enumerate(run.sequence, 1)
            )
            yield replace(run, outputs=first, later=later)

    monkeypatch.setattr(DeviceExecutor, "delegated", delegated)


def test_a_quantized_operator_with_state_may_stray_by_a_step_each_invocation(tmp_path, monkeypatch):
    straying(monkeypatch, lambda invocation: invocation)
    desk = forgetful(tmp_path, "SVDF")
    verdict = desk.judge(quantized_svdf())
    assert (verdict.outcome, verdict.details["max_error"]) == (Outcome.PASSED, 20), verdict.output
    assert Flag.DRIFT in verdict.flags
    assert desk.judge(quantized_svdf(), tolerance=PRESETS["exact"]).cause == "wrong-output"

    stateless = Network(1, "int8").layer("FULLY_CONNECTED").model()
    assert wrapping_desk(tmp_path, rounds=()).judge(stateless).cause == "wrong-output"


def test_that_allowance_hides_neither_a_step_more_nor_forgetting(tmp_path, monkeypatch):
    forgot = forgetful(tmp_path, "SVDF", "forgets").judge(quantized_svdf())
    assert (forgot.cause, forgot.details["first_bad_invocation"]) == ("wrong-output", 2)

    straying(monkeypatch, lambda invocation: invocation + (invocation == 5))
    strayed = forgetful(tmp_path, "SVDF").judge(quantized_svdf())
    assert (strayed.cause, strayed.details["first_bad_invocation"]) == ("wrong-output", 5)

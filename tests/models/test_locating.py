"""Finding the guilty operator, in an example delegate that is wrong on purpose."""

from types import SimpleNamespace

import pytest

from farm.config.tolerances import PRESETS, Tolerance
from farm.core.results import Blame, Flag, Outcome
from farm.models.execution import Failure, Stage
from farm.models.locating import part_runner
from farm.models.locating.symptoms import alike
from tests.models.desk import Desk
from tests.models.networks import WIDTH, behind_a_signature, branching, chain, int8_chain, network


@pytest.mark.parametrize("tflite", ["2.5", "2.7", "2.9"])
def test_a_wrong_kernel_among_fifty_with_a_signature_and_a_new_shape(tmp_path, tflite):
    model = behind_a_signature(chain(50, "TANH", at=25))
    settings = f"{{signature: other, inputs: [{{shape: [3, {WIDTH}]}}]}}"
    verdict = Desk(tmp_path, "wrong-tanh", tflite=tflite).judge(model, settings)
    assert (verdict.cause, verdict.blame) == ("wrong-output", Blame.DELEGATE)
    assert verdict.details["first_bad_op"] == {"index": 25, "name": "TANH"}
    assert "The first bad operator is TANH #25" in verdict.output


def test_the_first_of_several_is_named_and_not_one_that_fell_back(tmp_path):
    verdict = Desk(tmp_path, "wrong-tanh").judge(network("SIN", "ADD", "TANH", "SUB", "TANH"))
    assert verdict.details["first_bad_op"] == {"index": 2, "name": "TANH"}


def test_a_fault_in_a_subgraph_is_put_down_to_its_caller(tmp_path):
    verdict = Desk(tmp_path, "wrong-tanh").judge(branching("TANH"))
    assert verdict.cause == "wrong-output"
    assert verdict.details["first_bad_op"] == {"index": 0, "name": "IF"}


def test_a_fault_that_needs_a_neighbour(tmp_path):
    verdict = Desk(tmp_path, "wrong-after-mul").judge(
        network("TANH", "MUL", "ADD", "MUL", "TANH", "SUB")
    )
    assert verdict.cause == "wrong-output"
    assert verdict.details["first_bad_op"] == {"index": 4, "name": "TANH"}
    assert verdict.details["locating"]["part"] == [3, 4]


@pytest.mark.parametrize(
    ("fault", "name", "outcome", "cause"),
    [
        ("refuses-logistic", "LOGISTIC", Outcome.FAILED, "delegate-refused"),
        ("crashes-softmax", "SOFTMAX", Outcome.CRASHED, "delegate-crashed"),
    ],
)
def test_a_refusal_and_a_crash(tmp_path, fault, name, outcome, cause):
    verdict = Desk(tmp_path, fault).judge(chain(12, name, at=7))
    assert (verdict.outcome, verdict.cause, verdict.blame) == (outcome, cause, Blame.DELEGATE)
    assert verdict.details["first_bad_op"] == {"index": 7, "name": name}


def test_a_complaint_that_the_whole_model_repeats_is_still_the_same():
    def refusal(times, node):
        return Failure(Stage.PREPARE, "no runtime" * times + f"\nNode number {node} failed.")

    assert alike(refusal(1, node=1), refusal(2, node=8))
    assert not alike(Failure(Stage.PREPARE, "no fixed shape"), refusal(2, node=8))


def test_a_hang_even_where_the_timeout_is_the_whole_budget(tmp_path):
    desk = Desk(tmp_path, "hangs-softmax", timeout=3)
    verdict = desk.judge(chain(6, "SOFTMAX", at=3), budget=3)
    assert (verdict.outcome, verdict.cause) == (Outcome.TIMEOUT, "delegate-hung")
    assert verdict.details["first_bad_op"] == {"index": 3, "name": "SOFTMAX"}


def test_rounding_that_adds_up_passes_as_drift(tmp_path):
    verdict = Desk(tmp_path, "off-by-one").judge(int8_chain(20))
    assert (verdict.outcome, verdict.flags) == (Outcome.PASSED, (Flag.DRIFT,))
    assert verdict.details["max_error"] > 1
    assert verdict.details["error_unit"] == "steps"
    assert verdict.details["locating"]["checked_ops"] == 20


def test_an_exact_tolerance_excuses_no_step(tmp_path):
    verdict = Desk(tmp_path, "off-by-one").judge(int8_chain(5), tolerance=PRESETS["exact"])
    assert verdict.details["first_bad_op"] == {"index": 0, "name": "FULLY_CONNECTED"}


def test_room_for_the_whole_model_is_not_room_for_one_operator(tmp_path):
    desk, model = Desk(tmp_path, "wrong-tanh"), network(*["TANH", "ADD"] * 6)
    error = desk.judge(model, budget=0).details["max_error"]
    verdict = desk.judge(model, tolerance=Tolerance(atol=error * 0.9))
    assert verdict.details["first_bad_op"] == {"index": 0, "name": "TANH"}


def test_a_gross_error_fails_without_a_culprit(tmp_path):
    verdict = Desk(tmp_path, "off-by-one").judge(int8_chain(14, gain=2))
    assert (verdict.cause, verdict.flags) == ("wrong-output", ())
    assert "first_bad_op" not in verdict.details
    assert "more than rounding" in verdict.output


def test_without_a_budget_nothing_is_tried_or_excused(tmp_path):
    verdict = Desk(tmp_path, "off-by-one").judge(int8_chain(20), budget=0)
    assert (verdict.cause, verdict.details["locating"]["runs"]) == ("wrong-output", 0)


def test_locating_stops_at_its_budget_and_says_so(tmp_path, monkeypatch):
    seconds = iter(range(10_000))
    monkeypatch.setattr(part_runner, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    verdict = Desk(tmp_path, "wrong-tanh").judge(chain(50, "TANH", at=45), budget=70)
    assert verdict.cause == "wrong-output"
    assert 0 < verdict.details["locating"]["runs"] < 45
    assert "first_bad_op" not in verdict.details
    assert "budget of 70 s ran out" in verdict.output

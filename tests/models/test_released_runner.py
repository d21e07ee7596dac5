"""A bundle may carry a runner built from the release's source, which knows no settings."""

import pytest

from farm.config import ModelSource
from farm.core.results import Outcome
from farm.models.bundle import load_model
from farm.models.running.native_runner import RUNNER_NAME
from farm.models.timing import time_model
from tests.lab.host import cached, run
from tests.lab.tflite_library import LIBRARY, launcher, tflite_library
from tests.models import desk
from tests.models.executors import local_executor
from tests.models.networks import chain
from tests.models.stateful import forgetful, recurrent
from tests.project import FIXTURES


@pytest.fixture(autouse=True)
def released_runner(monkeypatch):
    def build(folder):
        source = FIXTURES / "released_runner/runner.c"
        run("gcc", "-std=c99", "-O2", source, "-o", folder / RUNNER_NAME, "-ldl")

    runner, folder = cached("released-runner", build) / RUNNER_NAME, tflite_library()
    command = [*launcher(folder), str(runner), str(folder / LIBRARY)]
    monkeypatch.setattr(desk, "native_runner", lambda: command)


def test_a_result_says_that_only_the_first_invocation_was_compared(tmp_path):
    verdict = forgetful(tmp_path, "LSTM", "forgets").judge(recurrent("LSTM"))
    assert (verdict.outcome, verdict.details["invocations"]) == (Outcome.PASSED, 1)
    assert verdict.details["latency"] > 0
    [unchecked] = verdict.details["unchecked"]
    assert unchecked.startswith("Only the first invocation was compared")
    assert unchecked in verdict.output


@pytest.mark.parametrize(
    ("fault", "name"), [("wrong-tanh", "TANH"), ("crashes-softmax", "SOFTMAX")]
)
def test_a_fault_is_still_located_and_reproduced(tmp_path, fault, name):
    wrong, model = desk.Desk(tmp_path, fault), chain(6, name, at=3)
    assert wrong.judge(model).details["first_bad_op"] == {"index": 3, "name": name}
    assert wrong.reproduce(model).summary.startswith(f"1 of 6 operators ({name})")


def test_a_model_is_measured_within_that_runner_s_own_second(tmp_path):
    (tmp_path / "net.tflite").write_bytes(chain(6))
    model = load_model(ModelSource("net", tmp_path / "net.tflite"))
    with local_executor(tmp_path, command=desk.native_runner()) as executor:
        timing = time_model(model, executor.reference, 30)
    assert (timing.repeats, timing.budget, timing.peak_memory) == (100, 1, None)

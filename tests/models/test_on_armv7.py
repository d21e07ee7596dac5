"""Models on armv7, with the runtime that farm brings."""

import shutil

import pytest

from tests.demo.delegates import example_delegate
from tests.models.networks import chain
from tests.project import target

PLATFORM = "linux-armv7"


def run_models(project, machine, tflite, **models):
    """Through a delegate whose TANH is wrong. Gives the run, and the version that it saw."""
    for folder in ("bundle", "models"):
        (project.folder / folder).mkdir()
    shutil.copy(example_delegate(PLATFORM, "wrong-tanh"), project.folder / "bundle")
    for name, model in models.items():
        (project.folder / f"models/{name}.tflite").write_bytes(model)
    project.configure(
        {"rpi2": target(machine, PLATFORM, backends=["CpuAcc"])},
        bundle={"path": "bundle", "tests": []},
        delegate="libexample.so",
        models=["models/*"],
        tflite=[tflite],
        timeout="5m",
    )
    run = project.run()
    assert run.causes == []
    [cell] = [cell for cell in run.report["cells"] if cell["backend"] == "CpuAcc"]
    return run, cell["observed"]["tflite"]


@pytest.mark.xdist_group("armhf_board")
def test_a_whole_cortex_a7_board_runs_a_model(project, armhf_board):
    run, version = run_models(project, armhf_board, "2.9", net=chain(3))
    assert (version, run.outcomes) == ("2.9.1", {"net": "passed"})
    assert run.result("net")["details"]["delegated_ops"] == 3


def test_a_wrong_operator_is_named_behind_a_launcher(project, local):
    run, version = run_models(project, local, "2.7", net=chain(3, odd_one="TANH", at=1))
    assert (version, run.outcomes) == ("2.7.0", {"net": "failed"})
    assert run.result("net")["details"]["first_bad_op"] == {"index": 1, "name": "TANH"}

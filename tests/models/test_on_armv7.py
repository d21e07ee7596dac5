"""Models on a whole emulated Cortex-A7 board, with the runtime that farm brings."""

import shutil

import pytest

from tests.demo.delegates import example_delegate
from tests.models.networks import chain
from tests.project import target

pytestmark = pytest.mark.xdist_group("armhf_board")


def test_two_versions_pass_a_model_and_name_a_wrong_operator(project, armhf_board):
    for folder in ("bundle", "models"):
        (project.folder / folder).mkdir()
    shutil.copy(example_delegate(armhf_board.platform, "wrong-tanh"), project.folder / "bundle")
    (project.folder / "models/sound.tflite").write_bytes(chain(3))
    (project.folder / "models/wrong.tflite").write_bytes(chain(3, odd_one="TANH", at=1))
    project.configure(
        {"rpi2": target(armhf_board, armhf_board.platform, backends=["CpuAcc"])},
        bundle={"path": "bundle", "tests": []},
        delegate="libexample.so",
        models=["models/*"],
        tflite=["2.7", "2.9"],
        timeout="5m",
        locate="5m",
        retries=0,
        overrides=[{"when": {"tflite": "2.7", "name": "wrong"}, "skip": "once is enough"}],
    )
    run = project.run()
    assert run.causes == []
    cells = [cell for cell in run.report["cells"] if cell["backend"] == "CpuAcc"]
    assert [cell["observed"]["tflite"] for cell in cells] == ["2.7.0", "2.9.1"]
    found = {(r["tflite"], r["name"]): r for r in run.results}
    assert found["2.7", "sound"]["outcome"] == found["2.9", "sound"]["outcome"] == "passed"
    assert found["2.9", "wrong"]["details"]["first_bad_op"] == {"index": 1, "name": "TANH"}

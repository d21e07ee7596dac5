"""Arm NN's real delegate and a few of its suites, on the demo's board."""

import pytest

from farm.demo.armnn.lab import create_armnn_lab
from farm.demo.armnn.packages import debian_root
from tests.armnn.real_lab import BUNDLE, qemu_target, real_lab, verdicts, verdicts_alone
from tests.models.stateful import sequence_lstm

pytestmark = [pytest.mark.xdist_group("armnn"), pytest.mark.timeout(1200)]

FILES = ["Reduce", "StridedSlice"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with real_lab(tmp_path_factory.mktemp("real arm nn"), FILES) as project:
        yield project


def test_each_cpuacc_verdict_is_the_one_that_the_case_gets_alone(lab):
    run = lab.run("--target", "rpi4", "--suite", "*CpuAcc*")

    assert verdicts(run) == verdicts_alone(lab, "-ts=*CpuAcc*")
    assert {result["tflite"] for result in run.results} == {"2.14"}
    failed = [result for result in run.results if result["outcome"] != "passed"]
    assert [result["name"] for result in failed] == ["Sum_Uint8_KeepDims_CpuAcc_Test"]
    assert (run.status, run.causes) == (0, [])


def blamed_operators(run):
    return {
        result["tflite"]: (result["cause"], result["details"]["first_bad_op"]["name"])
        for result in run.results
    }


def test_it_shows_the_silent_strided_slice_bug_in_each_tflite(lab, project):
    """Under qemu-user, as sending runtimes to the board and starting them takes minutes."""
    project.configure(
        {"emulated": qemu_target(debian_root(), "CpuAcc")},
        tflite=["2.7", "2.9", "2.14"],
        bundle={"path": f"{lab.folder}/builds/{{platform}}/tflite-{{tflite}}", "tests": []},
        models=[f"{lab.folder}/models/boxes.tflite"],
        locate="10m",
    )

    found = blamed_operators(project.run())

    assert found == dict.fromkeys(["2.7", "2.9", "2.14"], ("wrong-output", "STRIDED_SLICE"))


def test_it_forgets_an_lstm_s_state_and_that_is_seen_at_the_second_invocation(lab, project):
    (project.folder / "lstm.tflite").write_bytes(sequence_lstm())
    project.configure(
        {"emulated": qemu_target(debian_root(), "CpuRef")},
        tflite=["2.14"],
        bundle={"path": f"{lab.folder}/{BUNDLE}", "tests": []},
        models=["lstm.tflite"],
    )

    run = project.run()

    assert blamed_operators(run) == {"2.14": ("wrong-output", "UNIDIRECTIONAL_SEQUENCE_LSTM")}
    assert run.results[0]["details"]["first_bad_invocation"] == 2


def test_a_second_demo_keeps_changes_and_restores_what_is_deleted_without_building(lab):
    known = lab.folder / "known.yaml"
    known.write_text(mine := known.read_text() + "# Mine.\n")
    (lab.folder / BUNDLE).rename(lab.folder / "moved")
    said = []

    create_armnn_lab(lab.folder, said.append, FILES)

    assert known.read_text() == mine
    assert (lab.folder / BUNDLE / "DelegateUnitTests").exists()
    assert said == []

"""Arm NN built with a change. Compiling takes too long for CI: `scripts/dev.py armnn` runs it."""

import shutil

import pytest

from farm.demo.armnn.building import ArmnnBuild
from farm.demo.armnn.packages import armnn_source, debian_root
from farm.demo.networks import write_armnn_models
from tests.armnn.real_lab import needing_debian, qemu_target

pytestmark = pytest.mark.timeout(1200)


def refusing_softmax(folder):
    """The delegate asks its backend for a SOFTMAX that gives integers, and the backend refuses."""
    source = shutil.copytree(armnn_source(), folder)
    header = source / "delegate/classic/src/Softmax.hpp"
    check = 'FORWARD_LAYER_SUPPORT_FUNC("SOFTMAX",'
    before, after = header.read_text().split(check)
    integers = "armnn::TensorInfo(outputTensorInfo.GetShape(), armnn::DataType::Signed32)"
    header.write_text(before + check + after.replace("outputTensorInfo", integers, 1))
    return ArmnnBuild(source=source).delegate()


def test_a_build_that_refuses_one_more_operator_fails_the_gate(project, tmp_path_factory):
    (bundle := project.folder / "bundle").mkdir()
    with needing_debian():
        build = ArmnnBuild()
    for file in (build.delegate(), build.tflite_library(), build.model_runner()):
        shutil.copy(file, bundle)
    write_armnn_models(project.folder)
    project.configure(
        {"emulated": qemu_target(debian_root(), "CpuAcc")},
        tflite=["2.14"],
        bundle={"path": "bundle", "tests": []},
        models=["classifier.tflite"],
        timing=0,
    )
    gate = ("run", "--baseline", "nightly", "--label", "pr")
    assert project.run("--label", "nightly").status == 0
    assert project.farm(*gate, "--fail-on", "less_delegated").status == 0

    shutil.copy(refusing_softmax(tmp_path_factory.mktemp("armnn") / "source"), bundle)

    assert project.farm(*gate).status == 0
    refused = project.farm(*gate, "--fail-on", "less_delegated")
    assert refused.status == 1
    assert "now 8. Fell back: SOFTMAX (1: in validate" in " ".join(refused.stdout.split())

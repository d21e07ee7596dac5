"""The whole of DelegateUnitTests. It takes too long for CI: `scripts/dev.py armnn` runs it."""

import shutil
from collections import Counter

import pytest

from tests.armnn.opencl import gpu_target, opencl_shim
from tests.armnn.real_lab import BUNDLE, needing_debian, real_lab, verdicts, verdicts_alone

pytestmark = pytest.mark.timeout(7200)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with real_lab(tmp_path_factory.mktemp("armnn")) as project:
        yield project


def test_gpuacc_suites_pass_on_software_opencl(lab, project):
    bundle = shutil.copytree(lab.folder / BUNDLE, project.folder / "bundle")
    with needing_debian():
        shutil.copy(opencl_shim(), bundle)
    project.configure(
        {"gpu": gpu_target()}, tflite="2.14", bundle={"path": "bundle"}, timeout="10m"
    )

    run = project.run("--suite", "Activation_Gpu*", "--suite", "Softmax_Gpu*")

    assert (run.status, run.causes) == (0, [])
    # A case that passed without its backend would have a flag.
    found = [(result["backend"], result["outcome"], result["flags"]) for result in run.results]
    assert found == [("GpuAcc", "passed", [])] * 10


@pytest.mark.parametrize(
    ("selection", "doctest_filter", "counts"),
    [
        ("--suite *CpuAcc*", "-ts=*CpuAcc*", {"CpuAcc": 215}),
        (
            "--suite * --backend CpuRef --backend common",
            "-tse=*CpuAcc*,*GpuAcc*",
            {"CpuRef": 256, "common": 9},
        ),
    ],
    ids=["CpuAcc", "others"],
)
def test_each_verdict_is_the_one_that_the_case_gets_alone(lab, selection, doctest_filter, counts):
    run = lab.run("--target", "rpi4", *selection.split())

    assert (run.status, run.causes) == (0, [])
    assert Counter(result["backend"] for result in run.results) == counts
    assert verdicts(run) == verdicts_alone(lab, doctest_filter)

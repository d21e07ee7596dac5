"""The real lab: real TFLite versions, real compilers, and qemu."""

import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from farm.core.errors import RuntimeFault
from farm.demo import create_lab
from farm.demo.cases import MODELS
from tests.demo.shared_lab import private_lab, shared_lab
from tests.lab import Unavailable
from tests.project import Project

GELU = {"Gelu_Fp32", "Gelu_Fp32_Approximate"}
SCALED_PROD = {"Prod_Fp32", "Prod_Uint8"}
FAILING = {"2.5": GELU, "2.7": GELU | SCALED_PROD, "2.9": SCALED_PROD | {"Prelu_Fp32_ConstAlpha"}}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return shared_lab(tmp_path_factory)


def target_of(lab: Path, name: str) -> dict:
    targets = yaml.safe_load((lab / "farm.yaml").read_text())["targets"]
    if name == "rpi2" and name not in targets:
        raise Unavailable("install g++-arm-linux-gnueabihf and qemu-user-static")
    return targets[name]


def bundle_of(lab: Path, target: str, version: str) -> Path:
    return lab / "builds" / target_of(lab, target)["platform"] / f"tflite-{version}"


def run_cases(lab: Path, target: str, version: str, backend: str) -> dict[str, str | None]:
    """For each model, what its case printed if it failed, and None if it passed."""
    bundle = bundle_of(lab, target, version)
    launcher = target_of(lab, target).get("launcher", [])
    report = subprocess.run(
        [*launcher, "./DelegateUnitTests", "-r=xml", "-nss", f"-ts=*_{backend}Tests"],
        cwd=bundle / "delegate",
        env=os.environ | {"LD_LIBRARY_PATH": str(bundle)},
        capture_output=True,
        timeout=120,
    ).stdout
    return {
        case.get("name").removesuffix(f"_{backend}_Test"): None
        if case.find("OverallResultsAsserts").get("test_case_success") == "true"
        else "".join(case.itertext())
        for case in ElementTree.fromstring(report).iter("TestCase")
    }


def failures(cases: dict[str, str | None]) -> set[str]:
    return {name for name, printed in cases.items() if printed is not None}


@pytest.mark.parametrize("version", FAILING)
@pytest.mark.parametrize("target", ["desktop", "rpi4", "rpi2"])
def test_only_the_real_differences_between_versions_fail(lab, target, version):
    for backend in target_of(lab, target)["backends"]:
        cases = run_cases(lab, target, version, backend)
        assert cases.keys() == MODELS.keys()
        assert failures(cases) == FAILING[version]


def test_a_failure_quotes_tflite(lab):
    old, new = (run_cases(lab, "desktop", version, "CpuRef") for version in ("2.7", "2.9"))
    assert "TFLite 2.7.0 could not run the model" in old["Gelu_Fp32"]
    assert "Op builtin_code out of range: 150" in old["Gelu_Fp32"]
    assert "Unsupported quantized data type" in new["Prod_Fp32"]
    assert "in TFLite 2.9.1" in new["Prelu_Fp32_ConstAlpha"]


def test_a_bundle_is_laid_out_as_arms_build_tool_does(lab):
    bundle = bundle_of(lab, "rpi4", "2.9")
    assert (bundle / "libexample.so").readlink() == Path("libexample.so.1")
    assert (bundle / "libexample.so.1").readlink() == Path("libexample.so.1.0")
    assert os.access(bundle / "delegate/DelegateUnitTests", os.X_OK)


def test_a_second_call_does_no_work_and_keeps_an_edited_config(tmp_path_factory):
    lab = private_lab(tmp_path_factory)
    mine = (lab / "farm.yaml").read_text() + "# mine\n"
    (lab / "farm.yaml").write_text(mine)
    said = []
    assert create_lab(lab, said.append).read_text() == mine
    assert [message for message in said if not message.startswith(("Leaving out", "current"))] == []


def test_a_kernel_edited_to_be_wrong_fails_its_cases_on_its_backend(tmp_path_factory):
    lab = private_lab(tmp_path_factory)
    kernels = lab / "example/src/cpu_acc.cpp"
    kernels.write_text(kernels.read_text().replace("vsubq_f32", "vaddq_f32"))
    assert Project(lab).farm("build", "--no-docker", "--target=rpi4", "--tflite=2.5").status == 0

    assert failures(run_cases(lab, "rpi4", "2.5", "CpuAcc")) == GELU | {"Sub_Fp32"}
    assert failures(run_cases(lab, "rpi4", "2.5", "CpuRef")) == GELU


def test_a_failed_build_shows_the_compilers_words_and_leaves_the_bundles(tmp_path_factory):
    lab = private_lab(tmp_path_factory)
    (lab / "example/src/example.h").write_text("#include <no-such-header>\n")
    said = []
    with pytest.raises(RuntimeFault, match="does not build"):
        create_lab(lab, said.append)
    assert "no-such-header" in "".join(said)
    assert failures(run_cases(lab, "desktop", "2.5", "CpuRef")) == GELU


def test_a_damaged_recording_fails_its_case(tmp_path_factory):
    lab = private_lab(tmp_path_factory)
    recordings = bundle_of(lab, "desktop", "2.5") / "delegate/recordings"
    (recordings / "Add_Fp32.txt").write_text("tflite 2.5.3\n")
    (recordings / "Mul_Fp32.txt").unlink()
    cases = run_cases(lab, "desktop", "2.5", "CpuRef")
    assert "is damaged" in cases["Add_Fp32"]
    assert "cannot read" in cases["Mul_Fp32"]

"""Models through Arm NN's real opaque delegate, under qemu."""

import re
import shutil
from pathlib import Path

import pytest

from farm.core.errors import RuntimeFault
from farm.demo.armnn.building import ArmnnBuild
from farm.demo.armnn.packages import armnn_source, debian_root
from farm.models.running.native_runner import RUNNER_NAME
from tests.lab import toolchains
from tests.lab.host import Unavailable
from tests.models.networks import chain
from tests.project import target

pytestmark = pytest.mark.xdist_group("opaque")

PLATFORM = "linux-aarch64"


@pytest.fixture(scope="module")
def build():
    try:
        return ArmnnBuild()
    except RuntimeFault as fault:
        raise Unavailable(str(fault)) from fault


@pytest.fixture(scope="module")
def reads_settings(build, tmp_path_factory):
    """23.08's delegate, behind an entry that reads its settings."""
    source = shutil.copytree(armnn_source(), tmp_path_factory.mktemp("armnn") / "source")
    entry = source / "delegate/opaque/src/armnn_external_delegate.cpp"
    shutil.copy(Path(__file__).with_name("settings_entry.cpp"), entry)
    return ArmnnBuild(source=source).opaque_delegate()


def lay_out(project, *files, **keys):
    for folder in ("bundle", "models"):
        (project.folder / folder).mkdir()
    for file in files:
        shutil.copy(file, project.folder / "bundle")
    for name in ("one", "two"):
        (project.folder / f"models/{name}.tflite").write_bytes(chain(3))
    launcher = [toolchains.launcher(PLATFORM)[0], "-cpu", "cortex-a72", "-L", str(debian_root())]
    project.configure(
        {"board": target(None, PLATFORM, launcher=launcher)},
        bundle={"path": "bundle", "tests": []},
        delegate="libarmnnOpaqueDelegate.so",
        models=["models/*"],
        tflite=["2.14"],
        **keys,
    )


def outcomes(run):
    return {(result["backend"], result["outcome"]) for result in run.results}


def refusal(run, cause):
    """The message of the one problem that kept every model from running."""
    assert (run.status, run.causes) == (3, [cause])
    assert outcomes(run) == {("CpuRef", "not_run"), ("CpuAcc", "not_run")}
    assert not {"delegate", "test"} & {result["blame"] for result in run.results}
    return run.report["problems"][0]["message"]


def test_23_08_runs_on_cpuref_and_is_not_passed_for_a_backend_that_it_ignores(project, build):
    lay_out(project, build.opaque_delegate(), build.tflite_library())
    run = project.run()
    assert outcomes(run) == {("CpuRef", "passed"), ("CpuAcc", "not_run")}
    assert {r["details"]["delegated_ops"] for r in run.results if r["backend"] == "CpuRef"} == {3}
    assert (run.status, run.causes) == (3, ["settings-ignored"])
    assert "would run CpuRef in place of CpuAcc" in run.report["problems"][0]["message"]


def test_23_08_is_not_passed_with_options_that_it_ignores(project, build):
    options = {"reduce-fp32-to-fp16": True}
    lay_out(project, build.opaque_delegate(), build.tflite_library(), delegate_options=options)
    run = project.run("--backend", "CpuRef")
    assert (outcomes(run), run.causes) == ({("CpuRef", "not_run")}, ["settings-ignored"])
    assert "without reduce-fp32-to-fp16" in run.report["problems"][0]["message"]


def test_the_backend_and_the_options_reach_arm_nn(project, build, reads_settings):
    graph = project.folder / "graph.dot"
    options = {"enable-fast-math": True, "number-of-threads": 1, "serialize-to-dot": str(graph)}
    lay_out(project, reads_settings, build.tflite_library(), delegate_options=options)
    for backend in ("CpuRef", "CpuAcc"):
        result = project.run("--model", "one", "--backend", backend).result("one")
        assert result["outcome"] == "passed"
        assert "option enable-fast-math is 1" in result["output"]
        assert set(re.findall(r"BackendID : (\w+)", graph.read_text())) == {backend}


def test_an_option_with_a_comma_is_not_cut_short(project, build, reads_settings):
    options = {"serialize-to-dot": "a,b.dot"}
    lay_out(project, reads_settings, build.tflite_library(), delegate_options=options)
    assert "`serialize-to-dot`" in refusal(project.run(), "settings-ignored")


def test_a_python_runtime_is_one_problem_that_doctor_finds_too(project, build):
    lay_out(project, build.opaque_delegate())
    assert "TFLite for Python" in refusal(project.run(), "opaque-unsupported")
    doctor = project.farm("doctor")
    assert doctor.status == 3 and "opaque delegate" in doctor.stdout


def test_a_tflite_library_without_the_opaque_functions_is_one_problem(project, build):
    lay_out(project, build.opaque_delegate())
    library = build.tflite_library()
    older = library.read_bytes().replace(b"TfLiteOpaque", b"TfLiteAbsent")
    (project.folder / "bundle" / library.name).write_bytes(older)
    assert library.name in refusal(project.run(), "opaque-unsupported")


def test_a_bundle_s_older_runner_is_one_problem_and_still_runs_the_classic_one(project, build):
    lay_out(project, build.opaque_delegate(), build.delegate(), build.tflite_library())
    older = build.model_runner().read_bytes().replace(b"TheStableDelegate", b"NothingOfThatName")
    (project.folder / "bundle" / RUNNER_NAME).write_bytes(older)
    (project.folder / "bundle" / RUNNER_NAME).chmod(0o755)
    assert RUNNER_NAME in refusal(project.run(), "runner-too-old")

    config = project.folder / "farm.yaml"
    config.write_text(config.read_text().replace("OpaqueDelegate", "Delegate"))
    assert project.run("--model", "one", "--backend", "CpuAcc").outcomes == {"one": "passed"}


def test_one_that_needs_a_function_which_the_runtime_lacks_is_one_problem(project, build):
    lay_out(project, build.tflite_library())
    delegate = build.opaque_delegate()
    later = delegate.read_bytes().replace(b"TfLiteOpaqueTensorData", b"TfLiteOpaqueTensorNext")
    (project.folder / "bundle" / delegate.name).write_bytes(later)
    assert "TfLiteOpaqueTensorNext" in refusal(project.run(), "cannot-start")

"""Models on the emulated boards. They take too long for CI: `scripts/dev.py armnn` runs them."""

import pytest

from tests.armnn.real_lab import BUNDLE, real_lab
from tests.models.networks import chain
from tests.models.on_armv7 import run_models

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def lab(tmp_path_factory):
    with real_lab(tmp_path_factory.mktemp("real arm nn"), ["Reduce", "StridedSlice"]) as project:
        yield project


def test_check_names_the_silent_strided_slice_bug_with_no_yaml(lab, project):
    done = project.farm(
        *("check", lab.folder / "models/boxes.tflite", "--bundle", lab.folder / BUNDLE),
        *("--ssh", "rpi4", "--ssh-config", lab.folder / "board/ssh_config", "--json", "out.json"),
    )

    report = project.read("out.json")
    assert [result["backend"] for result in report.results] == ["CpuRef", "CpuAcc"]
    assert (done.status, done.stdout.count("STRIDED_SLICE #1  ")) == (1, 2)
    assert "the bundle's own" in done.stdout and "GpuAcc is left out" in done.stdout


def test_a_whole_cortex_a7_board_runs_a_model(project, armhf_board):
    run, version = run_models(project, armhf_board, "2.9", net=chain(3))
    assert (version, run.outcomes) == ("2.9.1", {"net": "passed"})
    assert run.result("net")["details"]["delegated_ops"] == 3

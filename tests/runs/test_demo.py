"""The demo, as a new user meets it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.demo.shared_lab import private_lab
from tests.lab import host
from tests.project import Project, target

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture
def installed_farm(tmp_path):
    """The program from a wheel, with only the packages that it asks for."""
    host.run(*UV, "build", "--out-dir", tmp_path, ROOT)  # By way of the source archive.
    [wheel] = tmp_path.glob("delegate_farm-*.whl")
    files = [*(ROOT / "farm").rglob("*"), *(ROOT / "farm/build/dockerfiles").iterdir()]
    ours = {str(f.relative_to(ROOT)) for f in files if f.is_file() and f.suffix != ".pyc"}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if name.startswith("farm/")} == ours

    venv = tmp_path / "venv"
    host.run(*UV, "venv", "--python", sys.executable, venv)
    host.run(
        *UV, "pip", "install", "--python", venv, "--constraint", ROOT / "constraints.txt", wheel
    )
    # Bytecode would add over half as much again, and an install must stay below 150 MB.
    installed = (file for file in venv.rglob("*") if file.is_file() and not file.is_symlink())
    assert sum(file.stat().st_size for file in installed) < 90e6
    return venv / "bin/farm"


def verdicts(run, name):
    return {(r["tflite"], r["id"]): r["outcome"] for r in run.results if r["target"] == name}


def test_the_wheel_runs_the_demo_and_then_one_suite_gives_three_versions(
    installed_farm, tmp_path_factory
):
    lab = Project(private_lab(tmp_path_factory))
    shutil.rmtree(lab.folder / "builds/linux-x86_64")
    demo = subprocess.run(
        [installed_farm, "demo", "."], cwd=lab.folder, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stderr
    assert "TFLite 2.5 TFLite 2.7 TFLite 2.9" in " ".join(demo.stdout.split())

    stored = lab.stored()
    assert stored.report["exit_code"] == 0
    for result in stored.results:
        assert ("expected" in result["flags"]) == (result["outcome"] == "failed")
        assert "unexpected_pass" not in result["flags"]

    models = [r for r in stored.results if r["kind"] == "model" and r["outcome"] != "skipped"]
    assert {(r["target"], r["tflite"], r["backend"]) for r in models} == {
        *(("desktop", version, "CpuRef") for version in ("2.5", "2.7", "2.9")),
        *(("rpi4", version, "CpuAcc") for version in ("2.7", "2.9")),
    }
    refused = {("gelu", "2.5"), ("gelu", "2.7"), ("prod", "2.7"), ("prod", "2.9")}
    for result in models:
        fails = (result["name"], result["tflite"]) in refused
        wanted = ("failed", "reference-failed") if fails else ("passed", None)
        assert (result["outcome"], result["cause"]) == wanted
        if result["name"] == "classifier":
            assert result["details"]["fallback_ops"] == {"CONV_2D": 1}
            assert result["details"]["partitions"] == 2

    run = lab.run("--target", "rpi4", "--suite", "*CpuAcc*")
    failing = {(r["tflite"], r["name"][:4]) for r in run.results if r["outcome"] != "passed"}
    assert failing == {
        ("2.5", "Gelu"),
        ("2.7", "Gelu"),
        ("2.7", "Prod"),
        ("2.9", "Prod"),
        ("2.9", "Prel"),
    }


def test_its_other_config_shows_which_xnnpack_gets_prelu_wrong(tmp_path_factory):
    run = Project(private_lab(tmp_path_factory)).run("--config", "xnnpack.yaml")
    causes = {result["tflite"]: result["cause"] for result in run.results}
    assert causes == {"2.5": "not-delegated", "2.7": "not-delegated", "2.9": "wrong-output"}


def test_its_bundles_give_the_same_verdicts_on_every_transport(
    tmp_path_factory, local, sshd, dropbear, adbd
):
    lab = Project(private_lab(tmp_path_factory))
    targets = {
        f"{machine.name}-{platform}": target(machine, platform)
        for machine in (local, sshd, dropbear, adbd)
        for platform in ("linux-aarch64", "linux-armv7")
    }
    bundle = {"path": "builds/{platform}/tflite-{tflite}"}
    lab.configure(targets, tflite=["2.7"], bundle=bundle)
    run = lab.run()
    expected = verdicts(run, "local-linux-aarch64")
    assert run.status == 1 and set(expected.values()) == {"passed", "failed"}
    assert [name for name in targets if verdicts(run, name) != expected] == []

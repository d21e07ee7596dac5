"""Models from the command line, with real runtimes and the example delegate."""

import shutil

import pytest

from farm.core.platforms import Platform
from farm.models.runtimes import provide_runtime
from tests.demo.delegates import example_delegate
from tests.lab.daemon import reserved_port
from tests.lab.tflite_library import tflite_library
from tests.models.networks import chain
from tests.project import NATIVE, target


def lay_out(project, targets, fault=None, platform=NATIVE, **keys):
    for folder in ("bundle", "models"):
        (project.folder / folder).mkdir(exist_ok=True)
    shutil.copy(example_delegate(platform, fault), project.folder / "bundle")
    (project.folder / "models/net.tflite").write_bytes(chain(50, odd_one="TANH", at=25))
    defaults = {
        "bundle": {"path": "bundle", "tests": []},
        "delegate": "libexample.so",
        "models": ["models/*"],
        "tflite": ["2.9"],
    }
    project.configure(targets, **{**defaults, **keys})


def board(machine=None, platform=NATIVE, **keys):
    return {"board": target(machine, platform, backends=["CpuRef"], **keys)}


def test_a_bare_model_runs_on_every_transport(project, machine):
    lay_out(project, board(machine))
    run = project.run()
    result = run.result("net")
    assert (run.status, result["kind"], result["backend"]) == (0, "model", "CpuRef")
    assert result["details"]["delegated_ops"] == result["details"]["total_ops"] == 50
    assert run.report["cells"][0]["observed"] == {"tflite": "2.9.1"}
    assert "50/50 ops" in run.stdout


def test_a_board_is_given_a_runtime_for_its_own_cpu(project, sshd):
    platform = "linux-aarch64"
    lay_out(project, board(sshd, platform), platform=platform, tflite=["2.5", "2.9"])
    run = project.run()
    assert {r["tflite"]: r["outcome"] for r in run.results} == {"2.5": "not_run", "2.9": "passed"}
    [problem] = run.report["problems"]
    assert problem["cause"] == "no-runtime"
    assert "when: {target: board, tflite: 2.5, kind: model}" in problem["message"]


def test_a_wrong_kernel_is_located_and_its_reproducer_fails_on_its_own(project):
    lay_out(project, board(), fault="wrong-tanh")
    result = project.run().result("net")
    assert (result["cause"], result["blame"]) == ("wrong-output", "delegate")
    assert result["details"]["first_bad_op"] == {"index": 25, "name": "TANH"}

    assert project.farm("repro", "net", "-o", "models/small", "--anonymous").status == 0
    small = project.run("--model", "small").result("small")
    assert (small["cause"], small["details"]["total_ops"]) == ("wrong-output", 1)

    lay_out(project, board())
    assert project.run().outcomes == {"net": "passed", "small": "passed"}
    assert project.farm("repro", "net", "-o", "none").status == 2


def test_a_truncated_model_is_refused_by_name_and_the_others_run(project):
    lay_out(project, board(), delegate="none", bundle=None)
    (project.folder / "models/cut.tflite").write_bytes(chain(5)[:300])
    run = project.run()
    assert (run.status, run.outcomes) == (3, {"cut": "not_run", "net": "passed"})
    assert run.result("net")["backend"] == "common"
    assert "cut.tflite" in run.report["problems"][0]["message"]


def test_models_are_planned_for_a_dead_device_and_skipped_ones_need_none(project, sshd):
    skip = {"when": {"tflite": "2.5", "kind": "model"}, "skip": "no wheel"}
    with reserved_port() as port:
        lay_out(project, board(sshd, port=port), tflite=["2.5", "2.9"], overrides=[skip])
        run = project.run()
        assert project.run("--tflite", "2.5").status == 0
    found = {r["tflite"]: (r["outcome"], r["cause"]) for r in run.results}
    assert found == {"2.5": ("skipped", None), "2.9": ("not_run", "unreachable")}


def test_a_named_runtime_that_contradicts_the_label_is_warned_of(project):
    runtime = provide_runtime("2.7", Platform(NATIVE), print)
    python = project.folder / "python"
    python.write_text(f'#!/bin/sh\nexec {runtime.python}/bin/python -B "$@"\n')
    python.chmod(0o755)
    keys = {"runtime": str(python), "env": {"PYTHONPATH": str(runtime.packages)}}
    lay_out(project, board(**keys))
    run = project.run()
    assert run.outcomes == {"net": "passed"}
    assert "TFLite 2.7.0, not 2.9" in run.stdout


def test_an_option_that_the_delegate_does_not_know_is_its_refusal(project):
    lay_out(project, board(), delegate_options={"no-such-option": "1"})
    result = project.run().result("net")
    assert (result["cause"], result["details"]["stage"]) == ("delegate-refused", "create")
    assert "no-such-option" in result["output"]


def test_a_bundle_s_own_tflite_runs_the_models_over_adb(project, adbd):
    lay_out(project, board(adbd), tflite=["own"])
    shutil.copytree(tflite_library(), project.folder / "bundle/tflite", symlinks=True)
    run = project.run()
    assert run.outcomes == {"net": "passed"}
    assert run.result("net")["details"]["delegated_ops"] == 50


@pytest.mark.parametrize(
    ("option", "kinds"),
    [([], {"test", "model"}), (["--case", "*"], {"test"}), (["--model", "*"], {"model"})],
)
def test_selecting_one_kind_leaves_out_the_other(project, option, kinds):
    lay_out(project, board(), delegate="none", bundle={"path": str(project.bundle("scripted"))})
    assert {result["kind"] for result in project.run(*option).results} == kinds

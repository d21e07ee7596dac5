"""Models from the command line, with real runtimes and the example delegate."""

import shutil

import pytest

from farm.core.platforms import Platform
from farm.models.runtimes import provide_runtime
from tests.demo.delegates import example_delegate
from tests.lab.daemon import reserved_port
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


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    """With one workdir, so that its runtime is deployed once."""
    return board(workdir=str(tmp_path_factory.mktemp("work")))


def test_a_bare_model_runs_and_a_truncated_one_is_refused_by_name(project, desktop):
    lay_out(project, desktop)
    (project.folder / "models/cut.tflite").write_bytes(chain(5)[:300])
    run = project.run()
    assert (run.status, run.outcomes) == (3, {"cut": "not_run", "net": "passed"})
    assert "cut.tflite" in run.report["problems"][0]["message"]
    result = run.result("net")
    assert (result["kind"], result["backend"]) == ("model", "CpuRef")
    assert result["details"]["delegated_ops"] == result["details"]["total_ops"] == 50
    assert run.report["cells"][0]["observed"] == {"tflite": "2.9.1"}
    assert "50/50 ops" in run.stdout


def test_a_wrong_kernel_is_located_and_its_reproducer_fails_on_its_own(project, desktop):
    lay_out(project, desktop, fault="wrong-tanh")
    assert project.farm("repro", "net", "-o", "models/small").status == 0
    run = project.run()
    net, small = run.result("net"), run.result("small")
    assert (net["cause"], net["blame"]) == ("wrong-output", "delegate")
    assert net["details"]["first_bad_op"] == {"index": 25, "name": "TANH"}
    assert (small["cause"], small["details"]["total_ops"]) == ("wrong-output", 1)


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


def test_only_its_own_variant_gets_an_option(project, desktop):
    odd = {"when": {"options": "odd"}, "delegate_options": {"no-such-option": "1"}}
    lay_out(project, desktop, axes={"options": ["odd", "usual"]}, overrides=[odd], timing=0)
    outcomes = {each["variant"]["options"]: each["outcome"] for each in project.run().results}
    assert outcomes == {"odd": "failed", "usual": "passed"}


def test_an_option_that_the_delegate_does_not_know_is_its_refusal(project, desktop):
    lay_out(project, desktop, delegate_options={"no-such-option": "1"})
    result = project.run().result("net")
    assert (result["cause"], result["details"]["stage"]) == ("delegate-refused", "create")
    assert "no-such-option" in result["output"]


@pytest.mark.parametrize(
    ("option", "kinds"),
    [([], {"test", "model"}), (["--case", "*"], {"test"}), (["--model", "*"], {"model"})],
)
def test_selecting_one_kind_leaves_out_the_other(project, desktop, option, kinds):
    lay_out(project, desktop, delegate="none", bundle={"path": str(project.bundle("scripted"))})
    results = project.run(*option).results
    assert {result["kind"] for result in results} == kinds
    assert all(result["backend"] == "common" for result in results if result["kind"] == "model")


def test_a_version_with_no_wheel_for_the_board_shows_the_override_to_write(project, sshd):
    platform = "linux-aarch64"
    lay_out(project, board(sshd, platform), platform=platform, tflite=["2.5"])
    run = project.run()
    assert ([r["outcome"] for r in run.results], run.causes) == (["not_run"], ["no-runtime"])
    assert "when: {target: board, tflite: 2.5, kind: model}" in run.report["problems"][0]["message"]

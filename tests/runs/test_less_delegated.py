"""A delegate that leaves more of a model to TFLite than it did, with real TFLite."""

import json
import shutil

import pytest

from tests.demo.delegates import example_delegate
from tests.models.networks import network
from tests.project import target

STORY = "delegated 19 of 19 operators in {}, now 1. Fell back: TANH (18)"


def build(project, fault=None):
    shutil.copy(example_delegate(fault=fault), project.folder / "bundle")


@pytest.fixture
def first(project):
    """The id of a run in which all was delegated. The next build leaves TANH to TFLite."""
    (project.folder / "bundle").mkdir()
    (project.folder / "net.tflite").write_bytes(network("ADD", *["TANH"] * 18))
    project.configure(
        {"desk": target(backends=["CpuRef"])},
        tflite=["2.9"],
        bundle={"path": "bundle", "tests": []},
        models=["net.tflite"],
        delegate="libexample.so",
        timing=0,
    )
    build(project)
    assert project.run("--fail-on", "less_delegated").status == 0
    build(project, "leaves-tanh")
    return json.loads(project.farm("diff", "--format", "json").stdout)["run"]


def words(text):
    return " ".join(text.replace("\\", "").split())


def test_falling_from_19_operators_to_1_is_in_every_report_and_diff(project, first):
    run = project.run()

    assert (run.status, run.result("net")["flags"]) == (0, ["fallback", "less_delegated"])
    story = STORY.format(first)
    assert story in words(run.stdout)
    for format in ("terminal", "markdown", "html", "junit", "json"):
        assert story in words(project.farm("report", "--format", format).stdout), format
    for against in ((), (first,)):
        diff = project.farm("diff", *against)
        assert diff.status == 0 and story in words(diff.stdout)
        assert project.farm("diff", *against, "--fail-on", "less-delegated").status == 1
    [change] = json.loads(project.farm("diff", "--format", "json").stdout)["less_delegated"]
    fell_back = change["less_delegated"]["fell_back"]
    assert fell_back == [{"operator": "TANH", "count": 18, "reason": None}]


def test_fail_on_fails_the_run_for_good_and_raises_the_alert(project, first):
    run = project.run("--fail-on", "less_delegated", "--on-regression", "cat > alert.md")

    assert (run.status, project.stored().report["exit_code"]) == (1, 1)
    assert "FAILED" in project.farm("runs").stdout
    assert STORY.format(first) in words((project.folder / "alert.md").read_text())


def test_another_model_of_the_same_name_and_size_is_no_alarm(project, first):
    (project.folder / "net.tflite").write_bytes(network("SUB", *["TANH"] * 18))

    run = project.run("--fail-on", "less_delegated", "--html", "report.html")

    assert (run.status, run.result("net")["flags"]) == (0, ["fallback"])
    assert "a changed model" in (project.folder / "report.html").read_text()
    assert project.farm("diff", first).status == 0

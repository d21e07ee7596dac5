"""Series and revisions, through the real command."""

import json
import shutil

import pytest

import farm
from farm.config import default_name
from tests.project import target

BROKEN = {"desk": target(env={"FAIL_AT": "two"})}


def listed(project, *arguments):
    return json.loads(project.farm("runs", "--format", "json", *arguments).stdout)["runs"]


def test_a_pull_request_does_not_silence_the_next_night(project):
    project.bundle("scripted")
    night = ("--label", "nightly", "--on-regression", "cat >mail")
    project.configure({"desk": target()})
    good = project.run(*night, "--revision", "def456").report
    project.configure(BROKEN)
    project.run("--label", "pr-7", "--revision", "777777")
    project.run(*night, "--revision", "abc123")

    story = "first bad at abc123, last good at def456"
    assert story in (project.folder / "mail").read_text()
    diff = project.farm("diff")
    assert diff.status == 1 and story in diff.stdout
    diff = project.farm("diff", "nightly~1", "nightly")
    assert diff.status == 1 and f"{good['run']} at def456" in diff.stdout
    history = project.farm("history", "two", "--label", "nightly").stdout
    assert story in history and good["run"] in history and history.count("first bad") == 1
    assert "first bad at 777777, last good at def456" in project.farm("history", "two").stdout
    assert "No run has the label" in project.farm("history", "two", "--label", "night").stderr

    assert good["revision"] == "def456"
    assert [run["revision"] for run in listed(project)] == ["abc123", "777777", "def456"]
    assert "777777" in project.farm("runs").stdout
    for format in ("terminal", "markdown", "html", "junit", "json"):
        assert "def456" in project.farm("report", "nightly~1", "--format", format).stdout
    assert farm.load_run("nightly~1", state=project.folder / ".farm").revision == "def456"


def test_a_resumed_run_keeps_the_revision_of_its_build(project):
    bundle = project.bundle("scripted")
    (bundle / "farm-build.json").write_text('{"source": "abc123"}')
    project.configure({"desk": target()})
    assert project.run().report["revision"] == "abc123"
    run = project.run("--revision", "v1").report["run"]
    assert project.run("--resume", run).report["revision"] == "v1"
    assert project.farm("run", "--resume", run, "--revision", "v2").status == 2


def test_two_configs_in_one_folder_have_a_history_each(project):
    project.bundle("scripted")
    project.configure(BROKEN)
    (project.folder / "farm.yaml").rename(project.folder / "other.yaml")
    project.configure({"desk": target()})
    own = project.run("--label", "nightly").report["run"]
    other = project.run("--label", "nightly", "--config", "other.yaml")
    assert "name: ../farm.yaml" in " ".join(other.stderr.split())
    assert project.farm("diff", "--config", "other.yaml").status == 0
    assert project.stored().report["run"] == own
    assert "Nothing failed" in project.farm("run", "--failed", "nightly").stderr

    project.configure(BROKEN, name="../farm.yaml")
    (project.folder / "farm.yaml").rename(project.folder / "moved.yaml")
    moved = farm.run(farm.load_config(project.folder / "moved.yaml"), label="nightly")
    diff = json.loads(project.farm("diff", "--config", "moved.yaml", "--format", "json").stdout)
    assert (diff["run"], diff["regressed"], list(diff["sources"])) == (moved.id, True, [own])
    configs = [run["config"] for run in listed(project, "--state", ".farm")]
    assert configs == ["../farm.yaml", "../other.yaml", "../farm.yaml"]


def test_runs_are_read_from_a_copied_store_and_beside_a_broken_config(project):
    project.configure({"desk": target()})
    run = project.run().report["run"]
    shutil.copytree(project.folder / ".farm", project.folder / "job/state")
    assert run in project.farm("report", "--state", "job/state").stdout
    (project.folder / "farm.yaml").write_text("targets: [")
    assert project.stored().report["run"] == run


@pytest.mark.parametrize(
    ("config", "state", "name"),
    [
        ("lab/farm.yaml", "lab/.farm", "../farm.yaml"),
        ("linked/farm.yaml", "lab/.farm", "../farm.yaml"),
        ("lab/farm.yaml", "linked/.farm", "../farm.yaml"),
        ("lab/alias.yaml", "lab/.farm", "../farm.yaml"),
        ("lab/farm.yaml", "state", "../lab/farm.yaml"),
        ("borrowed.yaml", "state", "../borrowed.yaml"),
    ],
)
def test_the_default_name_does_not_depend_on_the_way_to_the_file(tmp_path, config, state, name):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/farm.yaml").touch()
    (tmp_path / "lab/alias.yaml").symlink_to("farm.yaml")
    (tmp_path / "linked").symlink_to("lab")
    (tmp_path / "borrowed.yaml").symlink_to("lab/farm.yaml")
    assert default_name(tmp_path / config, tmp_path / state) == name

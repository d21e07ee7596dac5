"""Paths as people type them, and streams that stop taking output."""

import json
import os
import subprocess
import sys

import pytest

from tests.project import target


@pytest.fixture
def lab(project):
    project.bundle("scripted")
    project.configure({"pc": target()})
    return project


def farm(lab, *arguments, **streams):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **streams}
    command = [sys.executable, "-m", "farm", *arguments]
    return subprocess.run(command, cwd=lab.folder, text=True, **streams)


def test_a_stream_that_is_closed_or_full_loses_no_result(lab):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:  # noqa: PTH123
        assert farm(lab, "run", stderr=full, stdout=closed).returncode == 0
        assert farm(lab, "report", "--format", "json", stdout=closed).returncode == 0
        for arguments in (["run", "--json", "r.json"], ["report", "--format", "json"]):
            refused = farm(lab, *arguments, stdout=full)
            assert refused.returncode == 2
            assert "standard output: No space left" in refused.stderr
    assert json.loads((lab.folder / "r.json").read_text())["exit_code"] == 0


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_stream_that_was_never_open_loses_no_result(lab, closing):
    lab.configure({"pc": target(env={"FAIL_AT": "one"})})
    script = f"{sys.executable} -m farm run --json r.json {closing}"
    assert subprocess.run(["sh", "-c", script], cwd=lab.folder).returncode == 1
    assert json.loads((lab.folder / "r.json").read_text())["exit_code"] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["--json", ""],
        ["--json", "-"],
        ["--json", "x" * 300],
        ["--json", "x", "--junit", "./x"],
        ["--config", ""],
        ["--state", "~no-such-user/x"],
    ],
    ids=lambda arguments: " ".join(arguments)[:30],
)
def test_a_path_that_cannot_work_is_refused_before_the_run(lab, arguments):
    assert lab.farm("run", *arguments).status == 2
    assert not (lab.folder / ".farm").exists()


def test_a_tilde_that_the_shell_left_is_expanded(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder / "home"))
    assert lab.farm("run", "--json=~/r.json").status == 0
    assert (lab.folder / "home/r.json").exists()

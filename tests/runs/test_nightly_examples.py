"""The commands in configs/nightly, run with stand-ins for the programs that send the news."""

import configparser
import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.project import target

EXAMPLES = Path(__file__).parents[2] / "configs/nightly"


def test_the_timer_s_and_the_workflow_s_commands_send_a_regression(project):
    unit = configparser.RawConfigParser()
    unit.read(EXAMPLES / "farm-nightly.service")
    timer = unit["Service"]["ExecStart"].removeprefix("%h/.local/bin/")
    steps = yaml.safe_load((EXAMPLES / "github-workflow.yml").read_text())["jobs"]["farm"]["steps"]
    workflow = "\n".join(step["run"] for step in steps if "run" in step)

    for name in ("mail", "gh"):
        (project.folder / name).write_text(f"#!/bin/sh\ncat >{name}.md\n")
        (project.folder / name).chmod(0o755)
    path = f"{project.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    project.bundle("scripted")
    for command, failing in ((timer, ""), (timer, "one"), (workflow, "two")):
        project.configure({"desk": target(env={"FAIL_AT": failing})})
        subprocess.run(["sh", "-c", command], cwd=project.folder, env=env, capture_output=True)

    assert "/ one on desk" in (project.folder / "mail.md").read_text()
    assert "/ two on desk" in (project.folder / "gh.md").read_text()
    assert "1 failed" in (project.folder / "summary.md").read_text()
    assert {file.suffix for file in (project.folder / "reports").iterdir()} == {".html", ".xml"}

"""`farm run --baseline` and `farm diff --strict`, with a real binary."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.project import target

WORKFLOW = Path(__file__).parents[2] / "configs/pull-request/github-workflow.yml"
GATE = ("--baseline", "nightly")


@pytest.fixture
def run(project):
    """Runs the scripted binary. Keys in capitals are its environment."""
    project.bundle("scripted")

    def call(*arguments, retries=0, **env):
        project.configure({"desk": target(env=env)}, retries=retries)
        return project.run(*arguments)

    return call


def named(finished, topic):
    return [each["name"] for each in finished.report["gate"][topic]]


def change_store(project, statement, *values):
    with closing(sqlite3.connect(project.folder / ".farm/runs.sqlite")) as store, store:
        store.execute(statement, values)


def test_only_what_has_broken_since_the_baseline_blocks(project, run):
    nightly = run("--label", "nightly", FAIL_AT="two")
    assert (nightly.status, nightly.report["gate"]) == (1, None)

    same = run(*GATE, FAIL_AT="two")
    assert (same.status, same.report["gate"]["old_failures"]) == (0, 1)
    assert same.stdout.splitlines()[-1].startswith("GATE PASSED: no regressions against nightly")
    assert "\nNO NEW FAILURES: " in same.stdout

    # Its own label means the run before it.
    broken = run(*GATE, "--label", "nightly", FAIL_AT="two", CRASH_AT="three")
    assert (broken.status, named(broken, "regressions")) == (1, ["three"])
    assert broken.report["gate"]["baseline"]["run"] == nightly.report["run"]
    strict = project.farm("diff", "--strict", nightly.report["run"], "--format", "json")
    assert (strict.status, json.loads(strict.stdout)["gate"]) == (1, broken.report["gate"])
    listed = json.loads(project.farm("runs", "--format", "json").stdout)["runs"]
    assert [each["exit_code"] for each in listed] == [1, 0, 1]
    assert "Gate failed" in project.farm("report", "--format", "html").stdout


def test_a_strict_diff_of_a_gate_goes_by_its_baseline(project, run):
    run("--label", "nightly")
    for _ in range(2):
        gate = run(*GATE, "--label", "pr", FAIL_AT="two")
    strict = project.farm("diff", "--strict", "--format", "json")
    assert (strict.status, json.loads(strict.stdout)["gate"]) == (1, gate.report["gate"])
    assert project.farm("diff").status == 0


def test_a_strict_diff_doubts_a_failure_by_chance_in_the_baseline(project, run):
    run("--label", "nightly", retries=1, FAIL_ONCE_AT="two")
    run("--label", "nightly", FAIL_AT="two")
    run("--label", "pr", FAIL_AT="two")
    assert project.farm("diff", "--strict", "nightly", "pr").status == 3


def test_a_baseline_that_does_not_exist_is_refused_before_any_build(project):
    build = {"command": "touch built", "source": "."}
    project.configure({"desk": target()}, build=build)
    refused = project.farm("run", *GATE, "--build", "--no-docker")
    assert refused.status == 2 and "no baseline 'nightly'" in refused.stderr
    assert not (project.folder / ".farm").exists()


def test_the_answer_stands_until_the_gate_itself_is_resumed(project, run):
    builds = project.folder / "builds"
    builds.rename(project.folder / "away")
    assert run("--label", "nightly").status == 3
    assert project.farm("diff", "--strict").status == 3
    plain = project.farm("diff")
    assert plain.status == 0 and plain.stdout.splitlines()[-1].startswith("NOTHING RAN")
    (project.folder / "away").rename(builds)

    first = run(*GATE, "--label", "pr", FAIL_AT="two")
    assert (first.status, named(first, "uncompared")) == (3, ["two"])
    assert "lacks results" in first.stderr
    assert run("--resume", "nightly", FAIL_AT="two").status == 1
    assert project.stored().report == first.report
    assert project.farm("run", "--resume", "pr", *GATE).status == 2
    assert run("--resume", "pr").status == 0


def test_a_gate_that_runs_nothing_does_not_pass(project, run):
    run("--label", "nightly")
    empty = run(*GATE, "--case", "nothing")
    assert (empty.status, empty.report["gate"]["doubts"]) == (2, ["nothing_ran"])
    assert project.farm("run", *GATE, "--failed", "nightly").status == 2
    late = run(*GATE, "--deadline", "0.5s", HANG_AT="one")
    assert (late.status, late.report["gate"]["answer"]) == (3, "undecided")
    resumed = run("--resume", late.report["run"], FAIL_AT="one")
    assert (resumed.status, named(resumed, "regressions")) == (1, ["one"])


def test_a_flaky_case_runs_again_and_blocks_if_it_is_broken_for_good(run):
    assert run("--label", "nightly", retries=1, FAIL_ONCE_AT="two").result("two")["flags"]
    run("--label", "nightly")
    by_chance = run(*GATE, FAIL_ONCE_AT="two")
    assert (by_chance.status, named(by_chance, "flaky")) == (0, ["two"])

    broken = run(*GATE, FAIL_AT="two", CRASH_AT="three")
    assert (broken.status, named(broken, "regressions")) == (1, ["two", "three"])
    assert [len(broken.result(name)["attempts"]) for name in ("two", "three")] == [4, 1]


def test_an_old_crash_does_not_hide_the_exit_of_the_cases_before_it(project, run):
    log = project.folder / "log"
    script = {"CRASH_AT": "five", "RUN_AT": "four", "RUN": f"echo ran >>{log}"}
    run("--label", "nightly", **script)
    log.unlink()
    assert run(*GATE, **script).status == 0
    assert log.read_text().split() == ["ran", "ran"]


def test_damage_to_either_run_leaves_the_gate_undecided(project, run):
    nightly = run("--label", "nightly").report["run"]
    passed = run(*GATE).report["run"]
    damage = """UPDATE results SET flags = '{' WHERE position = (
        SELECT min(position) FROM results JOIN runs USING (run_key) WHERE id = ?)"""
    change_store(project, damage, passed)
    assert project.stored().report["gate"]["answer"] == "undecided"
    assert run(*GATE).status == 0

    change_store(project, damage, nightly)
    doubtful = run(*GATE)
    assert (doubtful.status, doubtful.report["gate"]["doubts"]) == (3, ["damaged"])
    assert project.farm("diff", "--strict", "nightly").status == 3


def test_the_pull_request_s_workflow_comments_with_the_answer(project):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["farm"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    commands = {step["name"]: step["run"] for step in steps if "run" in step}
    (project.folder / "gh").write_text('#!/bin/sh\ncp "$5" "$1-$2-$3.md"\n')
    (project.folder / "gh").chmod(0o755)
    path = f"{project.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "GITHUB_STEP_SUMMARY": "summary", "PULL_REQUEST": "7", "REVISION": "abc"}

    def step(name):
        command = ["sh", "-ec", commands[name].replace("--build", "--build --no-docker")]
        done = subprocess.run(command, cwd=project.folder, env=os.environ | env)
        return done.returncode

    def job():
        statuses = step("Gate"), step("Comment")
        return statuses, (project.folder / "pr-comment-7.md").read_text()

    source = project.folder / "source"
    project.bundle("scripted").rename(source)
    build = {"command": 'cp -r delegate "$FARM_OUT"', "source": "source"}
    project.configure({"desk": target()}, build=build)
    assert step("Refuse a fork") == 1
    assert job() == ((2, 0), "# Gate undecided: see the job's log\n")

    assert project.run("--build", "--no-docker", "--label", "nightly").status == 0
    project.configure({"desk": target(env={"FAIL_AT": "two"})}, build=build)
    statuses, comment = job()
    assert statuses == (1, 0) and comment.startswith("# Gate failed: 1 regression against nightly")
    assert "/ two on desk" in comment.partition("<details>")[0]

"""What is no case's fault is never put down to one, and never reads as a pass."""

import signal

import pytest

from tests.lab import Sshd
from tests.lab.daemon import reserved_port
from tests.project import eventually, target
from tests.runs.hanging import is_gone, start_hanging, statuses


def test_a_binary_that_cannot_start_is_one_problem(project):
    project.bundle("scripted")
    project.configure({"bad": target(env={"CRASH_AT": "start"}, slots=2), "good": target()})
    run = project.run()
    assert (run.status, run.causes) == (3, ["cannot-start"])
    message = run.report["problems"][0]["message"]
    assert "died of SIGABRT" in message and "giving up at start" in message
    assert statuses(run) == {("bad", "not_run"), ("good", "complete")}
    assert {result["target"] for result in run.results} == {"good"}


@pytest.mark.parametrize(
    ("content", "cause"), [("#!/bin/sh\nexit 0\n", "cannot-start"), ("\x7fELF", "bundle-invalid")]
)
def test_what_is_no_test_binary_is_one_problem(project, content, cause):
    (project.bundle("scripted") / "delegate/DelegateUnitTests").write_text(content)
    project.configure({"desk": target()})
    run = project.run()
    assert (run.status, run.causes, run.results) == (3, [cause], [])


@pytest.mark.parametrize(("variable", "outcome"), [("CRASH_AT", "crashed"), ("HANG_AT", "timeout")])
def test_a_failure_after_the_last_case_is_the_process_s(project, variable, outcome):
    project.bundle("scripted")
    project.configure({"desk": target(env={variable: "exit"}, slots=2)}, timeout="1s")
    run = project.run("--backend", "CpuRef")
    found = sorted((result["kind"], result["outcome"]) for result in run.results)
    assert found == [("process", outcome)] + [("test", "passed")] * 4
    assert run.status == 1


def test_a_dead_host_and_a_missing_bundle_stop_nothing_else(project, sshd):
    project.bundle("scripted")
    with reserved_port() as port:
        targets = {"dead": target(sshd, port=port), "desk": target(tflite=["2.7", "2.9"])}
        project.configure(targets, tflite=["2.7", "2.9"])
        run = project.run("--backend", "CpuRef")
    problems = {(p["target"], p["cause"]) for p in run.report["problems"]}
    assert problems == {("dead", "unreachable"), ("desk", "bundle-missing")}
    assert (run.status, list(run.outcomes.values())) == (3, ["passed"] * 4)


def test_a_skipped_version_needs_no_bundle(project):
    project.bundle("scripted")
    skip = {"when": {"tflite": "2.5"}, "skip": "never built"}
    project.configure({"desk": target()}, tflite=["2.5", "2.7"], overrides=[skip])
    run = project.run("--backend", "CpuAcc")
    assert (run.status, run.causes) == (0, [])
    assert {r["tflite"]: r["outcome"] for r in run.results} == {"2.7": "passed"}
    assert statuses(run, "tflite") == {("2.5", "empty"), ("2.7", "complete")}
    assert project.run("--case", "typo").status == 2
    assert project.run("--tflite", "2.5").status == 0


def test_a_dead_device_s_share_goes_to_its_sibling(project, sshd):
    project.bundle("scripted")
    with reserved_port() as port:
        devices = [{"name": "dead", "port": port}, {"name": "alive"}]
        project.configure({"boards": target(sshd, devices=devices)})
        run = project.run()
    assert (run.status, run.causes, len(run.results)) == (0, ["unreachable"], 6)


def test_a_device_lost_in_a_case_does_not_blame_it(project):
    with Sshd() as server:
        process, _ = start_hanging(project, server, reconnect="1s")
        server.kill()
        process.communicate()
    run = project.stored()
    assert (process.returncode, run.causes) == (3, ["device-lost"])
    assert run.outcomes == {"one": "passed", "two": "passed", "four": "not_run", "five": "not_run"}


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_keeps_what_finished_and_leaves_no_process(project, machine, number, status):
    process, test = start_hanging(project, machine)
    process.send_signal(number)
    process.communicate()
    assert process.returncode == status
    run = project.stored()
    assert run.outcomes == {"one": "passed", "two": "passed", "four": "not_run", "five": "not_run"}
    assert statuses(run) == {("board", "incomplete")}
    eventually(lambda: is_gone(test))

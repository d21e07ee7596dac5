"""Two devices of one target, of which one fails what the other passes."""

import json
import shutil

import pytest

from tests.demo.delegates import example_delegate
from tests.lab.compilers import compile_cxx
from tests.models.networks import chain
from tests.project import FIXTURES, NATIVE, target


def two_devices(sshd, on_b):
    """A target's keys. On the device `b`, this script runs before each program."""
    devices = [{"name": name, "workdir": sshd.new_workdir()} for name in "ab"]
    script = f'case "$0" in {devices[1]["workdir"]}/*) {on_b};; esac; exec "$@"'
    return {"devices": devices, "launcher": ["sh", "-c", script, "{bundle}"]}


def configure(project, sshd, b_fails_if, on_b=":", **env):
    """`a` holds its first case until `b` has begun one, so that both get work."""
    project.bundle("scripted")
    first = project.folder / "first"
    in_case = f"[ -e {first} ] || echo $CASE >{first}; {b_fails_if}"
    env["FAIL_IF"] = f"until [ -e {first} ]; do sleep 0.02; done; false"
    keys = two_devices(sshd, f"export FAIL_IF='{in_case}'; {on_b}")
    project.configure({"boards": target(sshd, env=env, **keys)})


@pytest.fixture
def sick_lab(project, sshd):
    configure(project, sshd, "true", FAIL_AT="two")


def test_a_device_that_fails_everything_is_named_and_costs_no_verdict(project, sick_lab):
    run = project.run()
    failed = [name for name, outcome in run.outcomes.items() if outcome != "passed"]
    assert (run.status, failed, len(run.results)) == (1, ["two"], 6)
    [problem] = run.report["problems"]
    assert (problem["cause"], problem["device"]) == ("device-sick", "b")
    assert problem["message"].count("(passed on a)") == 3
    for result in run.results:
        assert (result["flags"], [each["device"] for each in result["attempts"]]) == ([], ["a"])
    assert "lost b as device-sick" in run.stdout.splitlines()[-1]
    devices = json.loads(project.farm("devices", "--format", "json").stdout)["devices"]
    assert [[loss["cause"] for loss in each["losses"]] for each in devices] == [[], ["device-sick"]]


def test_a_device_on_which_nothing_starts_is_lost_and_gets_the_blame(project, sshd):
    project.bundle("scripted")
    # `a` waits, so that the run does not end before `b` has been tried.
    told = project.folder / "told"
    env = {"FAIL_IF": f"until [ -e {told} ]; do sleep 0.02; done; false"}
    keys = two_devices(sshd, "export CRASH_AT=start")
    project.configure({"boards": target(sshd, env=env, **keys)})
    with project.start("run") as run:
        assert any("cannot-start" in line for line in run.stderr)
        told.touch()
        summary, _ = run.communicate()
    [problem] = project.stored().report["problems"]
    assert (run.returncode, problem["device"], problem["blame"]) == (0, "b", "device")
    assert "The same files ran on a, so look at b first." in summary
    assert summary.splitlines()[-1].startswith("OK: 6 passed, lost b as cannot-start")


def test_pytest_shows_only_the_real_failure(project, sick_lab):
    done = project.pytest("--farm=farm.yaml")
    assert "1 failed, 5 passed" in done.stdout and "lost b as device-sick" in done.stdout


def test_a_selection_of_three_suites_is_enough_to_tell(project, sshd):
    configure(project, sshd, "true")
    run = project.run("--suite", "*Cpu*")
    assert (run.status, run.causes) == (0, ["device-sick"])
    assert list(run.outcomes.values()) == ["passed"] * 5


def test_the_last_run_s_failures_are_not_enough_to_tell(project, sshd):
    configure(project, sshd, "true")
    sick = (project.folder / "farm.yaml").read_text()
    project.configure({"boards": target(env={"FAIL_IF": "true"})})
    assert set(project.run("--label", "red").outcomes.values()) == {"failed"}
    (project.folder / "farm.yaml").write_text(sick)
    run = project.run("--failed", "red")
    assert (run.status, run.causes) == (1, [])


def test_a_selection_of_two_suites_is_not_enough_to_tell(project, sshd):
    configure(project, sshd, "true")
    run = project.run("--backend", "CpuRef")
    assert (run.status, run.causes) == (1, [])
    failures = [each for each in run.results if each["outcome"] != "passed"]
    assert {each["details"]["only_on"] for each in failures} == {"b"}


def test_a_failure_on_one_device_alone_stands_and_names_it(project, sshd):
    configure(project, sshd, f"grep -qx $CASE {project.folder}/first")
    run = project.run()
    [failure] = [each for each in run.results if each["outcome"] != "passed"]
    assert (run.status, run.causes, failure["details"]["only_on"]) == (1, [], "b")
    tries = [(each["device"], each["outcome"]) for each in failure["details"]["sibling_tries"]]
    assert tries == [("a", "passed"), ("b", "failed"), ("a", "passed")]
    assert run.report["causes"][0]["follows"] == ["device:b"]
    assert "failed (only on b)" in run.stdout and "It follows the device b." in run.stdout


def test_a_crash_at_exit_on_one_device_alone_stands_and_names_it(project, sshd):
    configure(project, sshd, "false", on_b="export CRASH_AT=exit")
    run = project.run()
    crashes = [each for each in run.results if each["outcome"] != "passed"]
    assert (run.status, run.causes) == (1, [])
    assert {(each["kind"], each["details"].get("only_on")) for each in crashes} == {
        ("process", "b")
    }
    assert "It follows the device b" in run.stdout


def test_a_crash_at_exit_on_both_devices_names_neither(project, sshd):
    configure(project, sshd, "false", CRASH_AT="exit")
    run = project.run()
    assert run.status == 1 and not any("only_on" in each["details"] for each in run.results)


def test_models_get_their_verdicts_from_a_sibling(project, sshd):
    # `a` waits until `b` has started the delegate twice: to check it, and for a model.
    starts = project.folder / "starts"
    starts.touch()
    wait = f"until [ $(wc -l <{starts}) -gt 1 ]; do sleep 0.02; done"
    wrong = example_delegate(NATIVE, "wrong-tanh")
    keys = two_devices(sshd, f"export IN_CASE='echo >>{starts}' REAL_DELEGATE={wrong}")
    env = {"IN_CASE": wait, "REAL_DELEGATE": str(example_delegate())}
    paced = compile_cxx(
        [FIXTURES / "paced_delegate.cpp"], flags=["-shared", "-fPIC"], name="lib.so"
    )
    (project.folder / "bundle").mkdir()
    shutil.copy(paced, project.folder / "bundle")
    for name in ("first", "second", "third"):
        (project.folder / f"{name}.tflite").write_bytes(chain(1, "TANH"))
    project.configure(
        {"boards": target(sshd, backends=["CpuRef"], env=env, **keys)},
        tflite=["2.9"],
        bundle={"path": "bundle", "tests": []},
        delegate="lib.so",
        models=["*.tflite"],
    )
    run = project.run()
    assert (run.status, run.causes) == (0, ["device-sick"])
    assert [(each["outcome"], each["flags"]) for each in run.results] == [("passed", [])] * 3
    assert run.stdout.splitlines()[-1].startswith("OK: 3 passed, lost b as device-sick")

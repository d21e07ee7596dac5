"""Backends that are doctest subcases, or that go by the words of Arm NN's UnitTests."""

import json
import signal

import pytest

from tests.lab import Sshd
from tests.project import eventually, target
from tests.runs.test_losses import on_request
from tests.runs.test_preflight import armnn_with

ON_CPU_REF = {"add", "mul", "ref_only", "nested", "insists"}
ON_CPU_ACC = {"add", "mul", "nested", "named"}
SOUND = (
    {("CpuRef", name): "passed" for name in ON_CPU_REF}
    | {("CpuAcc", name): "passed" for name in ON_CPU_ACC}
    | {("common", "plain"): "passed", ("common", "gpu_only"): "skipped"}
)


@pytest.fixture
def lab(project):
    project.bundle("subcases")
    return project


def configure(project, faults="", **keys):
    env = {"FAULTS": faults, "LOG": str(project.folder / "log")}
    project.configure({"desk": target(env=env)}, **keys)


def verdicts(run):
    found = {(each["backend"], each["name"]): each["outcome"] for each in run.results}
    assert len(found) == len(run.results)
    return found


def reached(project):
    return (project.folder / "log").read_text().split()


def listed(project, *arguments):
    cases = json.loads(project.farm("list", "--format", "json", *arguments).stdout)["cases"]
    return sorted((each["backend"], each["name"]) for each in cases)


@pytest.mark.parametrize("doctest", ["2.4.8", "2.4.9", "2.5.2"])
def test_a_fault_in_one_backend_costs_the_others_nothing(project, doctest):
    project.bundle("subcases", doctest=doctest)
    configure(project, "add/CpuRef=crash mul/CpuAcc=hang float/CpuAcc=fail", timeout="2s")
    run = project.run()
    assert verdicts(run) == SOUND | {
        ("CpuRef", "add"): "crashed",
        ("CpuAcc", "mul"): "timeout",
        ("CpuAcc", "nested"): "failed",
    }
    assert run.status == 1
    assert not [place for place in reached(project) if "GpuAcc" in place]


@pytest.mark.parametrize("selection", [("--suite", "*CpuAcc*"), ("--backend", "CpuAcc")])
def test_a_selection_by_backend_reports_the_cases_that_entered_it(lab, selection):
    configure(lab, "add/CpuAcc=fail plain=fail")
    run = lab.run(*selection)
    expected = {("CpuAcc", name): "passed" for name in ON_CPU_ACC} | {("CpuAcc", "add"): "failed"}
    assert (run.status, verdicts(run)) == (1, expected)
    assert not [place for place in reached(lab) if "CpuRef" in place]


def test_other_selections(lab):
    configure(lab)
    assert set(verdicts(lab.run("--suite", "Add*/CpuAcc"))) == {
        ("CpuAcc", "add"),
        ("CpuAcc", "mul"),
    }
    assert set(verdicts(lab.run("--case", "add"))) == {("CpuRef", "add"), ("CpuAcc", "add")}
    assert lab.run("--backend", "common").outcomes == {"plain": "passed", "gpu_only": "skipped"}


def test_a_case_that_ends_before_it_enters_any_belongs_to_common(lab):
    configure(lab, "add=crash", retries=1)
    run = lab.run("--case", "add")
    assert verdicts(run) == {("common", "add"): "crashed"}
    assert len(run.result("add")["attempts"]) == 2
    narrowed = lab.run("--suite", "Add*/CpuAcc")
    [cell] = [each for each in narrowed.report["cells"] if each["backend"] == "CpuAcc"]
    assert cell["usability"] == "unproven" and "before entering any" in cell["warnings"][0]


def test_so_does_one_that_ends_early_for_one_backend_alone(lab):
    override = {"when": {"backend": "CpuAcc"}, "env": {"FAULTS": "add=crash"}}
    configure(lab, overrides=[override])
    found = verdicts(lab.run("--case", "add"))
    assert found == {("CpuRef", "add"): "passed", ("common", "add"): "crashed"}


def test_or_for_every_backend_under_their_own_settings(lab):
    configure(lab, overrides=[{"when": {"backend": "Cpu*"}, "env": {"FAULTS": "add=crash"}}])
    assert verdicts(lab.run("--case", "add")) == {("common", "add"): "crashed"}


def test_own_subcases_for_other_backends_hide_no_failure_unnoticed(project):
    project.bundle("subcases_awkward")
    configure(project, "second/CpuAcc=fail")
    run = project.run("--suite", "Awkward")
    failed = {place for place, outcome in verdicts(run).items() if outcome != "passed"}
    assert failed == {("CpuAcc", "requires")}
    [cell] = [each for each in run.report["cells"] if each["backend"] == "CpuAcc"]
    assert "namesakes" in cell["warnings"][0]


def test_a_case_whose_only_backend_is_missing_does_not_pass_in_common(project):
    armnn_with(project.bundle("subcases_awkward"), "RefWorkloadFactory")
    configure(project)
    run = project.run("--suite", "Unrefused", "--suite", "Options")
    assert verdicts(run) == {("CpuAcc", "acc_only"): "not_run", ("common", "plain"): "passed"}


def test_a_case_of_common_is_judged_under_common_s_settings(lab):
    configure(lab, overrides=[{"when": {"backend": "common"}, "env": {"FAULTS": "plain=fail"}}])
    assert verdicts(lab.run("--case", "plain")) == {("common", "plain"): "failed"}


def test_a_skipped_backend_is_not_entered(lab):
    skips = [
        {"when": {"backend": "CpuAcc"}, "skip": "slow"},
        {"when": {"name": "mul"}, "skip": "x"},
    ]
    configure(lab, overrides=skips)
    assert verdicts(lab.run("--case", "add,mul,plain")) == {
        ("CpuRef", "add"): "passed",
        ("CpuAcc", "add"): "skipped",
        ("common", "mul"): "skipped",
        ("common", "plain"): "passed",
    }
    assert not {"mul", "add/CpuAcc"}.intersection(reached(lab))


def test_a_skipped_common_gets_no_failure(lab):
    configure(lab, overrides=[{"when": {"backend": "common"}, "skip": "not ours"}])
    assert verdicts(lab.run("--case", "insists")) == {("CpuRef", "insists"): "passed"}


def test_a_crash_at_exit_is_the_backend_s_that_was_entered(lab):
    configure(lab, "add/CpuAcc=exit-crash")
    run = lab.run()
    assert verdicts(run) == SOUND | {("CpuAcc", "DelegateUnitTests"): "crashed"}


def test_a_backend_that_takes_the_device_down_costs_the_others_nothing(lab):
    request = lab.folder / "request"
    env = {"FAULTS": "add/CpuAcc=run", "RUN": f"sleep 0.3; : >{request}; exec sleep 300"}
    with Sshd() as server, on_request(request, server.restart):
        lab.configure({"board": target(server, env=env)})
        found = verdicts(lab.run())
    assert found == SOUND | {("CpuAcc", "add"): "crashed"}


def test_a_run_that_is_stopped_goes_on_with_the_backends_that_are_left(lab):
    configure(lab, "mul/CpuAcc=hang")
    (lab.folder / "log").touch()
    with lab.start("run", "--label", "night") as process:
        eventually(lambda: "mul/CpuAcc" in reached(lab))
        process.send_signal(signal.SIGTERM)
        process.communicate()
    stopped = lab.stored()
    assert "complete" not in [
        c["status"] for c in stopped.report["cells"] if c["backend"] == "CpuAcc"
    ]
    configure(lab)
    run = lab.run("--resume", "night")
    assert (run.status, verdicts(run)) == (0, SOUND)
    assert reached(lab).count("add/CpuRef") == 1


def test_known_failures_and_history_follow_a_case_out_of_common(lab):
    (lab.folder / "known.yaml").write_text("- {when: {backend: common, name: add}, reason: old}\n")
    keys = {"expectations": "known.yaml"}
    configure(lab, "add/CpuAcc=fail", backend_subcases=False, **keys)
    before = lab.run("--case", "add,mul", "--label", "before")
    assert verdicts(before) == {("common", "add"): "failed", ("common", "mul"): "passed"}

    configure(lab, "add/CpuAcc=fail mul/CpuAcc=fail", **keys)
    after = lab.run("--case", "add,mul")
    flags = {
        (each["backend"], each["name"]): each["flags"] for each in after.results if each["flags"]
    }
    assert (flags, after.report["stale"]) == ({("CpuAcc", "add"): ["expected"]}, [])
    for against in ([], ["before"]):
        diff = json.loads(lab.farm("diff", *against, "--format", "json").stdout)
        assert [(each["backend"], each["name"]) for each in diff["regressions"]] == [
            ("CpuAcc", "mul")
        ]
        assert diff["missing"] == diff["new"] == []
    history = lab.farm("history", "mul", "--backend", "CpuAcc", "--format", "json").stdout
    assert before.report["run"] in history


def test_failures_run_again_in_their_own_backend(lab):
    configure(lab, "add/CpuAcc=fail mul=crash")
    lab.run("--label", "night")
    configure(lab)
    found = verdicts(lab.run("--failed", "night"))
    assert set(found) == {("CpuAcc", "add"), ("CpuRef", "mul"), ("CpuAcc", "mul")}


def test_a_case_is_listed_once_until_its_subcases_are_known(lab):
    configure(lab, "add/CpuAcc=fail")
    assert listed(lab, "--case", "add") == [("common", "add")]
    unknown = lab.pytest("--farm", "farm.yaml", "-k", "AddTests and not only")
    assert unknown.status == 1 and "1 failed, 1 passed" in unknown.stdout
    assert "on CpuAcc: " in unknown.stdout
    lab.run()
    assert listed(lab) == sorted(SOUND)
    assert listed(lab, "--suite", "*CpuAcc*") == sorted(("CpuAcc", name) for name in ON_CPU_ACC)
    known = lab.pytest("--farm", "farm.yaml", "-k", "CpuAcc")
    assert "1 failed, 3 passed" in known.stdout


def test_a_binary_that_names_no_backend_runs_no_other_cases(project):
    project.bundle("scripted")
    marker = project.folder / "ran"
    project.configure({"desk": target(env={"RUN_AT": "seven", "RUN": f": >{marker}"})})
    assert project.run("--suite", "*CpuAcc*").outcomes == {"three": "passed"}
    assert not marker.exists()


@pytest.mark.parametrize(
    ("binary", "backends", "expected"),
    [
        ("UnitTests", ["CpuRef"], {"reference": "CpuRef", "ref": "CpuRef", "plain": "common"}),
        ("UnitTests", ["Npu"], None),
        ("MyTests", ["CpuRef"], None),
    ],
)
def test_the_words_of_unit_tests_count_only_there(project, binary, backends, expected):
    folder = project.bundle("unit_tests") / "delegate"
    (folder / "DelegateUnitTests").rename(folder / binary)
    bundle = {"path": str(folder), "tests": [binary]}
    project.configure({"desk": target(backends=backends)}, bundle=bundle)
    run = project.run()
    cells = {each["name"]: each["backend"] for each in run.results}
    if expected:
        assert cells == expected
        assert "left out of UnitTests on desk: 1 for CpuAcc, 2 for GpuAcc" in run.stdout
        assert project.run("--suite", "*CpuRef*").outcomes.keys() == {"reference", "ref"}
    else:
        cells.pop("FallbackToCpuRef", None)
        assert list(cells.values()) == ["common"] * 5 and "left out" not in run.stdout

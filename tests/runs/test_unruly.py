"""No case gets another's verdict, whatever the environment, `main` or a neighbour does."""

import shutil

import pytest

from tests.lab.compilers import build_doctest
from tests.project import FIXTURES, NATIVE, target


@pytest.fixture(autouse=True)
def bundle(project):
    folder = project.folder / f"builds/{NATIVE}/2.7"
    folder.mkdir(parents=True)
    shutil.copy(build_doctest([FIXTURES / "unruly.cpp"], flags=["-Wl,--wrap=main"]), folder)


def by_suite(run):
    return {result["suite"]: result["outcome"] for result in run.results}


def test_a_case_is_listed_under_the_env_that_it_runs_under(project):
    overrides = [
        {"when": {"backend": "CpuRef"}, "env": {"FAST": 1}},
        {"when": {"name": "slow"}, "env": {"QUICK": 1}},
    ]
    project.configure({"desk": target()}, overrides=overrides)
    assert by_suite(project.run("--suite", "Env*")) == {
        "Env_CpuRefTests": "passed",
        "Env2_CpuRefTests": "failed",
        "Env_CpuAccTests": "skipped",
    }


def test_an_env_that_stops_the_listing_costs_only_its_own_cases(project):
    broken = {"when": {"backend": "CpuRef"}, "env": {"BROKEN": 1}}
    project.configure({"desk": target()}, overrides=[broken])
    run = project.run("--suite", "Env*")
    assert (run.status, run.causes) == (3, ["cannot-start"])
    assert run.outcomes == {"Fp32": "not_run", "slow": "passed"}


def test_a_main_that_shuffles_is_overruled(project):
    project.configure({"desk": target()})
    assert by_suite(project.run("--case", "twin")) == {"TwinA": "passed", "TwinB": "failed"}


def test_a_main_that_insists_on_another_order_is_one_problem(project):
    project.configure({"desk": target(env={"REORDER": 1})})
    run = project.run("--case", "slow")
    assert (run.causes, run.outcomes) == (["cannot-start"], {"slow": "not_run"})
    assert "applyCommandLine" in run.report["problems"][0]["message"]


def test_a_case_that_mutes_the_report_keeps_its_own_verdict(project):
    project.configure({"desk": target()}, timeout="1s")
    run = project.run("--suite", "Muting")
    assert len(run.results) == 7
    assert run.outcomes == {name: name.partition(":")[0] for name in run.outcomes}


@pytest.mark.parametrize("launcher", [[], ["timeout", "100"]])
def test_a_real_hang_runs_once(project, launcher):
    starts = project.folder / "starts"
    keys = target(env={"STARTS": str(starts)}, launcher=launcher)
    project.configure({"desk": keys}, timeout="1s")
    run = project.run("--suite", "Hanging")
    assert run.outcomes == {"hangs": "timeout", "follows": "passed"}
    # This kernel is shared, so its log may have news of another test's crash.
    own_output = run.result("hangs")["output"].partition("[the device's log]")[0]
    assert (starts.read_text(), own_output) == ("x", "")

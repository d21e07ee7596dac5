"""Runs that end early, and runs that start from an earlier one."""

import signal
import subprocess
import sys

import pytest

from tests.lab.host import with_private_mounts
from tests.project import target
from tests.runs.hanging import is_gone, start_hanging

EARLY = {"one": "passed", "two": "passed", "four": "not_run", "five": "not_run"}


def test_a_killed_run_is_incomplete_and_only_its_rest_is_resumed(project, local):
    process, _ = start_hanging(project, local, "--label", "night")
    assert "still going" in project.farm("run", "--resume", "night").stderr
    process.send_signal(signal.SIGKILL)
    process.communicate()
    before = project.stored()
    assert (before.report["exit_code"], before.outcomes) == (3, EARLY)
    assert "INCOMPLETE" in project.farm("report").stdout

    library = project.folder / "builds/linux-x86_64/2.7/libnew.so"
    library.touch()
    refused = project.farm("run", "--resume", "night")
    assert refused.status == 2 and "2.7 has changed" in refused.stderr
    library.unlink()

    after = project.run("--resume", "night")
    assert (after.status, after.report["run"]) == (0, before.report["run"])
    assert set(after.outcomes.values()) == {"passed"} and len(after.results) == 4
    assert after.results[:2] == before.results[:2]
    assert project.run("--resume", "night").results == after.results
    assert not list(project.folder.glob(".farm/*.claim"))


def test_a_deadline_ends_the_run_and_says_how_to_go_on(project, local):
    process, test = start_hanging(project, local, "--deadline", "4s")
    process.communicate()
    run = project.stored()
    assert (process.returncode, run.outcomes, run.causes) == (3, EARLY, ["deadline"])
    assert run.result("five")["cause"] == "deadline" and is_gone(test)
    resumed = project.run("--resume", run.report["run"])
    assert (resumed.status, resumed.causes) == (0, [])


@pytest.mark.parametrize("text", ["25:00", "soon", "0"])
def test_a_deadline_that_is_no_time_is_refused(project, text):
    assert project.farm("run", "--deadline", text).status == 2


def test_failed_runs_only_the_failures_and_hides_nothing_from_a_diff(project):
    project.bundle("scripted")
    project.configure(
        {"bad": target(env={"FAIL_AT": "two", "CRASH_AT": "seven"}), "good": target()}
    )
    first = project.run().report["run"]
    project.configure({"bad": target(env={"FAIL_AT": "two"}), "good": target()})
    again = project.run("--failed", first)
    assert [(each["target"], each["name"], each["outcome"]) for each in again.results] == [
        ("bad", "two", "failed"),
        ("bad", "seven", "passed"),
    ]
    diff = project.farm("diff").stdout
    assert "Fixed" in diff and "Missing" not in diff
    passing = project.run("--target", "good").report["run"]
    assert "Nothing failed" in project.farm("run", "--failed", passing).stderr


def test_retries_tell_a_spoilt_process_from_a_flaky_case(project):
    project.bundle("scripted")
    project.configure({"desk": target(env={"SPOIL_AT": "two"})}, retries=1)
    run = project.run("--backend", "CpuRef")
    assert (run.status, len(run.results)) == (0, 4)
    for name in ("four", "five"):
        result = run.result(name)
        assert result["flags"] == ["order_dependent"]
        assert result["details"]["after"] == "Add_CpuRefTests / two"
        assert [each["outcome"] for each in result["attempts"]] == ["failed", "passed"]
    assert "Add_CpuRefTests / two" in run.stdout

    project.configure({"desk": target(env={"FAIL_ONCE_AT": "five"})}, retries=1)
    assert project.run("--backend", "CpuRef").result("five")["flags"] == ["flaky"]


def test_the_hook_gets_a_summary_only_on_a_regression(project):
    project.bundle("scripted")
    hook, mail = ("--on-regression", 'cat >mail; echo "$FARM_RUN" >>mail'), project.folder / "mail"
    project.configure({"desk": target()})
    project.run(*hook)
    assert not mail.exists()
    project.configure({"desk": target(env={"FAIL_AT": "two"})})
    run = project.run(*hook)
    assert "### Regressions" in mail.read_text() and "| TFLite 2.7" in mail.read_text()
    assert mail.read_text().endswith(f"{run.report['run']}\n")
    mail.unlink()
    assert project.run(*hook).status == 1 and not mail.exists()


def test_what_has_finished_survives_a_full_disk(project):
    project.bundle("scripted")
    disk = project.folder / "disk"
    disk.mkdir()
    fill = f"[ -e filled ] || cat /dev/zero >{disk}/filler; : >filled"
    env = {
        "RUN_AT": "four",
        "RUN": fill.replace("filled", f"{project.folder}/filled"),
        "NAP_MS": 400,
    }
    project.configure({"desk": target(env=env, workdir=str(project.folder / "work"))})
    farm = f"{sys.executable} -m farm --state {disk}"
    script = (
        f"{farm} run --label night --json first.json; echo $?; rm {disk}/filler\n"
        f"{farm} run --resume night; echo $?"
    )
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    done = subprocess.run(
        with_private_mounts([mount], ["sh", "-c", script]),
        cwd=project.folder,
        capture_output=True,
        text=True,
    )
    assert [line for line in done.stdout.splitlines() if line.isdigit()] == ["3", "0"]
    first = project.read("first.json")
    assert first.causes == ["store-full"]
    assert [first.outcomes[name] for name in ("one", "two", "four")] == ["passed"] * 3


def test_a_case_that_prints_a_gigabyte_costs_under_20_mb(project):
    project.bundle("scripted")
    peaks = []
    for size in ("1", "1000000000"):
        project.configure(
            {"desk": target(env={"RUN_AT": "one", "RUN": f"yes '<a line' | head -c {size}"})}
        )
        peaks.append(project.peak_megabytes("run", "--case", "one"))
    assert peaks[1] - peaks[0] < 20
    assert "bytes left out" in project.stored().result("one")["output"]


@pytest.mark.parametrize("gone", ["case", "backend", "target", "binary"])
def test_a_failure_that_cannot_run_again_is_not_taken_for_mended(project, gone):
    project.bundle("scripted")
    project.configure({"desk": target(env={"FAIL_AT": "two"})})
    project.run("--label", "night")
    hiding = ["sh", "-c", 'exec "$@" --dt-test-case-exclude=two', "sh"]
    targets = {
        "case": {"desk": target(launcher=hiding)},
        "backend": {"desk": target(backends=["CpuAcc"])},
        "target": {"other": target()},
        "binary": {"desk": target(bundle={"tests": []})},
    }
    project.configure(targets[gone])
    again = project.run("--failed", "night")
    assert (again.status, again.outcomes, again.causes) == (3, {"two": "not_run"}, ["case-gone"])


def test_a_run_that_never_listed_its_binary_is_neither_mended_nor_resumed_without_it(project):
    project.configure({"desk": target()})
    assert project.run("--label", "night").status == 3
    failed = project.farm("run", "--failed", "night")
    assert failed.status == 3 and "--resume" in failed.stderr
    project.configure({"desk": target(bundle={"tests": []})})
    resumed = project.farm("run", "--resume", "night")
    assert resumed.status == 2 and "no longer among the `tests` of desk" in resumed.stderr

"""`pytest --farm`, as a user runs it."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.lab.daemon import reserved_port
from tests.project import target
from tests.runs.test_gtest import CASES, SHORT

FARM = ("--farm", "farm.yaml")


def verdicts(project):
    """By each test's id after the file's name, the tag that JUnit gives it."""
    found = {}
    for case in ElementTree.parse(project.folder / "junit.xml").iter("testcase"):
        tags = [each for each in case if each.tag in ("failure", "error", "skipped")]
        verdict = tags[0].get("type", tags[0].tag).removeprefix("pytest.") if tags else "passed"
        found[f"{case.get('classname').removeprefix('farm.yaml.')}.{case.get('name')}"] = verdict
    return found


def test_xdist_gives_a_googletest_binary_the_verdicts_of_farm_run(project, sshd):
    log = project.folder / "processes"
    launcher = ["sh", "-c", f'echo >>{log}; exec "$@"', "sh"]
    board = target(sshd, backends=["NNAPI"], launcher=launcher)
    project.configure({"board": board}, bundle=project.gtest_bundle(), overrides=SHORT)
    direct = project.run()
    processes = len(log.read_text())
    done = project.pytest(*FARM, "-n", "2")
    stored = project.stored()
    assert done.status == 1 and stored.report["run"] != direct.report["run"]
    assert stored.report["selection"] == direct.report["selection"]
    assert [(r["id"], r["outcome"]) for r in stored.results] == [
        (r["id"], r["outcome"]) for r in direct.results
    ]
    tags = {"passed": "passed", "skipped": "skip"}
    assert verdicts(project) == {
        f"board.2.7.{r['backend']}.{r['suite']}.{r['name']}": tags.get(r["outcome"], "failure")
        for r in direct.results
    }
    assert len(direct.results) == CASES
    # One more listing, and otherwise the same batches.
    assert len(log.read_text()) == 2 * processes + 1
    assert "crashed with SIGSEGV" in done.stdout and "last words" in done.stdout


def test_selecting_by_keyword_by_id_and_by_last_failure(project):
    project.bundle("scripted")
    project.configure({"desk": target(env={"FAIL_AT": "two"})})
    assert project.pytest(*FARM, "-k", "CpuRef and Add").status == 1
    assert project.stored().outcomes == {"one": "passed", "two": "failed"}
    project.pytest(*FARM, "--lf")
    assert project.stored().outcomes == {"two": "failed"}
    assert project.pytest(*FARM, "farm.yaml::desk::2.7::CpuAcc").status == 0
    assert project.stored().outcomes == {"three": "passed"}
    assert "Missing" not in project.farm("diff").stdout


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_first_failure_stops_the_device_too(project, workers):
    project.bundle("scripted")
    project.configure({"desk": target(env={"FAIL_AT": "one", "HANG_AT": "five"})})
    done = project.pytest(*FARM, "-x", "-k", "CpuRef", "-n", workers)
    assert "1 failed" in done.stdout
    stored = project.stored()
    assert (stored.report["exit_code"], stored.outcomes["five"]) == (3, "not_run")


def test_known_failures_problems_retries_and_a_crash_at_exit(project, sshd):
    project.bundle("scripted")
    (project.folder / "known.yaml").write_text("- {when: {name: two}, reason: It is old.}")
    env = {"FAIL_AT": "two", "FAIL_ONCE_AT": "one", "CRASH_AT": "exit"}
    with reserved_port() as port:
        targets = {"desk": target(env=env, backends=["CpuRef"]), "dead": target(sshd, port=port)}
        project.configure(targets, expectations="known.yaml", retries=1)
        done = project.pytest(*FARM, "-k", "Add or (dead and CpuRef)")
    assert verdicts(project) == {
        "desk.2.7.CpuRef.Add_CpuRefTests.one": "passed",
        "desk.2.7.CpuRef.Add_CpuRefTests.two": "xfail",
        "desk.2.7.CpuRef.process.DelegateUnitTests": "failure",
        "dead.2.7.CpuRef.listing": "error",
    }
    assert done.status == 1 and "unreachable: Cannot reach" in done.stdout


@pytest.mark.parametrize("place", [".ci/farm.yaml", "../farm.yaml", "farm.yaml"])
def test_a_config_where_pytest_does_not_search(project, place):
    bundle = {"path": str(project.bundle("scripted"))}
    project.configure({"desk": target(), "gone": target(bundle={"path": "no"})}, bundle=bundle)
    config = project.folder / "farm.yaml"
    project.folder /= "root"
    for folder in (".ci", "tests"):
        (project.folder / folder).mkdir(parents=True)
    (project.folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests\n")
    config.rename(project.folder / place)
    done = project.pytest(f"--farm={place}", "-k", "seven", "--setup-plan")
    assert f" {place}::desk::2.7::common::Options::seven" in done.stdout
    assert done.status == 0 and "(run " not in done.stdout
    assert "gone" in done.stdout.partition("= farm =")[2]


OWN_TESTS = """
import pytest

def test_it(farm_device, tmp_path):
    (tmp_path / "in").write_bytes(bytes(range(256)))
    assert farm_device.pull(farm_device.push(tmp_path / "in")) == bytes(range(256))
    done = farm_device.run(["DelegateUnitTests", "-tc=one"], env={"NOTE": "it's $HOME"})
    assert done.returncode == 0 and "NOTE=it's $HOME" in done.output
    assert farm_device.run("mkdir only-me && sleep 0.2 && rmdir only-me").returncode == 0
    with pytest.raises(TimeoutError):
        farm_device.run("sleep 100", timeout=0.1)
"""


def test_a_user_s_test_gets_a_device_for_each_cell(project, adbd):
    project.bundle("scripted")
    project.configure({"phone": target(adbd)})
    (project.folder / "test_own.py").write_text(OWN_TESTS)
    done = project.pytest(*FARM, "-n", "2")
    assert done.status == 0, done.stdout
    own = {name for name in verdicts(project) if name.startswith("test_own")}
    assert own == {f"test_own.test_it[phone-2.7-{each}]" for each in ("CpuRef", "CpuAcc")}
    assert len(verdicts(project)) == 8
    assert "1 skipped" in project.pytest().stdout


def test_a_mistake_in_the_config_is_a_usage_error(project):
    (project.folder / "farm.yaml").write_text("tflite: 2.7\ntarget: {}\n")
    done = project.pytest(*FARM)
    assert done.status == 4 and "farm.yaml:2" in done.stderr


def test_without_its_option_the_plugin_loads_nothing():
    code = "import pytest, sys; before = set(sys.modules); import farm.plugin; "
    code += "print(*sorted(set(sys.modules) - before))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "farm farm.plugin\n"

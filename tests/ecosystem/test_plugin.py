"""`pytest --farm`, as a user runs it."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome, Result
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection
from farm.plugin.answers import ItemAnswer, unshown
from farm.plugin.naming import Naming
from farm.plugin.selecting import could_hold, truth_in_unlisted
from farm.runs.survey import Survey
from tests.lab.daemon import reserved_port
from tests.project import target
from tests.runs.test_gtest import CASES, SHORT

FARM = ("--farm", "farm.yaml")
CELL = Cell("desk", "2.7", "CpuRef")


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
    # One more listing, which takes two starts, and otherwise the same batches.
    assert len(log.read_text()) == 2 * processes + 2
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
        done = project.pytest(*FARM, "-k", "Add and CpuRef")
    assert verdicts(project) == {
        "desk.2.7.CpuRef.Add_CpuRefTests.one": "passed",
        "desk.2.7.CpuRef.Add_CpuRefTests.two": "xfail",
        "desk.2.7.CpuRef.process.DelegateUnitTests": "failure",
        "dead.2.7.CpuRef.listing": "error",
    }
    assert done.status == 1 and "unreachable: Cannot reach" in done.stdout


def test_every_case_has_an_id_of_its_own():
    expected = [
        ("", "a", "a"),
        ("", "a", "a #4"),
        ("", "a", "a #3"),
        ("", "a #2", "a #2"),
        ("S", "x", "S::x"),
        ("", "S", "S #2"),
        ("", "S:::x", "S::x #2"),
        ("T:", "y", "T:::y"),
        ("T", ":y", "T:::y #2"),
        ("", "b\n[1]", r"b\n[1]"),
        ("", r"b\n[1]", r"b\n[1] #2"),
        ("", "listing", "listing"),
        ("process", "Tests", "process::Tests"),
    ]
    cases = [Case.named(Kind.TEST, n, suite=s, repeat=i) for i, (s, n, _) in enumerate(expected)]
    naming = Naming(Survey({CELL: cases}, [CELL]))
    naming.add([(CELL, Case.named(Kind.PROCESS, "Tests"))])
    assert ["::".join(names[3:]) for names in naming.names.values()] == [
        *(name for _, _, name in expected),
        *("listing #2", "process::Tests #2"),
    ]


def test_which_keywords_could_match_a_cell_that_is_not_listed():
    def truth_of(word):
        return truth_in_unlisted(word, ["dead", "2.7", "CpuRef"], ["up", "dead", "CpuAcc"])

    for expression in ("Add", "not Add", "Add and not Mul", "up or Add", "not up", "not list"):
        assert could_hold(expression, truth_of), expression
    for expression in ("up", "up and Add", "not dead", "cpuacc", "Add and not Add"):
        assert not could_hold(expression, truth_of), expression


@pytest.mark.parametrize("outcome", [Outcome.CRASHED, Outcome.NOT_RUN])
def test_a_verdict_that_is_taken_back_is_shown_once(outcome):
    case = Case.named(Kind.TEST, "a")
    final = Result(CELL, case, outcome)
    run = Run("id", None, None, Selection(), [CellRecord(CELL, True, [final])], [])
    assert unshown(run, [ItemAnswer([Result(CELL, case, Outcome.PASSED)])]) == [final]
    assert unshown(run, [ItemAnswer([final])]) == []


def test_a_target_that_is_down_fails_whatever_could_have_selected_it(project):
    bundle = project.bundle("scripted")
    (project.folder / "link").symlink_to(bundle)
    env, keys = {"FAIL_AT": "two"}, {"backends": ["CpuRef"]}
    other = target(bundle={"path": "link"}, env=env, **keys)
    project.configure({"up": target(env=env, **keys), "dead": other})
    assert "2 failed" in project.pytest(*FARM, "-k", "two").stdout
    (project.folder / "link").unlink()
    project.configure({"up": target(**keys), "dead": other})
    assert project.pytest(*FARM, "--lf").status == 1
    assert verdicts(project) == {
        "up.2.7.CpuRef.Add_CpuRefTests.two": "passed",
        "dead.2.7.CpuRef.listing": "error",
    }
    assert project.pytest(*FARM, "-k", "Add").status == 1
    assert project.stored().report["exit_code"] == 3
    assert project.pytest(*FARM, "-k", "up and Add").status == 0


def test_selecting_a_backend_before_the_subcases_are_known(project):
    project.bundle("subcases")
    project.configure({"desk": target(env={"FAULTS": "add/CpuAcc=fail"})})
    for selection in (["-k", "CpuAcc", "-n2"], ["farm.yaml::desk::2.7::CpuAcc"]):
        assert project.pytest(*FARM, *selection).status == 1
        found = verdicts(project)
        assert [name for name in found if found[name] not in ("passed", "skip")] == [
            "desk.2.7.CpuAcc.AddTests.add"
        ]
        assert found["desk.2.7.CpuAcc.Options.plain"] == "skip"
    done = project.pytest(*FARM, "-k", "not CpuAcc")
    assert done.status == 0 and "8 items / 1 deselected / 7 selected" in done.stdout
    assert {each["backend"] for each in project.stored().results} == {"common", "CpuRef"}
    done = project.pytest(*FARM, "farm.yaml::desk::2.7::common::AddTests::add")
    assert "1 failed in" in done.stdout and "on CpuAcc: " in done.stdout


SWAP = """
import os

def pytest_collection_modifyitems():
    os.replace("next", "link")
"""


def test_cases_that_appear_and_vanish_after_the_listing(project):
    (project.folder / "link").symlink_to(project.bundle("scripted"))
    (project.folder / "next").symlink_to(project.bundle("subcases", tflite="2.8"))
    (project.folder / "conftest.py").write_text(SWAP)
    project.configure({"desk": target(env={"FAULTS": "plain=fail"})}, bundle={"path": "link"})
    assert project.pytest(*FARM).status == 1
    found = verdicts(project)
    assert found.pop("desk.2.7.common.Options.plain") == "failure"
    assert set(found.values()) == {"error"}
    assert project.stored().report["exit_code"] == 3


SKIP_ALL = """
import pytest

def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.skip)
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_failed_run_fails_pytest_although_no_item_does(project, workers):
    project.bundle("scripted")
    project.configure({"desk": target(env={"FAIL_AT": "two"})})
    (project.folder / "conftest.py").write_text(SKIP_ALL)
    done = project.pytest(*FARM, "-k", "two", "-n", workers)
    assert done.status == 1 and verdicts(project)["farm.yaml.run"] == "failure"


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

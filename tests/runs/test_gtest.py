"""GoogleTest binaries get the promises that doctest's do."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.core.cells import Case, Kind
from farm.core.output import Ending
from farm.suites.gtest import GoogleTest
from farm.suites.logs.gtest_console import GoogleTestConsole
from farm.suites.logs.runs import LooseLines
from tests.lab.compilers import build_gtest
from tests.project import FIXTURES, target

CASES = 30
SHORT = [{"when": {"name": "timeout*"}, "timeout": "0.3s"}]
ORDERLY = "--gtest_filter=*-Endings.*:Fatal*:*segfault"


def expected(name):
    return name.removeprefix("DISABLED_").partition("_")[0]


def output_of(*arguments):
    command = [build_gtest(FIXTURES / "gtest_endings.cpp"), *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def test_every_ending_on_every_transport(project, machine):
    board = target(machine, backends=["NNAPI"])
    project.configure({"board": board}, bundle=project.gtest_bundle(), overrides=SHORT)
    run = project.run()
    assert [r for r in run.results if r["outcome"] != expected(r["name"])] == []
    assert (run.status, run.causes, len(run.results)) == (1, [], CASES)
    assert {r["suite"] for r in run.results if r["backend"] == "NNAPI"} == {"NNAPIDelegate"}

    assert run.result("passed_plain")["output"] == "a line of its own\nno end of line"
    assert run.result("passed_after_a_crash")["output"] == ""
    assert run.result("crashed_segfault")["output"] == "last words"
    assert run.result("crashed_segfault")["details"] == {"signal": "SIGSEGV"}
    assert run.result("failed_check")["output"].startswith("from the library\n")
    assert "no model" in run.result("failed_second")["output"]
    assert "no accelerator" in run.result("skipped_by_itself")["output"]
    assert "Expected equality of these values:" in [c["evidence"] for c in run.report["causes"]]


@pytest.mark.parametrize(("variable", "outcome"), [("CRASH", "crashed"), ("FAIL", "failed")])
def test_trouble_in_a_tear_down_is_the_process_s(project, variable, outcome):
    board = target(env={f"{variable}_AT_THE_END": "1"})
    project.configure({"board": board}, bundle=project.gtest_bundle())
    run = project.run("--suite", "Last,Small/*", "--case", "passed*")
    assert [(r["kind"], r["outcome"]) for r in run.results] == [
        *[("test", "passed")] * 3,
        ("process", outcome),
    ]


@pytest.mark.parametrize(
    ("wish", "outcome", "why"), [("skips", "skipped", "no NNAPI"), ("fails", "failed", "no driver")]
)
def test_a_global_environment_that_keeps_cases_from_running(project, wish, outcome, why):
    project.configure({"board": target(env={"WORLD": wish})}, bundle=project.gtest_bundle())
    cases = [r for r in project.run("--suite", "Small/*,Last").results if r["kind"] == "test"]
    assert [(r["outcome"], why in r["output"]) for r in cases] == [(outcome, True)] * 5


@pytest.mark.parametrize(("wish", "outcome"), [("skips", "skipped"), ("", "passed")])
def test_a_report_in_a_file_shows_whether_its_case_ran(tmp_path, monkeypatch, wish, outcome):
    monkeypatch.setenv("WORLD", wish)
    case = Case.named(Kind.TEST, "passed_last", suite="Last")
    argument, report = GoogleTest().report(None, case, tmp_path / "report.xml")
    output_of("--gtest_filter=Last.*", argument)
    report.feed((tmp_path / "report.xml").read_bytes())
    assert report.finish(Ending(0)).verdicts[0][1].outcome == outcome


def test_googletest_s_variables_change_no_verdict(project, monkeypatch):
    monkeypatch.setenv("GTEST_FAIL_FAST", "1")
    env = {"GTEST_BRIEF": "1", "GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "1"}
    project.configure({"board": target(env=env)}, bundle=project.gtest_bundle())
    run = project.run("--suite", "Small/*,Typed*")
    assert (run.causes, len(run.results)) == ([], 8)
    assert [r for r in run.results if r["outcome"] != expected(r["name"])] == []


@pytest.fixture(scope="module")
def recording():
    listing = GoogleTest().read_listing("tests", [output_of("--gtest_list_tests", ORDERLY)])
    stream = GoogleTest().stream(listing, listing.runnable)
    return listing, output_of(*stream.arguments)


@given(data=st.data())
def test_a_stream_cut_anywhere_invents_no_verdict(recording, data):
    listing, output = recording
    split, end = sorted(data.draw(st.integers(0, len(output))) for _ in range(2))
    stream = GoogleTest().stream(listing, listing.runnable)
    verdicts = stream.feed(output[:split]) + stream.feed(output[split:end])
    assert [case for case, _ in verdicts] == list(listing.runnable[: len(verdicts)])
    assert all(verdict.outcome == expected(case.name) for case, verdict in verdicts)
    verdicts += stream.feed(output[end:]) + stream.finish(Ending(1)).verdicts
    assert len(verdicts) == len(listing.runnable)


def imported(project, log):
    (project.folder / "log").write_bytes(log)
    assert project.farm("import", "log", "--target", "phone", "--tflite", "2.7").status == 0
    return project.stored()


def test_a_console_log_imports_as_it_was_pasted(project):
    log = output_of(ORDERLY, "--gtest_color=yes")
    run = imported(project, b"".join(b"12:00:01 " + line + b"\r\n" for line in log.splitlines()))
    assert [r for r in run.results if r["outcome"] != expected(r["name"])] == []
    assert (len(run.results), run.causes, run.report["exit_code"]) == (17, [], 1)
    assert run.result("failed_check")["output"].startswith("from the library\n")


def test_a_log_with_a_crash_is_incomplete_and_a_brief_one_partial(project):
    run = imported(project, output_of("--gtest_filter=NNAPI*") + b"Segmentation fault\n")
    assert (run.outcomes["crashed_segfault"], run.causes) == ("crashed", ["log-incomplete"])
    [cell] = imported(project, output_of("--gtest_filter=Small*", "--gtest_brief=1")).report[
        "cells"
    ]
    assert (cell["counts"], cell["partial"]) == ({"passed": 2, "failed": 2}, True)


@pytest.mark.parametrize(
    ("name", "value", "totals", "process"),
    [
        ("WORLD", "skips", {"skipped": 1}, None),
        ("WORLD", "fails", {"failed": 1}, "failed"),
        ("FAIL_AT_THE_END", "1", {"passed": 1}, "failed"),
    ],
)
def test_a_log_tells_of_trouble_outside_its_cases(monkeypatch, name, value, totals, process):
    monkeypatch.setenv(name, value)
    reader = GoogleTestConsole(LooseLines(), "")
    for line in output_of("--gtest_filter=Last.*").decode().splitlines():
        reader.feed(line)
    run = reader.finish(LooseLines())
    assert (run.totals, run.process and run.process.outcome) == (totals, process)

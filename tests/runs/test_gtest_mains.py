"""Neither what a program prints nor what its `main` selects changes a case's verdict."""

import shutil

import pytest

from farm.core.cells import Case, Kind
from farm.core.output import Ending
from farm.suites.gtest import GoogleTest
from farm.suites.gtest.report import Report
from tests.lab.compilers import build_gtest
from tests.project import FIXTURES, target

VERDICTS = {
    ("Ops", "passed_add"): "passed",
    ("Ops", "crashed_mul"): "crashed",
    ("Ops", "DISABLED_skipped"): "skipped",
    ("Ops", "passed_sub"): "passed",
    ("More", "failed_div"): "failed",
    ("More", "passed_add_too"): "passed",
}


def run_with(project, wish):
    (project.folder / "b").mkdir()
    shutil.copy(build_gtest(FIXTURES / "gtest_mains.cpp"), project.folder / "b/tests")
    project.configure(
        {"board": target(env={"MAIN": wish})}, bundle={"path": "b", "tests": ["tests"]}
    )
    run = project.run()
    return run, {(each["suite"], each["name"]): each["outcome"] for each in run.results}


def test_what_is_printed_adds_no_case_and_loses_none(project):
    run, verdicts = run_with(project, "nothing")
    assert (verdicts, run.causes) == ({**VERDICTS, ("Slow", "passed_big"): "passed"}, [])


@pytest.mark.parametrize("wish", ["replaces", "adds", "narrows"])
def test_each_case_has_its_own_verdict_whatever_filter_main_sets(project, wish):
    run, verdicts = run_with(project, wish)
    assert (verdicts, run.causes) == (VERDICTS, [])


def test_a_filter_that_the_listing_does_not_show_blames_no_case(project):
    run, verdicts = run_with(project, "replaces in a run")
    assert all(outcome in (VERDICTS.get(case), "not_run") for case, outcome in verdicts.items())
    assert (run.status, run.causes) == (3, ["cannot-start"])


def test_a_release_that_lists_to_no_file_is_read_from_an_empty_shard():
    printed = b"npu:Ops.\n  Add\n"
    query = GoogleTest().next_listing([printed], "file")
    assert "--gtest_list_tests" not in query.arguments
    assert int(dict(query.variables)["GTEST_SHARD_INDEX"]) > 10**6
    xml = b'<?xml?><testsuite name="Ops"><testcase name="Add" status="notrun"/></testsuites>'
    listing = GoogleTest().read_listing("t", [printed, xml, b"npu:"])
    assert ([(c.suite, c.name) for c in listing.runnable], listing.ignores_filter) == (
        [("Ops", "Add")],
        False,
    )


@pytest.mark.parametrize(("suite", "outcomes"), [("A", ["failed"]), ("B", ["passed"]), ("C", [])])
def test_a_report_in_a_file_is_read_for_its_own_case(suite, outcomes):
    report = Report(Case.named(Kind.TEST, "x", binary="t", suite=suite))
    report.feed(
        b'<testsuites><testcase name="x" classname="A"><failure message=""/></testcase>'
        b'<testcase name="x" classname="B"/></testsuites>'
    )
    assert [verdict.outcome for _, verdict in report.finish(Ending(1)).verdicts] == outcomes

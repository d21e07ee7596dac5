"""However a real log was mangled, no failure in it is read as a pass."""

import functools
import random
import re
import subprocess

import pytest

from farm.analysis.logged import Origin, cells_of
from farm.analysis.merging import one_log
from farm.suites.logs import clean_lines, read_runs
from tests.lab.compilers import build_gtest
from tests.project import FIXTURES

SEEDS = 400
INTRUDERS = ["INFO: Created a delegate.\n", "npu: queue 3 is idle\n", "npu:", "\n"]


@functools.cache
def googletest(*arguments):
    command = [build_gtest(FIXTURES / "gtest_endings.cpp"), *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.decode()


@pytest.fixture(params=["googletest", "brief", "repeated", "console", "-d", "xml", "old xml"])
def log(request, talkative):
    some = "--gtest_filter=Small*:Typed*:Last*"
    if request.param == "googletest":
        return googletest(some)
    if request.param == "brief":
        return googletest(some, "--gtest_brief=1")
    if request.param == "repeated":
        return googletest(some) + all_passing(googletest(some))
    form = {"console": (), "-d": ("-d",)}.get(request.param, ("-r=xml",))
    return talkative("-ts=*CpuRef*", *form, doctest="2.4.8" if "old" in request.param else "2.4.9")


def all_passing(log):
    """A further iteration, in which the failures do not recur."""
    body, ran, _ = re.split(r"(\[=+\] \d+ tests from .* ran.*\n)", log)
    body = re.sub(r".*: Failure\n", "", body).replace("[  FAILED  ]", "[       OK ]")
    total = f"[  PASSED  ] {ran.split()[1]} tests.\n"
    return f"\nRepeating all tests (iteration 2) . . .\n\n{body}{ran}{total}"


def read(log):
    runs = read_runs(clean_lines(log.encode()))
    return one_log(cells_of(run, Origin("pc", "2.7")) for run in runs)


def verdicts(imported):
    results = (each for record in imported.cells for each in record.results)
    return sorted((each.case.suite, each.case.name, each.outcome) for each in results)


def failures(imported):
    return sum(n for record in imported.cells for o, n in record.counts.items() if o.is_failure)


def in_bold(log, chance):
    """Some words of some lines."""
    lines = log.split("\n")
    for number in chance.sample(range(len(lines)), 5):
        if words := list(re.finditer(r"(?<!\S)[^\s,>)*]\S*", lines[number])):
            first, last = sorted(chance.choices(range(len(words)), k=2))
            line, start, end = lines[number], words[first].start(), words[last].end()
            lines[number] = f"{line[:start]}**{line[start:end]}**{line[end:]}"
    return "\n".join(lines)


def cut_into(log, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(log))
        log = log[:at] + chance.choice(INTRUDERS) + log[at:]
    return log


def test_bold_changes_no_verdict(log):
    truth = read(log)
    for seed in range(SEEDS // 4):
        found = read(in_bold(log, random.Random(seed)))
        assert (verdicts(found), found.problems) == (verdicts(truth), []), seed


def test_other_output_in_a_line_turns_no_failure_into_a_pass(log):
    truth = read(log)
    failed = {(suite, name) for suite, name, outcome in verdicts(truth) if outcome.is_failure}
    assert failed
    for seed in range(SEEDS):
        found = read(cut_into(log, random.Random(seed)))
        passed = {(suite, name) for suite, name, outcome in verdicts(found) if outcome == "passed"}
        is_complete = all(record.listed for record in found.cells)
        assert is_complete != bool(found.problems), seed
        if is_complete:
            assert failures(found) >= failures(truth), seed
        assert not failed & passed, seed


def test_a_failure_in_one_iteration_stands(desk):
    log = googletest("--gtest_filter=Small*")
    run = desk.take(all_passing(log) + log + all_passing(log))
    assert (run.cells[0].counts, run.problems) == ({"passed": 2, "failed": 2}, ())
    assert "both fails and passes" in desk.err


def test_a_later_iteration_does_not_complete_a_garbled_one(desk):
    log = googletest("--gtest_filter=Last*")
    run = desk.take(log.replace("[       OK ]", "[    npu: idle\n   OK ]") + log)
    assert "The summary counts 1 passed and 0 failed, but" in run.problems[0].message
    assert run.cells[0].status == "incomplete"


def test_bold_may_span_lines_and_a_pointer_is_none():
    log = b"**TEST CASE:  a\nb.cpp:1: ERROR: c**\nTEST CASE:  of<char**, int **>\n*** smashed ***"
    assert list(clean_lines(log)) == [
        *("TEST CASE:  a", "b.cpp:1: ERROR: c"),
        *("TEST CASE:  of<char**, int **>", "*** smashed ***"),
    ]

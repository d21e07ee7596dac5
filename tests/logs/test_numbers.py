"""Absurd numbers, wherever a program can print one, neither stop farm nor hide a failure."""

import json
import random
import re
from contextlib import suppress

import pytest

from farm.core.cells import Case, Kind
from farm.core.errors import RuntimeFault
from farm.core.output import Ending
from farm.core.results import Outcome
from farm.models.running.protocol import Transcript
from farm.reports import FORMATS
from farm.suites.gtest.report import Report
from farm.suites.gtest.stream import Stream

ABSURD = ["9" * 5000, "9" * 400, "9" * 18, "9" * 9, "1e999", "nan", "inf", "-5", "٣", "²", "1.2.3"]
GOOGLETEST = """\
[==========] Running 2 tests from 1 test suite.
[----------] 2 tests from A
[ RUN      ] A.good
INFO: Replacing 3 out of 4 node(s) with delegate (Arm) node, yielding 2 partitions.
[       OK ] A.good (12 ms)
[ RUN      ] A.bad
a.cc:7: Failure
[  FAILED  ] A.bad (3 ms)
[----------] 2 tests from A (15 ms total)
[==========] 2 tests from 1 test suite ran. (15 ms total)
[  PASSED  ] 1 test.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] A.bad
"""
NUMBER = re.compile(r"\d+(?:\.\d+)?")


def with_each_number_spoilt(text):
    for found in NUMBER.finditer(text):
        for absurd in ABSURD:
            yield text[: found.start()] + absurd + text[found.end() :]


def with_some_numbers_spoilt(text, seed):
    chance = random.Random(seed)
    return NUMBER.sub(lambda n: chance.choice(ABSURD) if chance.random() < 0.4 else n[0], text)


def refuse(constant):
    raise AssertionError(f"{constant} is no JSON")


@pytest.mark.parametrize("form", ["googletest", "-d", "--reporters=xml -d"])
def test_any_numbers_pass_through_import_explain_and_every_report(desk, talkative, form):
    log = GOOGLETEST if form == "googletest" else talkative("-ts=*CpuRef*", *form.split())
    for seed in range(6):
        spoilt = with_some_numbers_spoilt(log, seed)
        desk.explain(spoilt)
        desk.take(spoilt)
        for format in FORMATS:
            assert desk.farm("report", "--format", format) == 0, (seed, desk.err)
        report = json.loads(desk.out, parse_constant=refuse)
        assert report["exit_code"] != 0, seed
        assert all(result["seconds"] >= 0 for result in report["results"]), seed
    assert desk.farm("runs") == desk.farm("history", "*") == 0, desk.err


def test_an_unreadable_total_blames_no_case(desk):
    [record] = desk.take(GOOGLETEST.replace("] 1 test.", f"] {'9' * 400} tests.")).cells
    assert record.counts[Outcome.FAILED] == 1
    assert record.status != "complete"


def test_a_live_case_keeps_its_verdict_whatever_time_it_gives():
    cases = [Case.named(Kind.TEST, name, binary="t", suite="A") for name in ("good", "bad")]
    for output in with_each_number_spoilt(GOOGLETEST):
        stream = Stream(cases)
        verdicts, conclusion = stream.feed(output.encode()), stream.finish(Ending(1))
        if conclusion.in_doubt:  # They run again.
            assert "[  PASSED  ] 1 test." not in output
            continue
        verdicts += conclusion.verdicts
        assert [verdict.outcome for _, verdict in verdicts] == [Outcome.PASSED, Outcome.FAILED]
        assert all(0 <= verdict.seconds < 1e9 for _, verdict in verdicts)
    for time in ABSURD:
        report = Report(cases[0])
        report.feed(f'<testsuites ><testcase name="good" time="{time}"/></testsuites>'.encode())
        [(_, verdict)] = report.finish(Ending(0)).verdicts
        assert verdict.outcome is Outcome.PASSED and 0 <= verdict.seconds < 1e9


def test_a_model_runner_s_numbers_are_usable_or_its_fault():
    messages = "@m partition 0 1:2\n@m time 1000\n@m output bool 0 4 4\n@m done\n"
    usable = 0
    for output in with_each_number_spoilt(messages):
        transcript = Transcript("m")
        with suppress(RuntimeFault):
            transcript.feed(output.encode())
        for report in transcript.finished:
            assert 0 <= report.output_size < 2**53
            if not report.output_size:
                assert 0 <= report.execution(memoryview(b""), timed=True).latency < 1e10
                usable += 1
    assert usable

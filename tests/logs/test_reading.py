import re

import pytest

from farm.analysis.logged import Origin, cells_of
from farm.analysis.warnings import cell_warnings
from farm.core.cells import Case, Kind
from farm.core.results import Flag
from farm.suites.logs import clean_lines, read_runs
from tests.lab.compilers import DOCTEST_VERSIONS

CPU_REF = "-ts=*CpuRef*"
XML = "-r=xml"
FAILURES = [
    ("kernel fails", "tflite-kernel-failed"),
    ("wrong numbers", "wrong-values"),
    ("twice", None),
    ("twice", None),
    ("subcases", None),
    ("should fail", None),
]
FORMS = pytest.mark.parametrize("form", [(), (XML,)], ids=["console", "xml"])


def failures(record):
    return [(each.case.name, each.cause) for each in record.results if each.outcome.is_failure]


def read(log):
    runs = read_runs(clean_lines(log.encode() if isinstance(log, str) else log))
    return [record for run in runs for record in cells_of(run, Origin("pc", "2.7")).cells]


def before_each_line(margin):
    return lambda log: "".join(
        (margin.format(n * 7) + line).rstrip() + "\n" for n, line in enumerate(log.splitlines())
    )


@pytest.mark.parametrize("doctest", DOCTEST_VERSIONS)
@pytest.mark.parametrize("form", [(), ("-d",), ("-s",), ("-fc",), ("-gfl=0",), (XML,), (XML, "-d")])
def test_every_form_of_a_run_gives_its_verdicts_and_causes(desk, talkative, form, doctest):
    [record] = desk.take(talkative(CPU_REF, *form, doctest=doctest)).cells
    assert (record.cell.backend, record.status) == ("CpuRef", "complete")
    assert record.counts == {"passed": 6, "failed": 6}
    assert failures(record) == FAILURES
    assert record.partial == (XML not in form)


@FORMS
def test_ids_are_those_of_a_real_run(desk, talkative, form):
    run = desk.take(talkative(CPU_REF, *form), "--binary", "Tests")
    assert [each.case for each in run.results if each.case.name == "twice"] == [
        Case.named(Kind.TEST, "twice", binary="Tests", suite="Add_CpuRefTests", repeat=repeat)
        for repeat in (0, 1)
    ]


def test_what_passing_cases_printed_is_kept_apart(desk, talkative):
    [record] = desk.take(talkative(CPU_REF)).cells
    outputs = {each.case.name: each.output for each in record.results}
    assert "Requested unknown backend" in record.loose_output
    assert "required_bytes" in record.loose_output
    assert "Node number" not in record.loose_output
    assert outputs["kernel fails"].startswith("ERROR: Node number 0")
    assert outputs["twice"].endswith("first line\nsecond line")
    assert "between subcases" in outputs["subcases"]
    assert "may have bypassed" in cell_warnings(record)[0]


def test_an_earlier_commands_errors_are_not_this_runs(talkative):
    log = talkative(CPU_REF)
    assert read(f"$ ./model\nERROR: Op builtin_code out of range\n$ ./tests\n{log}") == read(log)


def test_xml_says_which_pass_bypassed_the_delegate(desk, talkative):
    run = desk.take(talkative(CPU_REF, XML))
    assert [each.case.name for each in run.results if Flag.FALLBACK in each.flags] == ["bypassed"]


PASTES = {
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "adb on windows": lambda log: log.replace("\n", "\r\r\n"),
    "bom": lambda log: log.encode("utf-8-sig"),
    "powershell": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "colours": before_each_line("\x1b[0;31m\x1b[K"),
    "prompts": lambda log: f"pi@rpi4:~ $ ./DelegateUnitTests\n{log}pi@rpi4:~ $ ",
    "fenced": lambda log: f"It fails:\n```\n{log}```\nAny idea?\n",
    "indented": before_each_line("    "),
    "quoted": before_each_line("> "),
    "github": before_each_line("test\tRun tests\t2026-01-02T03:04:05.{:07}Z "),
    "jenkins": before_each_line("[03:04:{:02}] "),
    "uptime": before_each_line("[{:5}.25] "),
    "ctest": before_each_line("3: "),
}


@FORMS
@pytest.mark.parametrize("paste", PASTES)
def test_a_pasted_log_reads_like_a_clean_one(talkative, form, paste):
    log = talkative(CPU_REF, *form)
    assert read(PASTES[paste](log)) == read(log)


@pytest.mark.parametrize(("form", "buffered"), [((), False), ((), True), ((XML,), True)])
def test_a_crash_has_its_reason_and_leaves_the_cell_incomplete(desk, talkative, form, buffered):
    run = desk.take(talkative("-ts=*CpuAcc*", *form, buffered=buffered))
    [record] = run.cells
    assert (record.status, record.counts) == ("incomplete", {"passed": 1, "crashed": 1})
    assert failures(record) == [("crashes", "model-rejected")]
    assert record.results[-1].details["signal"] == "SIGSEGV"
    assert "Mul_CpuAccTests / crashes" in run.problems[0].message


@FORMS
def test_a_log_cut_anywhere_is_incomplete_and_invents_no_verdict(talkative, form):
    log = talkative(CPU_REF, *form)
    [whole] = read(log)
    truth = {(each.case, each.outcome) for each in whole.results}
    end = log.index("<OverallResultsTestCases" if form else "[doctest] test cases")
    for cut in range(0, end, 13):
        for record in read(log[:cut]):
            assert not record.listed
            assert record.partial
            # The remark that excuses a failure comes after it.
            judged = [each for each in record.results if each.outcome != "not_run"]
            assert {(e.case, e.outcome) for e in judged if e.case.name != "may fail"} <= truth


def test_the_end_of_a_console_log_still_counts_every_failure(desk, talkative):
    log = talkative(CPU_REF)
    [record] = desk.take(log[log.index("TEST CASE:  subcases") - 200 :]).cells
    assert (record.status, record.counts) == ("incomplete", {"passed": 6, "failed": 6})
    assert failures(record) == FAILURES[-2:]


def test_a_buffered_report_is_mended_wherever_its_blocks_end(desk, talkative):
    log = talkative("-ts=Wall*", buffered=True)
    [record] = desk.take(log).cells
    assert (record.status, record.counts) == ("complete", {"passed": 1, "failed": 100})
    assert {cause for _, cause in failures(record)} == {"xnnpack-first"}
    assert "buffered" in desk.err

    line = "ERROR: Something else.\n"
    report = re.sub(r"(?m)^ERROR: .*\n", "", talkative("-ts=Wall*", "-tc=aa?"))
    names = [each.case for each in read(report)[0].results]
    for cut in range(report.index("="), report.index("[doctest] test cases")):
        [mended] = read(line + report[:cut] + line * 2 + report[cut:])
        assert ([each.case for each in mended.results], mended.listed) == (names, True), cut


@FORMS
def test_a_death_after_the_summary_is_a_crash_at_exit(desk, talkative, form):
    log = talkative(CPU_REF, *form) + "double free or corruption (out)\nAborted (core dumped)\n"
    last = desk.take(log).results[-1]
    assert (last.case.kind, last.outcome, last.cause) == ("process", "crashed", "crash-at-exit")


@FORMS
def test_cases_outside_first_and_last_are_not_passes(desk, talkative, form):
    options = (CPU_REF, "--first=2", "--last=3", *form)
    [record] = desk.take(f"$ ./tests {' '.join(options)}\n{talkative(*options)}").cells
    assert (record.status, record.counts) == ("complete", {"passed": 1, "failed": 1})


@FORMS
def test_a_run_that_stopped_at_its_first_failure_is_incomplete(desk, talkative, form):
    [record] = desk.take(talkative(CPU_REF, "--abort-after=1", *form)).cells
    assert (record.status, record.counts) == ("incomplete", {"passed": 2, "failed": 1})

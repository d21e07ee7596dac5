"""doctest's XML reporter, with whatever the cases printed mixed in."""

import re
from collections import Counter

from msgspec.structs import replace

from farm.core.cells import Case, Kind
from farm.core.results import LOG_INCOMPLETE, Outcome, Verdict
from farm.suites.doctest.cases import OpenCase
from farm.suites.doctest.tags import Scanner, Tag, read_attributes
from farm.suites.logs.runs import (
    LIBRARY_LINE,
    LoggedCase,
    LoggedRun,
    LooseLines,
    crashed,
    death_at_exit,
    has_died,
    report_ahead,
)

_SUITE = re.compile(r'<TestSuite((?: name="[^"<]*")?)>')
_WHOLE_RANGE = re.compile(r'first="[01]" last="4294967295"')
_ABORT_AFTER = re.compile(r' abort_after="([1-9]\d{0,8})"')
_OPENING = re.compile(r'\s*<(?:TestSuite name="[^"]*">|TestCase name="[^"]*" filename=")')
_AFTER_A_CASE = ("</TestCase>", "</TestSuite>", "<OverallResultsTestCases ")
_CLOSING_ATTRIBUTES = (
    "successes",
    "failures",
    "test_case_success",
    "duration",
    "expected_failures",
)
_VALUE = re.compile(r"true|false|[-+.\de]+")


class DoctestXml:
    def __init__(self, before: LooseLines, command: str) -> None:
        self._run = LoggedRun(names_passes=True)
        self._loose = LooseLines()
        for line in [*filter(LIBRARY_LINE.match, before.counts), *report_ahead(before)]:
            self._loose.add(line)
        self._suite = ""
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._open: OpenCase | None = None
        self._has_start = self._has_end = self._in_a_range = False
        self._abort_after = 0

    @staticmethod
    def starts(line: str) -> bool:
        return "<doctest binary=" in line

    @staticmethod
    def recognises(line: str) -> bool:
        return bool(_OPENING.match(line))

    def feed(self, line: str) -> bool:
        case = self._open
        if case and case.closing and line.endswith("</TestCase>"):
            self._close(case, _verdict(case))
        elif case and _is_past(line):
            # Its end was cut into. What follows is another case's.
            self._close(case, _verdict(case))
            self._between_cases(line)
        elif case:
            case.printed.add(f"{line}\n".encode())
            for tag in _tags(line):
                if tag.name == "OverallResultsAsserts" and _is_intact(tag):
                    case.closing = _worse(case, tag)
                elif tag.name == "Exception":
                    case.crashed |= tag.says("crash")
                    case.threw = True
        else:
            self._between_cases(line)
        return self._open is not None or "</doctest>" not in line

    def finish(self, after: LooseLines) -> LoggedRun:
        run = self._run
        if case := self._open:
            self._close(case, _verdict(case))
            run.gap = f"The log ends in {case.case}, so any later cases are missing."
        elif not self._has_end:
            run.gap = "The log ends before doctest's totals, so any later cases are missing."
        elif not self._has_start:
            run.gap = "The start of the log is missing."
        if not any(each.verdict.outcome is Outcome.CRASHED for each in run.cases):
            run.process = death_at_exit(after)
        return replace(run, loose=list(self._loose.counts))

    def _between_cases(self, line: str) -> None:
        self._has_start |= self.starts(line)
        if "<Options " in line:
            self._in_a_range = not _WHOLE_RANGE.search(line)
            self._abort_after = int(limit[1]) if (limit := _ABORT_AFTER.search(line)) else 0
        elif suite := _SUITE.search(line):
            self._suite = read_attributes(suite[1]).get("name", "")
        elif not line.lstrip().startswith("<"):
            self._loose.add(line)
        for tag in _tags(line):
            if tag.name == "TestCase":
                self._on_case(tag)
            elif tag.name == "OverallResultsTestCases":
                self._on_totals(tag)
            elif 0 < self._abort_after <= tag.number("failures"):  # The total of assertions.
                self._run.gap = "doctest stopped at its limit of failed assertions."

    def _on_case(self, tag: Tag) -> None:
        name = tag.attributes.get("name", "")
        # An empty one was filtered out or marked skip(), and nothing says which.
        self._repeats[self._suite, name] += 1
        if not tag.empty:
            self._open = OpenCase(Case.named(Kind.TEST, name, suite=self._suite), tag)

    def _on_totals(self, tag: Tag) -> None:
        self._has_end = True
        # doctest counts the cases outside --first and --last as passed.
        if not self._in_a_range and "failures" in tag.attributes:
            self._run.totals = Counter({Outcome.PASSED: int(tag.number("successes"))})
            self._run.totals[Outcome.FAILED] = int(tag.number("failures"))

    def _close(self, case: OpenCase, verdict: Verdict) -> None:
        key = (case.case.suite, case.case.name)
        self._run.cases.append(LoggedCase(*key, self._repeats[key] - 1, verdict))
        self._open = None


def _tags(line: str) -> list[Tag]:
    if "<" not in line:
        return []
    return [piece for piece in Scanner().feed(line.encode()) if isinstance(piece, Tag)]


def _is_past(line: str) -> bool:
    """Whether the reporter writes this only when the open case is over."""
    return bool(_OPENING.match(line)) or line.lstrip().startswith(_AFTER_A_CASE)


def _is_intact(closing: Tag) -> bool:
    return "failures" in closing.attributes and all(
        name in _CLOSING_ATTRIBUTES and _VALUE.fullmatch(value)
        for name, value in closing.attributes.items()
    )


def _worse(case: OpenCase, later: Tag) -> Tag:
    """A second closing may be another case's, whose opening was cut into."""
    if case.closing and case.verdict().outcome.is_failure:
        return case.closing
    return later


def _verdict(case: OpenCase) -> Verdict:
    if case.closing and not case.crashed:
        return case.verdict()
    output = case.output
    if case.crashed or has_died(output.splitlines()[-3:]):
        return crashed(output, case.closing.number("duration") if case.closing else 0.0)
    excusable = {"may_fail", "should_fail", "expected_failures"} & set(case.opening.attributes)
    if not excusable and (case.threw or re.search(r":\d+: (?:FATAL )?ERROR: ", output)):
        return Verdict(Outcome.FAILED, output=output)
    return Verdict(Outcome.NOT_RUN, output=output, cause=LOG_INCOMPLETE)

"""doctest's console reporter. It names a case only once it has something to say about it."""

import re
from collections import Counter
from itertools import takewhile

from msgspec import Struct, field
from msgspec.structs import replace

from farm.core.output import Capture
from farm.core.results import Outcome, Verdict
from farm.suites.logs.interleaving import Splicer
from farm.suites.logs.runs import (
    LIBRARY_LINE,
    LoggedCase,
    LoggedRun,
    LooseLines,
    crashed,
    death_at_exit,
    is_no_prompt,
    report_ahead,
    signal_in,
)

_RULE = "=" * 79
_AT = r"(?::\d+|\(\d+\)):"
_PLACE = re.compile(rf"\S.*{_AT}")
_NAME = re.compile(r"TEST CASE: {1,2}(.*)|(  Scenario: .*)")
_REPORT = re.compile(rf"{_AT} (FATAL ERROR|ERROR|WARNING|MESSAGE|SUCCESS):(?: |$)")
_DETAIL = re.compile(r"\s*(?:values|logged): ")
_DURATION = re.compile(r"(\d{1,9}\.\d{6}) s: (.*)")
_REMARK = re.compile(
    r"Test case exceeded time limit of |Aborting - too many failed asserts!"
    r"|.{10,60}[Mm]arking it as (?:not )?failed!?$"
)
_PIECE_OF_A_FAILURE = re.compile(
    r"(?:CHECK|REQUIRE)\w*\( .*(?:correct!|throw|THREW)|test case (?:THREW|CRASHED)"
    r"|Should have failed|it as failed|^\S+\.\w+(?::\d+|\(\d+\)): .*ERROR"
)
_TOTALS = re.compile(
    r"\[doctest\] test cases: +\d+ \| +(\d{1,9}) passed \| +(\d{1,9}) failed \|(?: +(\d+) skipped)?"
)
_FILTER = re.compile(r"[ \"']--?(?:dt-)?(test-suite|test-case|ts|tc)=(\S+)")
_BOUND = re.compile(r" --?(?:dt-)?(f|l)(?:irst|ast)?=(\d{1,9})\b")
_FEWEST_FOR_A_PATTERN = 3
_LONGEST_PIECE = 2000


class _Named(Struct):
    place: str
    suite: str
    name: str
    lead_in: list[str]
    printed: Capture = field(default_factory=Capture)
    outcome: Outcome = Outcome.PASSED
    seconds: float | None = None
    is_garbled: bool = False
    """Whether a line about it was cut into, which may have been a failure's."""

    def verdict(self) -> Verdict:
        output, seconds = self.printed.text.strip("\n"), self.seconds or 0.0
        if self.outcome is Outcome.CRASHED:
            return crashed(output, seconds)
        return Verdict(self.outcome, seconds, output)


class DoctestConsole:
    def __init__(self, before: LooseLines, command: str) -> None:
        self._before = before
        self._command = command
        self._run = LoggedRun(filters=_filters_in(command))
        self._named: list[_Named] = []
        self._loose = LooseLines()
        self._pending = LooseLines()
        """What was printed since the reporter's last line."""
        self._place = self._suite = ""
        self._in_report = self._begun = self._after_rule = self._in_header = False
        self._splicer: Splicer | None = None
        self._announced_a_run = False
        """--version and --help print only the banner's first line."""

    @staticmethod
    def starts(line: str) -> bool:
        return '[doctest] doctest version is "' in line

    @staticmethod
    def recognises(line: str) -> bool:
        return line.startswith(
            ("TEST SUITE: ", "TEST CASE: ", "[doctest] test cases:", "[doctest] run with")
        )

    def feed(self, line: str) -> bool:
        if not self._begun:
            self._begin(line)
        self._announced_a_run |= "[doctest] run with" in line
        whole = self._splicer.feed(line) if self._splicer else line
        if whole is not None:
            self._read(whole)
        return not line.startswith("[doctest] Status:")

    def finish(self, after: LooseLines) -> LoggedRun:
        run, named = self._run, self._named
        if run.totals is None and (named or self._announced_a_run):
            death = signal_in(self._pending.last)
            ending = f"The process died of {death}" if death else "The log ends"
            run.gap = f"{ending} before doctest's summary, so the passes are not counted."
            if named and named[-1].outcome is Outcome.PASSED and named[-1].seconds is None:
                named.pop()  # Its failure may be what was cut off.
        self._release(self._pending)
        if run.out_of_step:
            self._share_out()
        failures = sum(bool(each.name) and each.outcome.is_failure for each in named)
        lacks_failures = bool(run.totals and run.totals[Outcome.FAILED] > failures)
        if run.totals and not run.gap and len(named) > run.totals.total():
            run.gap = (
                f"The summary counts {run.totals.total()} cases, but the log names {len(named)}."
            )
            lacks_failures = True  # A pass may be one part of a case that failed in another.
        self._take_cases(lacks_failures)
        may_have_crashed = run.gap or lacks_failures or _ends_in_a_crash(named)
        process = None if may_have_crashed else death_at_exit(after)
        return replace(run, loose=list(self._loose.counts), process=process)

    def _take_cases(self, lacks_failures: bool) -> None:
        """No line says that a case passed, so a pass is named only if no failure can be its own."""
        run, named = self._run, self._named
        is_timed = any(each.seconds is not None for each in named)
        repeats: Counter[tuple[str, str]] = Counter()
        for each in named:
            key = (each.suite, each.name)
            lacks_its_end = is_timed and each.seconds is None
            may_have_failed = lacks_failures or lacks_its_end or each.is_garbled
            if each.name and (each.outcome.is_failure or not may_have_failed):
                run.cases.append(LoggedCase(*key, repeats[key], each.verdict(), each.lead_in))
            elif not (run.gap or lacks_failures) and (each.is_garbled or each.outcome.is_failure):
                run.gap = "Other output cuts into the report, so a failure may be missing."
            repeats[key] += 1

    def _begin(self, line: str) -> None:
        self._begun = True
        before = self._before
        for earlier in report_ahead(before):
            self._loose.add(earlier)
        if "[doctest] doctest version" not in line and "[doctest] run with" not in line:
            for earlier in before.last:
                self._read(earlier)
        elif any(map(_is_library, takewhile(is_no_prompt, reversed(before.last)))):
            # The banner is printed first, so only a buffer can have put it behind these.
            self._run.out_of_step = True
            self._splicer = Splicer(self._loose)
        else:
            return
        for earlier, times in before.counts.items():
            if LIBRARY_LINE.match(earlier) and earlier not in self._pending.counts:
                self._loose.add(earlier, times)

    def _read(self, line: str) -> None:
        in_report, self._in_report = self._in_report, False
        if self._in_header and _REPORT.search(line):
            self._on_name("")  # Its name is lost, and its report is not the last case's.
        after_rule, self._after_rule = self._after_rule, line.endswith(_RULE)
        self._in_header |= after_rule and bool(_PLACE.fullmatch(line))
        case = self._named[-1] if self._named else None
        if line.endswith(_RULE):
            self._pending.add(line.removesuffix(_RULE))
        elif line.startswith("[doctest] "):
            self._on_summary(line)
        elif line.startswith("TEST SUITE: "):
            self._suite, self._in_header = line.removeprefix("TEST SUITE: "), True
        elif name := _NAME.fullmatch(line):
            self._on_name(name[1] or name[2] or "")
        elif case and (report := _REPORT.search(line)):
            self._keep(case, line)
            self._in_report = True
            if "FATAL ERROR: test case CRASHED" in line:
                case.outcome = Outcome.CRASHED
            elif report[1].endswith("ERROR") and case.outcome is Outcome.PASSED:
                case.outcome = Outcome.FAILED
        elif line.endswith(":") and _PLACE.fullmatch(line):
            self._place, self._suite = line, ""
        elif case and (timed := _DURATION.fullmatch(line)) and timed[2] == case.name:
            self._keep(case)
            case.seconds = float(timed[1])
        elif case and _REMARK.match(line):
            self._on_remark(case, line)
        elif case and _PIECE_OF_A_FAILURE.search(line, 0, _LONGEST_PIECE):
            self._keep(case, line)
            case.is_garbled = True
        elif case and line and (_DETAIL.match(line) or (in_report and not _is_library(line))):
            self._keep(case, line)
            self._in_report = True
        elif not line.startswith("DESCRIPTION: "):
            self._pending.add(line)

    def _on_name(self, name: str) -> None:
        header = (self._place, self._suite, name)
        self._place = self._suite = ""
        self._in_report, self._in_header = True, False
        last = self._named[-1] if self._named else None
        if last and (last.place, last.suite, last.name) == header:  # Another of its subcases.
            self._keep(last)
            return
        lead_in = [] if self._run.out_of_step else _last_burst(self._pending)
        self._pending.counts.subtract(lead_in)
        self._release(self._pending)
        self._named.append(_Named(*header, lead_in))

    def _on_remark(self, case: _Named, line: str) -> None:
        self._keep(case, line)
        if line.startswith("Aborting"):
            self._run.gap = "doctest stopped at its limit of failed assertions."
        elif case.outcome is not Outcome.CRASHED:
            case.outcome = Outcome.PASSED if "as not failed" in line else Outcome.FAILED

    def _on_summary(self, line: str) -> None:
        if totals := _TOTALS.match(line):
            passed, failed = int(totals[1]), int(totals[2])
            # doctest counts the cases outside --first and --last as passed.
            bounds = {key: int(value) for key, value in _BOUND.findall(self._command)}
            ran = min(passed + failed, bounds.get("l", passed + failed))
            ran -= max(bounds.get("f", 1), 1) - 1
            self._run.totals = Counter({Outcome.PASSED: max(ran - failed, 0)})
            self._run.totals[Outcome.FAILED] = failed
            self._run.ran_all = totals[3] == "0"

    def _keep(self, case: _Named, *lines: str) -> None:
        """What was printed between two lines about one case is that case's."""
        if self._pending.first:
            lines = (*self._pending.counts, *lines)
            self._pending = LooseLines()
        case.printed.add("".join(f"{line}\n" for line in lines).encode())

    def _release(self, pending: LooseLines) -> None:
        for line, times in (+pending.counts).items():
            self._loose.add(line, times)
        self._pending = LooseLines()

    def _share_out(self) -> None:
        """Without their order, only two things tie lines to cases."""
        failures = [each for each in self._named if each.outcome.is_failure]
        if len(failures) >= _FEWEST_FOR_A_PATTERN:
            one_each = [line for line, n in self._loose.counts.items() if n == len(failures)]
            for each in failures:
                each.lead_in = one_each[-_FEWEST_FOR_A_PATTERN:]
            for line in failures[0].lead_in:
                del self._loose.counts[line]
        if _ends_in_a_crash(self._named):
            spliced = self._splicer is not None and self._splicer.has_set_aside
            last_words = _last_burst(self._loose if spliced else self._before)
            self._named[-1].lead_in = list(filter(_is_library, last_words))


def _filters_in(command: str) -> dict[str, list[str]]:
    return {
        "suite" if option in ("test-suite", "ts") else "case": globs.strip("\"'").split(",")
        for option, globs in _FILTER.findall(command)
    }


def _is_library(line: str) -> bool:
    return bool(LIBRARY_LINE.match(line))


def _ends_in_a_crash(named: list[_Named]) -> bool:
    return bool(named) and named[-1].outcome is Outcome.CRASHED


def _last_burst(lines: LooseLines) -> list[str]:
    """The last lines, back to where one repeats, which is likely another case's doing."""
    burst: list[str] = []
    for line in reversed(lines.last):
        if line in burst:
            break
        burst.insert(0, line)
    return burst

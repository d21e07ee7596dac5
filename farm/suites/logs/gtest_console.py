"""GoogleTest's console output, as a log has it."""

import re
from collections import Counter

from msgspec.structs import replace

from farm.core.results import Outcome, Verdict
from farm.suites.gtest.lines import FAILURE, Line, Scanner
from farm.suites.logs.runs import (
    LoggedCase,
    LoggedRun,
    LooseLines,
    crashed,
    death_at_exit,
    has_died,
    report_ahead,
)
from farm.suites.sanitizers import WatchedCapture, first_report

_START = re.compile(r"\[={10}\] Running \d+ tests? from")
_TOTAL = re.compile(r"\S+ tests?[.,]")
_TOTALS = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}


class GoogleTestConsole:
    def __init__(self, before: LooseLines, command: str) -> None:
        ordinary = (line for line in before.counts if not first_report(line))
        self._run = LoggedRun(loose=[*report_ahead(before), *ordinary])
        self._open: str | None = None
        self._unclosed: dict[str, tuple[int, WatchedCapture]] = {}
        """Cases that another began in, each with the number of cases before it and its output."""
        self._unsure_names: set[str] = set()
        """Of failures whose start and end do not agree on it, so one of them was cut into."""
        self._listed_as_failed: list[str] = []
        self._printed = WatchedCapture()
        self._failed_set_up = ""
        self._failed_environment = ""
        self._failed_outside = ""
        self._environment_lines = 0
        self._ran: int | None = None
        self._totals: Counter[Outcome] = Counter()
        self._garbled = False
        self._after = LooseLines()
        if found := re.search(r"--gtest_filter=[\"']?([^-\s\"']+)", command):
            self._run.filters["case"] = found[1].split(":")

    @staticmethod
    def starts(line: str) -> bool:
        return bool(_START.match(line))

    @staticmethod
    def recognises(line: str) -> bool:
        """The start is missing under --gtest_brief too."""
        return line.startswith(("[ RUN      ] ", "[==========] ")) or (
            "[  FAILED  ] " in line and line.endswith(" ms)")
        )

    def feed(self, line: str) -> bool:
        for piece in Scanner().feed(f"{line}\n".encode()):
            if isinstance(piece, Line):
                self._on_line(piece)
            elif self._ran is None:
                self._printed.add(piece)
        if self._ran is None or Outcome.PASSED not in self._totals:
            return True
        if not re.match(r"\[ .{8} \] | ?\d+ FAILED (SUITE|TEST)|  YOU HAVE \d+ DISABLED", line):
            self._after.add(line)
        return not self._after.first

    def finish(self, after: LooseLines) -> LoggedRun:
        run, printed = self._run, self._printed.text.strip("\n")
        if self._open and has_died(printed.splitlines()):
            self._add(self._open, crashed(printed))
        self._settle_cases()
        if self._ran is None:
            inside = f" in {self._open}" if self._open else ""
            run.gap = f"The log ends{inside} before its summary, so later cases are missing."
            return run
        if self._garbled or Outcome.PASSED not in self._totals:
            run.gap = "The log's summary has a count that cannot be read, so cases may be missing."
            return run
        totals = self._totals
        totals[Outcome.FAILED] = self._ran - totals[Outcome.PASSED] - totals[Outcome.SKIPPED]
        if self._environment_lines == 2 and not run.cases:
            # A global environment kept them all from running, and they are counted as passed.
            totals = Counter(
                {Outcome.FAILED if self._failed_outside else Outcome.SKIPPED: self._ran}
            )
        # Those that a failed set-up kept from running are counted as skipped.
        turned = sum(bool(case.verdict.details.get("set_up")) for case in run.cases)
        run.totals = totals + Counter({Outcome.FAILED: turned}) - Counter({Outcome.SKIPPED: turned})
        for line in after.counts:
            self._after.add(line)
        run.process = death_at_exit(self._after)
        if self._failed_outside and not run.process:
            run.process = Verdict(Outcome.FAILED, output=self._failed_outside)
        return run

    def _on_line(self, line: Line) -> None:
        closing = line.closing
        is_timed = line.text.endswith(" ms)")
        if closing and is_timed and closing[0] in self._unclosed:
            self._return_to(closing[0])
        if self._ran is not None:
            if line.word in _TOTALS and _TOTAL.match(line.text):
                self._totals[_TOTALS[line.word]] = self._count_in(line)
            elif closing and closing[1] is Outcome.FAILED:
                self._listed_as_failed.append(closing[0])
        elif closing and "." in closing[0] and (is_timed or self._open in (None, closing[0])):
            name, outcome, seconds = closing
            verdict = Verdict(outcome, seconds, self._printed.text.strip("\n"))
            why = self._failed_set_up or self._failed_environment
            if outcome is Outcome.SKIPPED and why:
                verdict = Verdict(Outcome.FAILED, 0, why, details={"set_up": True})
            if outcome is Outcome.FAILED and self._run.names_passes and self._open != name:
                self._unsure_names.add(name)
            self._add(name, verdict)
        elif self._open and (line.word == "RUN" or line.is_summary):
            # Either its end was cut into, or it prints a run of its own and will yet end.
            self._unclosed[self._open] = len(self._run.cases), self._printed
            self._open, self._printed = None, WatchedCapture()
            self._on_line(line)
        elif self._open:
            self._printed.add(line.raw)
        elif line.word == "RUN":
            if FAILURE.search(self._printed.text):
                self._failed_set_up = self._printed.text.strip("\n")
            elif first_report(self._printed.text):
                self._failed_outside = self._printed.text.strip("\n")
            self._open, self._printed, self._run.names_passes = line.text, WatchedCapture(), True
        else:
            self._between_suites(line)

    def _return_to(self, name: str) -> None:
        """What seemed to come after this case was only printed by it."""
        cases_before, self._printed = self._unclosed.pop(name)
        del self._run.cases[cases_before:]
        self._open, self._ran, self._totals = name, None, Counter()

    def _settle_cases(self) -> None:
        """One verdict for each name. A failure stands, whichever line tells of it."""
        listed = set(self._listed_as_failed)
        for name, (_, printed) in self._unclosed.items():
            if name in listed or FAILURE.search(printed.text):
                self._unsure_names.add(name)
                self._add(name, Verdict(Outcome.FAILED, output=printed.text.strip("\n")))
        seen = {f"{case.suite}.{case.name}" for case in self._run.cases}
        unseen = (name for name in self._listed_as_failed if name not in seen)
        settled: dict[str, LoggedCase] = {}
        for case in self._run.cases:
            name = f"{case.suite}.{case.name}"
            if name in self._unsure_names and name not in listed:
                self._run.gap = "Other output cuts into the name of a case that failed."
                self._run.garbles_a_name = True
                name = next(unseen, name)
                suite, _, own = name.rpartition(".")
                case = replace(case, suite=suite, name=own)
            if name in listed and not case.verdict.outcome.is_failure:
                case = replace(case, verdict=replace(case.verdict, outcome=Outcome.FAILED))
            if name not in settled or not settled[name].verdict.outcome.is_failure:
                settled[name] = case
        self._run.cases = list(settled.values())

    def _between_suites(self, line: Line) -> None:
        if FAILURE.search(printed := self._printed.text.strip("\n")):
            self._failed_outside = printed
            if not self._run.cases:
                self._failed_environment = printed
        elif first_report(printed):
            self._failed_outside = printed
        if line.is_summary:
            self._ran = self._count_in(line)
        self._environment_lines += line.is_environment
        self._failed_set_up, self._printed = "", WatchedCapture()

    def _count_in(self, line: Line) -> int:
        self._garbled |= line.cases is None
        return line.cases or 0

    def _add(self, full_name: str, verdict: Verdict) -> None:
        suite, _, name = full_name.rpartition(".")
        self._run.cases.append(LoggedCase(suite, name, 0, verdict))
        self._open, self._printed = None, WatchedCapture()

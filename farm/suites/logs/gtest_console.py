"""GoogleTest's console output, as a log has it."""

import re
from collections import Counter

from farm.core.output import Capture
from farm.core.results import Outcome, Verdict
from farm.suites.gtest.lines import FAILURE, Line, Scanner
from farm.suites.logs.runs import Chatter, LoggedCase, LoggedRun, crashed, death_at_exit, signal_in

_START = re.compile(r"\[={10}\] Running \d+ tests? from")
_TOTAL = re.compile(r"\S+ tests?[.,]")
_TOTALS = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}


class GoogleTestConsole:
    def __init__(self, before: Chatter, command: str) -> None:
        self._run = LoggedRun(loose=list(before.counts))
        self._open: str | None = None
        self._printed = Capture()
        self._failed_set_up = ""
        self._failed_environment = ""
        self._failed_outside = ""
        self._environment_lines = 0
        self._ran: int | None = None
        self._totals: Counter[Outcome] = Counter()
        self._garbled = False
        self._after = Chatter()
        if found := re.search(r"--gtest_filter=[\"']?([^-\s\"']+)", command):
            self._run.filters["case"] = found[1].split(":")

    @staticmethod
    def starts(line: str) -> bool:
        return bool(_START.match(line))

    @staticmethod
    def recognises(line: str) -> bool:
        """The start is missing under --gtest_brief too."""
        return line.startswith(("[ RUN      ] ", "[==========] ")) or (
            line.startswith("[  FAILED  ] ") and line.endswith(" ms)")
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

    def finish(self, after: Chatter) -> LoggedRun:
        run, printed = self._run, self._printed.text.strip("\n")
        if self._open and signal_in(printed.splitlines()):
            self._add(self._open, crashed(printed))
        if self._ran is None:
            inside = f" in {self._open}" if self._open else ""
            run.gap = f"The log ends{inside} before its summary, so later cases are missing."
            return run
        if self._garbled:
            run.gap = "The log's summary has a count that cannot be true, so cases may be missing."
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
        for line in after.first:
            self._after.add(line)
        run.process = death_at_exit(self._after)
        if self._failed_outside and not run.process:
            run.process = Verdict(Outcome.FAILED, output=self._failed_outside)
        return run

    def _on_line(self, line: Line) -> None:
        closing = line.closing
        if self._ran is not None:
            if line.word in _TOTALS and _TOTAL.match(line.text):
                self._totals[_TOTALS[line.word]] = self._count_in(line)
        elif closing and self._open in (None, closing[0]) and "." in closing[0]:
            name, outcome, seconds = closing
            verdict = Verdict(outcome, seconds, self._printed.text.strip("\n"))
            why = self._failed_set_up or self._failed_environment
            if outcome is Outcome.SKIPPED and why:
                verdict = Verdict(Outcome.FAILED, 0, why, details={"set_up": True})
            self._add(name, verdict)
        elif self._open:
            self._printed.add(line.raw)
        elif line.word == "RUN":
            if FAILURE.search(self._printed.text):
                self._failed_set_up = self._printed.text.strip("\n")
            self._open, self._printed, self._run.names_passes = line.text, Capture(), True
        else:
            self._between_suites(line)

    def _between_suites(self, line: Line) -> None:
        if FAILURE.search(printed := self._printed.text.strip("\n")):
            self._failed_outside = printed
            if not self._run.cases:
                self._failed_environment = printed
        if line.is_summary:
            self._ran = self._count_in(line)
        self._environment_lines += line.is_environment
        self._failed_set_up, self._printed = "", Capture()

    def _count_in(self, line: Line) -> int:
        self._garbled |= line.cases is None
        return line.cases or 0

    def _add(self, full_name: str, verdict: Verdict) -> None:
        suite, _, name = full_name.rpartition(".")
        self._run.cases.append(LoggedCase(suite, name, 0, verdict))
        self._open, self._printed = None, Capture()

"""The verdicts in one process's output, checked against its totals and exit status.

A case can print the reporter's lines too. So the last line that closes it counts, and only once the
reporter has gone on to something else.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, takewhile

from msgspec import Struct, field

from farm.core.cells import Case
from farm.core.output import Ending
from farm.core.results import Outcome, Verdict
from farm.suites.framework import MOST_FILTER_BYTES, Conclusion
from farm.suites.gtest.lines import FAILURE, Line, Scanner
from farm.suites.gtest.listing import EVERYTHING
from farm.suites.sanitizers import WatchedCapture

# Only those that every release since 1.8 has: one that is unknown makes it print its help.
_REPORTING = (
    *("--gtest_color=no", "--gtest_print_time=1", "--gtest_repeat=1", "--gtest_shuffle=0"),
    *("--gtest_break_on_failure=0", "--gtest_throw_on_failure=0"),
)


class _OpenCase(Struct):
    case: Case
    printed: WatchedCapture = field(default_factory=WatchedCapture)
    entered: bool = False
    """False while its suite is being set up."""
    closing: tuple[Outcome, float] | None = None


class Stream:
    entered_backend = False  # GoogleTest has no subcases.
    numbering = None  # It does not report a crash, so the case may only have muted the report.

    def __init__(self, wanted: Sequence[Case], *, by_shard: bool = False) -> None:
        """With `by_shard`, the environment selects the first case, and no filter does."""
        sizes = accumulate(len(_full_name(case)) + 1 for case in wanted)
        fitting = sum(1 for _ in takewhile(lambda size: size <= MOST_FILTER_BYTES, sizes))
        self.cases = tuple(wanted[: 1 if by_shard else max(fitting, 1)])
        self._by_shard = by_shard
        self._scanner = Scanner()
        self._open: _OpenCase | None = None
        self._opened = 0
        self._in_suite = False
        self._failed_set_up = ""
        self._failed_environment = ""
        self._environment_lines = 0
        self._outside = WatchedCapture()
        self._counts: Counter[Outcome] = Counter()
        self._summarised = False
        self._passes: int | None = None
        self.confused = False

    @property
    def arguments(self) -> tuple[str, ...]:
        if self._by_shard:
            return (*_REPORTING, EVERYTHING)
        names = (re.sub("[-:*]", "?", _full_name(case)) for case in self.cases)
        return (*_REPORTING, f"--gtest_filter={':'.join(names)}")

    @property
    def current(self) -> Case | None:
        return self._open.case if self._open else None

    @property
    def output(self) -> str:
        return self._open.printed.text.strip("\n") if self._open else ""

    @property
    def outside_output(self) -> str:
        return self._outside.text.strip("\n")

    @property
    def step(self) -> int:
        return self._opened + self._summarised

    @property
    def inside_case(self) -> bool:
        return self._open is not None and self._open.closing is None

    @property
    def is_exiting(self) -> bool:
        return self._opened == len(self.cases) and not self.inside_case

    def going_on_at(self, first: int) -> None:
        return None

    def wants_to_ask(self) -> bool:
        return False

    def feed(self, data: bytes) -> list[tuple[Case, Verdict]]:
        verdicts: list[tuple[Case, Verdict]] = []
        for piece in self._scanner.feed(data):
            if self.confused:
                break
            if isinstance(piece, Line):
                verdicts += self._on_line(piece)
            else:
                self._keep(piece)
        return verdicts

    def finish(self, ending: Ending | None) -> Conclusion:
        self._keep(self._scanner.held)
        last = self._open
        if self.confused:
            return Conclusion(in_doubt=self.cases[: max(self._opened, 1)])
        if last is None and self._summarised and self._environment_lines == 2:
            return self._kept_from_running(ending)
        if last is None or (ending is None and not self._summarised):
            return Conclusion()
        if last.closing is None:
            return self._ended_inside(last, ending)
        verdict = self._verdict(last)
        counts = self._counts + Counter([verdict.outcome])
        if self._passes is not None and self._passes != counts[Outcome.PASSED]:
            return Conclusion(in_doubt=self.cases[: self._opened])
        following = self.cases[self._opened : self._opened + 1]
        if self._in_suite and following and following[0].suite == last.case.suite:
            return Conclusion(in_doubt=(last.case,))  # Nothing runs between those two.
        process = self._process_verdict(ending, counts[Outcome.FAILED])
        return Conclusion([(last.case, verdict)], process=process)

    def _kept_from_running(self, ending: Ending | None) -> Conclusion:
        """By a global environment's set-up. GoogleTest counts them all as passed."""
        printed = self.outside_output
        failed = bool(FAILURE.search(printed))
        verdict = Verdict(Outcome.FAILED if failed else Outcome.SKIPPED, output=printed)
        process = self._process_verdict(ending, failed)
        return Conclusion([(case, verdict) for case in self.cases], process=process)

    def _ended_inside(self, last: _OpenCase, ending: Ending | None) -> Conclusion:
        if ending is None:
            return Conclusion()
        verdict = ending.verdict(self.output)
        # A case that leaves standard output redirected mutes the report, and later ones run unseen.
        if self._opened < len(self.cases) or not (ending.signal or ending.timeout):
            return Conclusion(in_doubt=(last.case,), unless_muted=verdict)
        return Conclusion([(last.case, verdict)])

    def _process_verdict(self, ending: Ending | None, failures: int) -> Verdict | None:
        outside = self.outside_output
        if ending is None:
            return None
        if ending.timeout is not None or ending.signal or not self._summarised:
            return ending.verdict(outside)
        if FAILURE.search(outside):  # As a suite or the environment was torn down.
            return Verdict(Outcome.FAILED, output=outside)
        # A program's own `main` may return 0 whatever happened.
        return None if ending.status in (0, min(failures, 1)) else ending.verdict(outside)

    def _keep(self, printed: bytes) -> None:
        (self._open.printed if self._open and self.inside_case else self._outside).add(printed)

    def _on_line(self, line: Line) -> list[tuple[Case, Verdict]]:
        last, closing = self._open, line.closing
        if self._summarised:
            if line.word == "PASSED" and line.text[:1].isdigit():
                # With a second count, a forked child has run them too.
                self.confused = self._passes is not None or line.cases is None
                self._passes = line.cases
        elif last and closing and closing[0] == _full_name(last.case):
            last.closing = closing[1:]
        elif last and not last.entered and line.word == "RUN":
            if line.text != _full_name(last.case):
                return self._on_stranger()
            self._failed_set_up = self.output if FAILURE.search(self.output) else ""
            last.entered = True
        elif self.inside_case:
            self._keep(line.raw)
        elif line.word == "RUN" or line.is_suite_start:
            return self._begin_next(line)
        else:
            self._in_suite &= not line.is_suite_end
            self._environment_lines += line.is_environment
            self._summarised = line.is_summary
        return []

    def _begin_next(self, line: Line) -> list[tuple[Case, Verdict]]:
        last, entered = self._open, line.word == "RUN"
        case = self.cases[self._opened] if self._opened < len(self.cases) else None
        if case is None or not _opens(line, case):
            return self._on_stranger()
        if last is None and FAILURE.search(self._outside.text):
            self._failed_environment = self.outside_output
        verdicts = [(last.case, self._verdict(last))] if last else []
        self._counts.update(verdict.outcome for _, verdict in verdicts)
        self._open, self._in_suite = _OpenCase(case, entered=entered), True
        self._opened += 1
        return verdicts

    def _on_stranger(self) -> list[tuple[Case, Verdict]]:
        """A case starts that was not asked for. However the process ends, that is not ours."""
        self.confused, self._open = True, None
        return []

    def _verdict(self, case: _OpenCase) -> Verdict:
        assert case.closing
        outcome, seconds = case.closing
        if outcome is Outcome.SKIPPED and (why := self._failed_set_up or self._failed_environment):
            # GoogleTest calls it skipped, though nobody chose to skip it.
            return Verdict(Outcome.FAILED, seconds, why)
        return Verdict(outcome, seconds, self.output)


def _opens(line: Line, case: Case) -> bool:
    """Whether it starts this case, or its suite."""
    if line.word == "RUN":
        return line.text == _full_name(case)
    return line.text.partition(" from ")[2].partition(", where ")[0] == case.suite


def _full_name(case: Case) -> str:
    return f"{case.suite}.{case.name}"

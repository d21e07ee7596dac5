"""The verdicts in one process's output, checked against its listing, totals and exit status.

A case can print anything, also the reporter's tags. So its verdict counts only once the next case
opens or the totals agree, and what contradicts them puts cases in doubt. Those are to be run again
alone, with the report in a file that only the reporter writes.
"""

from farm.core.cells import Case
from farm.core.output import Ending
from farm.core.results import Outcome, Verdict
from farm.suites.doctest.cases import OpenCase
from farm.suites.doctest.listing import place_of
from farm.suites.doctest.selecting import Invocation, excluding
from farm.suites.doctest.tags import Scanner, Tag
from farm.suites.doctest.wording import in_words
from farm.suites.framework import NO_FILTER, Conclusion, Place, SubcaseFilter
from farm.suites.sanitizers import WatchedCapture, first_report


class Stream:
    def __init__(
        self, invocation: Invocation, subcases: SubcaseFilter = NO_FILTER, *, trusted: bool = False
    ) -> None:
        """A `trusted` stream is a report from a file, and nothing in it is ever in doubt."""
        self.arguments = (*invocation.arguments, *excluding(subcases.excluded))
        self.cases = invocation.cases
        self.numbering = invocation.numbering
        self._invocation = invocation
        self._subcases = subcases
        self._places = invocation.places
        self._trusted = trusted
        self._scanner = Scanner()
        self._outside = WatchedCapture()
        self._open: OpenCase | None = None
        self._opened = 0
        self._failures = 0
        self._totals: Tag | None = None
        self._doubt_from: int | None = None
        self._suite = ""
        self._answer: list[Tag] | None = None
        self.stranger: Place | None = None

    @property
    def current(self) -> Case | None:
        return self._open.case if self._open else None

    @property
    def output(self) -> str:
        return self._open.output if self._open else ""

    @property
    def step(self) -> int:
        return self._opened + (self._totals is not None)

    @property
    def is_whole(self) -> bool:
        return self._totals is not None

    @property
    def confused(self) -> bool:
        return self._doubt_from is not None

    @property
    def outside_output(self) -> str:
        """What was printed before the first case, or after the totals."""
        return in_words(self._outside.text)

    @property
    def inside_case(self) -> bool:
        return self._open is not None and self._open.closing is None

    @property
    def is_exiting(self) -> bool:
        return self._totals is not None and not (self._open and self._open.crashed)

    @property
    def entered_backend(self) -> bool:
        return self._open is not None and self._open.entered_backend

    @property
    def may_be_muted(self) -> bool:
        """Whether later cases could be running unseen, the open one having broken `std::cout`."""
        return self.inside_case and self._opened < len(self.cases) and not self.confused

    def going_on_at(self, first: int) -> "Stream | None":
        rest = self._invocation.without_first(self._opened)
        is_right = self._opened and rest.cases and rest.first == first
        # After a signal from farm, no more of the job's output is believed.
        if not is_right or self.confused or self._answer is not None:
            return None
        return Stream(rest, self._subcases)

    def wants_to_ask(self) -> bool:
        """A reporter that still works will report the signal."""
        if self.may_be_muted:
            self._answer = []
        return self.may_be_muted

    def feed(self, data: bytes) -> list[tuple[Case, Verdict]]:
        verdicts: list[tuple[Case, Verdict]] = []
        for piece in self._scanner.feed(data):
            if self.confused:
                break
            if not isinstance(piece, Tag):
                self._keep(piece)
            elif self._answer is not None:
                self._answer.append(piece)
            elif piece.name == "TestCase" and not piece.empty:
                verdicts += self._on_opening(piece)
            else:
                self._keep(piece.raw)
                self._on_report(piece)
        return verdicts

    def finish(self, ending: Ending | None) -> Conclusion:
        self._keep(self._scanner.held)
        last = self._open
        if self._doubt_from is not None:
            return Conclusion(in_doubt=self.cases[self._doubt_from : max(self._opened, 1)])
        if last is None or (ending is None and self._totals is None):
            return Conclusion()
        if self._answer:
            return self._answered(last, ending, self._answer)
        if last.closing is None or last.crashed:
            return self._ended_inside(last, ending)
        verdict = last.verdict()
        failures = self._failures + (verdict.outcome is Outcome.FAILED)
        if not self._trusted:
            if self._totals is None or self._opened < len(self.cases):
                return Conclusion(in_doubt=(last.case,))
            if self._totals.number("failures") != failures:
                return Conclusion(in_doubt=self.cases)
        # A program's own `main` may return 0 whatever happened.
        if ending is None or (ending.timeout is None and ending.status in (0, min(failures, 1))):
            return Conclusion([(last.case, verdict)])
        return Conclusion([(last.case, verdict)], process=ending.verdict(self.outside_output))

    def _ended_inside(self, last: OpenCase, ending: Ending | None) -> Conclusion:
        if ending is None:
            return Conclusion()
        if self._totals and not self._trusted:
            if not self._counts_up_to_here(self._totals):
                return Conclusion(in_doubt=self.cases[: self._opened])
            if not ending.signal or ending.timeout is not None:
                return Conclusion(in_doubt=(last.case,))
        verdict = last.ended_by(ending)
        exited = not ending.signal and ending.timeout is None
        if not (self._trusted or last.crashed) and (exited or self.may_be_muted):
            return Conclusion(in_doubt=(last.case,), unless_muted=verdict)
        return Conclusion([(last.case, verdict)])

    def _answered(self, last: OpenCase, ending: Ending | None, answer: list[Tag]) -> Conclusion:
        totals = [tag for tag in answer if tag.name == "OverallResultsTestCases"]
        if ending and answer[0].says("crash") and all(map(self._counts_up_to_here, totals)):
            return Conclusion([(last.case, last.ended_by(ending))])
        return Conclusion(in_doubt=(last.case,))

    def _counts_up_to_here(self, totals: Tag) -> bool:
        """doctest's signal handler writes totals, which count the cases up to the signal."""
        counted = totals.number("successes") + totals.number("failures")
        return counted == self._invocation.first - 1 + self._opened

    def _keep(self, printed: bytes) -> None:
        if self._answer:
            return  # The signal is farm's doing.
        if self._open and (self._totals is None or self._open.crashed):
            self._open.printed.add(printed)
        else:
            self._outside.add(printed)

    def _on_opening(self, tag: Tag) -> list[tuple[Case, Verdict]]:
        place, last = place_of(tag, self._suite), self._open
        is_next = self._opened < len(self.cases) and place == self._places[self.cases[self._opened]]
        between_cases = last is None or last.closing is not None
        if is_next and between_cases and not (self._totals or (last and last.crashed)):
            self._open = OpenCase(self.cases[self._opened], tag, self._subcases.allowed)
            self._opened += 1
            if last is None:
                if not first_report(self._outside.text):
                    self._outside = WatchedCapture()
                return []
            verdict = last.verdict()
            self._failures += verdict.outcome is Outcome.FAILED
            return [(last.case, verdict)]
        self._keep(tag.raw)
        if between_cases and not is_next:
            self.stranger = place
        if is_next or between_cases:
            # If this is the true opening of a case that seemed open, the one before it lied.
            opened = enumerate(self.cases[: self._opened])
            earlier = (n for n, case in opened if self._places[case] == place)
            self._doubt(next(earlier, self._opened) - 1)
        return []

    def _on_report(self, tag: Tag) -> None:
        case = self._open
        if tag.name == "TestSuite" and (case is None or case.closing is not None):
            self._suite = tag.attributes.get("name", "")
        if case is None:
            return
        closes = tag.name == "OverallResultsAsserts" and "duration" in tag.attributes
        if case.closing is not None and (closes or tag.name == "Exception"):
            # The first closing was false, or a forked child's. In a file, the last one counts.
            self._doubt(self._opened - 1)
            case.closing, case.crashed, self._totals = None, False, None
        if closes:
            case.closing = tag
        elif tag.name == "Exception":
            case.note_exception(tag.says("crash"))
        elif tag.name == "SubCase":
            case.enter_subcase(tag.attributes.get("name", ""))
        elif tag.name == "/SubCase":
            case.leave_subcase()
        elif tag.name == "OverallResultsTestCases" and case.closing is not None:
            self._totals = tag

    def _doubt(self, position: int) -> None:
        if not self._trusted:
            self._doubt_from = max(position, 0)

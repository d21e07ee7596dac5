"""One case's tags and output, and the verdict that they add up to."""

from msgspec import Struct, field
from msgspec.structs import replace

from farm.core.backends import lacks_any_backend
from farm.core.cells import Case
from farm.core.output import Ending
from farm.core.results import Outcome, Subcases, Verdict
from farm.suites.doctest.tags import Tag
from farm.suites.doctest.wording import in_words
from farm.suites.sanitizers import WatchedCapture

_DEEPEST_SUBCASE = 100


class OpenCase(Struct):
    case: Case
    opening: Tag
    backends: tuple[str, ...] = ()
    """The backends' subcases that it may enter."""
    printed: WatchedCapture = field(default_factory=WatchedCapture)
    threw: bool = False
    crashed: bool = False
    closing: Tag | None = None
    entered_backend: bool = False
    _open_subcases: list[tuple[str, bool]] = []
    """Each with whether it lies in a backend's subcase, or has entered one."""
    _threw_with_backend: bool = False
    _threw_in: tuple[str, ...] = ()
    _last_entered: tuple[str, ...] = ()

    def enter_subcase(self, name: str) -> None:
        around = self._open_subcases
        if name in self.backends:
            self.entered_backend = True
            around[:] = [(outer, True) for outer, _ in around]
        has_backend = name in self.backends or any(outer in self.backends for outer, _ in around)
        around.append((name, has_backend))
        del around[:-_DEEPEST_SUBCASE]
        self._last_entered = tuple(each for each, _ in around)

    def leave_subcase(self) -> None:
        del self._open_subcases[-1:]

    def note_exception(self, crash: bool) -> None:
        """doctest reports one as it leaves a subcase, and again with its text outside them."""
        if not self.threw and self._open_subcases:
            self._threw_in = tuple(name for name, _ in self._open_subcases)
            self._threw_with_backend = self._open_subcases[-1][1]
        elif not self.threw:
            self._threw_with_backend = self.entered_backend
        self.crashed |= crash
        self.threw = True

    @property
    def output(self) -> str:
        return in_words(self.printed.text)

    def verdict(self) -> Verdict:
        """Of a case that ran to its end."""
        assert self.closing is not None
        passed, remark = _judge(self.opening, self.closing, self.threw)
        if "test_case_success" in self.closing.attributes:
            passed = self.closing.says("test_case_success")
        output = "\n".join(filter(None, [self.output, "" if passed else remark]))
        outcome = Outcome.PASSED if passed else Outcome.FAILED
        return self._with_subcases(Verdict(outcome, self.closing.number("duration"), output))

    def ended_by(self, ending: Ending) -> Verdict:
        return self._with_subcases(ending.verdict(self.output))

    @property
    def _has_no_assertion(self) -> bool:
        counts = self.closing.attributes if self.closing else {}
        return counts.get("successes") == counts.get("failures") == "0"

    def _with_subcases(self, verdict: Verdict) -> Verdict:
        if not self.backends and not self.threw:
            return verdict
        refused = (
            self.threw
            and not self._threw_with_backend
            and lacks_any_backend(verdict.output, self.backends)
        )
        failed_checks = bool(self.closing and self.closing.number("failures"))
        ended_in = self._threw_in if refused else ()
        broke_off = verdict.outcome in (Outcome.FAILED, Outcome.CRASHED)
        if broke_off and not (refused or self.entered_backend):
            ended_in = self._last_entered
        subcases = Subcases(
            entered=self.entered_backend,
            refused=refused,
            ended_in=ended_in,
            failed_checks=refused and failed_checks,
            checked_nothing=verdict.outcome is Outcome.PASSED and self._has_no_assertion,
        )
        return replace(verdict, subcases=subcases)


def _judge(opening: Tag, closing: Tag, threw: bool) -> tuple[bool, str]:
    """doctest states a verdict only from 2.4.9 on, and never says why a decorator failed a case."""
    failures, expected = closing.number("failures"), closing.number("expected_failures")
    limit = opening.number("timeout")
    too_slow = 0 < limit < closing.number("duration")
    failed = bool(failures) or threw or too_slow
    if opening.says("should_fail"):
        return failed, "ERROR: it is marked should_fail, and did not fail"
    if failed and opening.says("may_fail"):
        return True, ""
    if expected:
        return failures == expected, f"ERROR: {expected:g} failures expected, {failures:g} found"
    if too_slow:
        return False, f"ERROR: it took longer than its own limit of {limit:g} s"
    return not failed, ""

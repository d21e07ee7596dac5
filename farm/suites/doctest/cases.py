"""One case's tags and output, and the verdict that they add up to."""

from msgspec import Struct, field

from farm.core.cells import Case
from farm.core.output import Capture
from farm.core.results import Outcome, Verdict
from farm.suites.doctest.tags import Tag
from farm.suites.doctest.wording import in_words


class OpenCase(Struct):
    case: Case
    opening: Tag
    printed: Capture = field(default_factory=Capture)
    threw: bool = False
    crashed: bool = False
    closing: Tag | None = None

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
        return Verdict(outcome, self.closing.number("duration"), output)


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
    return not failed, f"ERROR: it took longer than its own limit of {limit:g} s" * too_slow

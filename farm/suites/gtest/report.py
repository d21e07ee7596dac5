"""The XML that GoogleTest writes to a file at its end, read for one case."""

import re

from farm.core.cells import Case
from farm.core.output import Ending
from farm.core.results import Outcome, Verdict
from farm.suites.framework import Conclusion

_SECONDS = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?")
_LONGEST_REPORT = 32_000_000


class Report:
    stranger = None

    def __init__(self, case: Case) -> None:
        self._case = case
        self._xml = bytearray()

    @property
    def is_whole(self) -> bool:
        return self._xml.rstrip().endswith(b"</testsuites>")

    def feed(self, data: bytes) -> None:
        self._xml += data[: _LONGEST_REPORT - len(self._xml)]

    def finish(self, ending: Ending | None) -> Conclusion:
        xml = self._xml.decode(errors="replace")
        run, *elements = xml.partition("<testsuites")[2].split("<testcase")
        own = next(filter(self._is_own, elements), None)
        if not self.is_whole or own is None or _attribute(own, "status") == "notrun":
            return Conclusion()
        # Where a global environment skips, only its start at the epoch shows that a case never ran.
        run_start, case_start = _attribute(run, "timestamp"), _attribute(own, "timestamp")
        unstarted = (
            run_start and case_start is not None and case_start < min(run_start, "1970-01-02")
        )
        skipped = unstarted or _attribute(own, "result") == "skipped"
        outcome = Outcome.SKIPPED if skipped else Outcome.PASSED
        # A failure in a set-up or a tear-down has an element with no name.
        nameless = [each for each in elements if not _attribute(each, "name")]
        if any("<failure " in each for each in (own, *nameless)):
            outcome = Outcome.FAILED
        time = _attribute(own, "time") or ""
        verdict = Verdict(outcome, float(time) if _SECONDS.fullmatch(time) else 0)
        statuses = (0, 1) if "<failure " in xml else (0,)
        if ending is None or (ending.timeout is None and ending.status in statuses):
            return Conclusion([(self._case, verdict)])
        return Conclusion([(self._case, verdict)], process=ending.verdict(""))

    def _is_own(self, element: str) -> bool:
        suite = _attribute(element, "classname")
        return _attribute(element, "name") == self._case.name and suite in (None, self._case.suite)


def _attribute(element: str, name: str) -> str | None:
    found = re.search(f' {name}="([^"]*)"', element.partition(">")[0])
    return unescape(found[1]) if found else None


def unescape(text: str) -> str:
    import html  # Its table of entities is slow to load, and a run of doctest needs none.

    return html.unescape(text)

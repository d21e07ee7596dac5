"""The XML that GoogleTest writes to a file at its end, on one case."""

import re

from farm.core.cells import Case
from farm.core.output import Capture, Ending
from farm.core.results import Outcome, Verdict
from farm.suites.framework import Conclusion

_CASE = re.compile(r'<testcase [^>]*? time="([\d.]+)"')
_STARTS = re.compile(r'(?s)<testsuites [^>]*timestamp="(.*?)".*?<testcase [^>]*timestamp="(.*?)"')


class Report:
    stranger = None

    def __init__(self, case: Case) -> None:
        self._case = case
        self._xml = Capture()

    @property
    def is_whole(self) -> bool:
        return self._xml.text.rstrip().endswith("</testsuites>")

    def feed(self, data: bytes) -> None:
        self._xml.add(data)

    def finish(self, ending: Ending | None) -> Conclusion:
        xml = self._xml.text
        if not (self.is_whole and (case := _CASE.search(xml))):
            return Conclusion()
        # Where a global environment skips, only its start at the epoch shows that a case never ran.
        starts = _STARTS.search(xml)
        unstarted = starts and starts[2] < min(starts[1], "1970-01-02")
        outcome = Outcome.SKIPPED if unstarted or 'result="skipped"' in xml else Outcome.PASSED
        if "<failure " in xml:
            outcome = Outcome.FAILED
        died = ending if ending and (ending.signal or ending.timeout) else None
        verdict = Verdict(outcome, float(case[1]))
        return Conclusion([(self._case, verdict)], process=died.verdict("") if died else None)

"""The XML that GoogleTest writes to a file at its end, on one case."""

import re

from farm.core.cells import Case
from farm.core.output import Capture, Ending
from farm.core.results import Outcome, Verdict
from farm.suites.framework import Conclusion

_SECONDS = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?")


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
        time = _attribute(xml, "testcase", "time")
        if not self.is_whole or time is None:
            return Conclusion()
        # Where a global environment skips, only its start at the epoch shows that a case never ran.
        run_start = _attribute(xml, "testsuites", "timestamp")
        case_start = _attribute(xml, "testcase", "timestamp")
        unstarted = (
            run_start and case_start is not None and case_start < min(run_start, "1970-01-02")
        )
        outcome = Outcome.SKIPPED if unstarted or 'result="skipped"' in xml else Outcome.PASSED
        if "<failure " in xml:
            outcome = Outcome.FAILED
        died = ending if ending and (ending.signal or ending.timeout) else None
        verdict = Verdict(outcome, float(time) if _SECONDS.fullmatch(time) else 0)
        return Conclusion([(self._case, verdict)], process=died.verdict("") if died else None)


def _attribute(xml: str, element: str, name: str) -> str | None:
    """Of the first such element."""
    tag = xml.partition(f"<{element}")[2].partition(">")[0]
    found = re.search(f' {name}="([^"]*)"', tag)
    return found[1] if found else None

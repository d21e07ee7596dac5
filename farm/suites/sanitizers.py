"""The reports that sanitizers print, and what they make of a verdict."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from farm.core.output import Capture, Ending
from farm.core.results import Outcome, Verdict

_REPORT = re.compile(
    r"(?:==ERROR|WARNING): (?P<tool>Address|HWAddress|Leak|Memory|Thread|UndefinedBehavior)"
    r"Sanitizer: (?!failed to intercept)(?P<what>.*)"
    r"|(?:(?<=\d):\d{1,9}|\.[a-z]{1,3}:\d{1,9}|<unknown>|\+0x[\da-f]{1,16}\)): "
    r"runtime error: (?P<undefined>.*)"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME = re.compile(r"(?m)^ +#\d+ (?:0x[\da-f]+ +)?(?:in )?(.{1,1000})")
_MODULE = re.compile(r"\((?:[^()\s]*/)?([^()/\s]+\+0x[\da-f]+)\)")
_SOURCE = re.compile(r"([^/\s:]+:\d+)(?::\d+)?$")
_RUNTIME = re.compile(
    r"libsanitizer/|compiler-rt/|lib(?:hwa|a|l|t|ub)san\.|libclang_rt\.|/include/c\+\+/"
    r"|^(?:__interceptor_|__(?:hwa|a|l|t|m|ub)san_|operator (?:new|delete)\b"
    r"|(?:malloc|calloc|realloc|free|strdup|memcpy|memmove|memset) )"
)
_AFTER_THE_KIND = re.compile(r" (?:on|at) .*| ?[(:].*")
_VALUE = re.compile(r"(?<![\w'])-?(?:0x[\da-f]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?)\b")
_LEAKS = re.compile(r"(?:={65}\n)?==\d+==ERROR: LeakSanitizer: detected memory leaks")
_THREAD_TOTAL = re.compile(r"ThreadSanitizer: reported \d+ warnings")
_LONGEST_REPORT = 4000
_LONGEST_OPENING = 500


class SanitizerReport(NamedTuple):
    tool: str
    """Such as `Address` or `Leak`."""
    kind: str
    place: str
    """The innermost frame that is the program's own, if there is a stack."""

    def __str__(self) -> str:
        """The same for one fault, whatever the addresses and values were."""
        what = f"{self.tool}Sanitizer: {self.kind}"
        return f"{what}, in {self.place}" if self.place else what


class WatchedCapture(Capture):
    """Also keeps the start of a sanitizer's report that falls between the head and the tail."""

    def __init__(self) -> None:
        super().__init__()
        self._recent = b""
        self._report = b""

    def add(self, data: bytes) -> None:
        super().add(data)
        if self._report:
            self._report += data[: max(_LONGEST_REPORT - len(self._report), 0)]
            return
        recent = self._recent + data
        self._recent = recent[-_LONGEST_OPENING:]
        # A case may print gigabytes. One rare letter is found fastest, and `rfind` beats `in`.
        if (b"z" in recent and b"Sanitizer: " in recent) or recent.rfind(b"runtime error: ") >= 0:
            self._report = from_first_report(recent.decode(errors="replace")).encode()

    @property
    def text(self) -> str:
        text = super().text
        if self._report and not first_report(text):
            return f"{text}\n[From what was left out:]\n{self._report.decode(errors='replace')}"
        return text


def from_first_report(text: str) -> str:
    """The text from the line on which a report starts, cut short. Empty if there is none."""
    if "Sanitizer: " not in text and "runtime error: " not in text:
        return ""
    text = _COLOUR.sub("", text)
    if not (found := _REPORT.search(text)):
        return ""
    start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - _LONGEST_OPENING)
    return text[start : start + _LONGEST_REPORT]


def first_report(text: str) -> SanitizerReport | None:
    text = from_first_report(text)
    if not (text and (found := _REPORT.search(text))):
        return None
    if found["tool"] is None:
        location = text.partition(": runtime error: ")[0].rpartition(" ")[2]
        kind = _VALUE.sub("N", found["undefined"].partition(": ")[0])
        return SanitizerReport("UndefinedBehavior", kind[:120].strip(), _source_in(location))
    kind = _AFTER_THE_KIND.sub("", found["what"]).removeprefix("attempting ")
    kind = _VALUE.sub("N", kind.replace("detected memory leaks", "memory leak"))
    frames = _FRAME.findall(text.partition("\nSUMMARY: ")[0])
    own = next((frame for frame in frames if not _RUNTIME.search(frame)), "")
    return SanitizerReport(found["tool"], kind[:120].strip(), _place_of(own))


def failed_if_reported(verdict: Verdict) -> Verdict:
    """UBSan and TSan let a case go on, and its framework then calls it passed."""
    if verdict.outcome in (Outcome.PASSED, Outcome.SKIPPED) and first_report(verdict.output):
        return replace(verdict, outcome=Outcome.FAILED)
    return verdict


def exit_verdict(
    by_status: Verdict | None, outside: str, ending: Ending | None, cases: Iterable[Verdict]
) -> Verdict | None:
    """On a process, given what it printed outside its cases.

    The status cannot tell: a leak makes it 1, as a failed case does, and UBSan leaves it 0.
    """
    if by_status is None:
        if not first_report(outside):
            return None
        if ending and ending.status and ending.timeout is None:
            return ending.verdict(outside)
        return Verdict(Outcome.FAILED, output=outside)
    only_counts_them = "exit_status" in by_status.details and _THREAD_TOTAL.search(outside)
    if only_counts_them and not first_report(outside):
        # TSan's status only sums up its reports, which their cases have.
        return None if any(first_report(case.output) for case in cases) else by_status
    return by_status


def split_at_exit(printed: str) -> tuple[str, str]:
    """What came before a sanitizer's last words at exit, and those."""
    found = _LEAKS.search(printed) or _THREAD_TOTAL.search(printed)
    return (printed[: found.start()], printed[found.start() :]) if found else (printed, "")


def _source_in(location: str) -> str:
    found = _SOURCE.search(location) or _MODULE.search(location)
    return found[1] if found else ""


def _place_of(frame: str) -> str:
    """Without folders, which differ between builds and devices."""
    frame = frame.partition(" (BuildId: ")[0].strip()
    module = _MODULE.search(frame)
    named = (frame[: module.start()] if module else frame).replace("<null>", "").strip()
    if source := _SOURCE.search(named):
        return f"{named.rpartition(' ')[0][:200]} at {source[1]}".removeprefix(" at ")
    return named[:200] or (module[1] if module else "")

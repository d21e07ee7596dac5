"""Finding the cause of a failure in what it printed and how it ended."""

import re
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.endings import ENDINGS, MODELS, cause_of_ending
from farm.analysis.table import GENERAL, HARMLESS, HINTS, SPECIFIC
from farm.core.cells import Kind
from farm.core.criteria import Cause
from farm.core.results import Outcome, Result

BUILT_IN = (*SPECIFIC, *GENERAL, *ENDINGS, *MODELS)

# Users' scripts look for these on a model, whatever lies behind them.
_CONTRACTED = ("reference-failed", "not-delegated", "wrong-output")
_LONGEST_EVIDENCE = 400


class Finding(Struct, frozen=True):
    cause: Cause
    evidence: str = ""
    """The line that matched."""


class Causes:
    def __init__(self, own: Sequence[Cause] = ()) -> None:
        self._own = own
        self._by_id = {cause.id: cause for cause in (*BUILT_IN, *own)}

    def get(self, cause_id: str | None) -> Cause | None:
        return self._by_id.get(cause_id or "")

    def in_text(self, text: str) -> list[Finding]:
        """Every cause whose words are there, the likeliest first."""
        return list(_search([*self._own, *SPECIFIC, *GENERAL], text))

    def ranked(self, ids: Container[str]) -> list[str]:
        """Ids that `in_text` gave, in its order."""
        rows = (*self._own, *SPECIFIC, *GENERAL)
        return list(dict.fromkeys(cause.id for cause in rows if cause.id in ids))

    def is_specific(self, cause_id: str) -> bool:
        """Whether it accounts for a crash that follows it."""
        return any(cause.id == cause_id for cause in (*self._own, *SPECIFIC))

    def of(self, failure: Result) -> Finding | None:
        """None where nothing more is known than the result already says."""
        if failure.case.kind is Kind.PROCESS:
            rows = self._own
        elif failure.case.kind is Kind.TEST and failure.outcome is Outcome.FAILED:
            rows = [*self._own, *SPECIFIC, *GENERAL]
        elif failure.cause in _CONTRACTED[1:]:  # It ran to its end, whatever it printed.
            rows = self._own
        else:
            rows = [*self._own, *SPECIFIC]
        if found := next(_search(rows, failure.output), None):
            return found
        ending = cause_of_ending(failure)
        # A cause that the engine gave stays, unless the ending says whose fault it is.
        return Finding(ending) if ending and (ending.blame or not failure.cause) else None


def is_contracted(cause_id: str | None) -> bool:
    return cause_id in _CONTRACTED


def with_hints(cause: Cause, output: str) -> Cause:
    for cause_id, pattern, hint in HINTS:
        if cause.id == cause_id and re.search(pattern, output):
            cause = replace(cause, remedy=f"{cause.remedy} {hint}")
    return cause


def without_harmless(text: str) -> str:
    for pattern in HARMLESS:
        # A pattern that began with `^.*` would be a hundred times slower.
        *before, rest = re.split(f"{pattern}.*", text)
        text = "".join(part[: part.rfind("\n") + 1] for part in before) + rest
    return text


def _search(rows: Sequence[Cause], text: str) -> Iterator[Finding]:
    text = without_harmless(text)
    for cause in rows:
        for pattern in cause.patterns:
            if match := re.search(pattern, text, re.MULTILINE):
                yield Finding(with_hints(cause, text), _line_of(match))
                break


def _line_of(match: re.Match[str]) -> str:
    start = match.string.rfind("\n", 0, match.start()) + 1
    start = max(start, match.end() - _LONGEST_EVIDENCE)
    return match.string[start : start + _LONGEST_EVIDENCE].partition("\n")[0].strip()

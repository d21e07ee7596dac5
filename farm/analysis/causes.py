"""Finding the cause of a failure in what it printed and how it ended."""

import re
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis import patterns
from farm.analysis.endings import COMPILED_FOR_ANOTHER, ENDINGS, MODELS, cause_of_ending
from farm.analysis.evidence import evidence_in, without_harmless
from farm.analysis.sanitizers import SANITIZERS, sanitizer_cause
from farm.analysis.table import GENERAL, HINTS, SPECIFIC, armnn
from farm.core.backends import unknown_backends
from farm.core.cells import Kind
from farm.core.criteria import Cause
from farm.core.results import Outcome, Result

BUILT_IN = (*SANITIZERS, *SPECIFIC, *GENERAL, *ENDINGS, *MODELS)

# Users' scripts look for these on a model, whatever lies behind them.
_CONTRACTED = ("reference-failed", "not-delegated", "wrong-output")
_LONGEST_EVIDENCE = 400
_SHAPES = re.compile(r"\[([\d, ]*)\] != \[([\d, ]*)\]")
_NO_OPENCL_FOUND = re.compile(r"Couldn't find any (?:of the following )?OpenCL")


class CauseMatch(Struct, frozen=True):
    cause: Cause
    evidence: str = ""
    """The line that matched."""


class Causes:
    def __init__(self, own: Sequence[Cause] = ()) -> None:
        self._own = own
        self._by_id = {cause.id: cause for cause in (*BUILT_IN, *own)}
        self.given_up: dict[str, str] = {}
        """Each pattern that a search went without because it is too slow, with its cause's id."""

    def get(self, cause_id: str | None) -> Cause | None:
        return self._by_id.get(cause_id or "")

    def in_text(self, text: str, evidence: str | None = None) -> list[CauseMatch]:
        """Every cause whose words are there, the likeliest first.

        farm's own are looked for only in `evidence`, where that part of the text is given.
        """
        evidence = without_harmless(text) if evidence is None else evidence
        return list(self._search([*SPECIFIC, *GENERAL, *MODELS], text, evidence))

    def ranked(self, ids: Container[str]) -> list[str]:
        """Ids that `in_text` gave, in its order."""
        rows = (*self._own, *SANITIZERS, *SPECIFIC, *GENERAL, *MODELS)
        return list(dict.fromkeys(cause.id for cause in rows if cause.id in ids))

    def is_specific(self, cause_id: str) -> bool:
        """Whether it accounts for a crash that follows it."""
        return any(cause.id == cause_id for cause in (*self._own, *SANITIZERS, *SPECIFIC))

    def of(self, failure: Result) -> CauseMatch | None:
        """None where nothing more is known than the result already says."""
        rows: Sequence[Cause]
        if failure.case.kind is Kind.PROCESS:
            rows = ()
        elif failure.case.kind is Kind.TEST and failure.outcome is Outcome.FAILED:
            rows = [*SPECIFIC, *GENERAL]
        elif failure.cause == "not-delegated":
            rows = [COMPILED_FOR_ANOTHER]
        elif failure.cause == "wrong-output":  # It ran to its end, whatever it printed.
            rows = ()
        else:
            rows = SPECIFIC
        if found := next(self._search(rows, failure.output, evidence_in(failure)), None):
            return found
        ending = cause_of_ending(failure)
        # A cause that the engine gave stays, unless the ending says whose fault it is.
        return CauseMatch(ending) if ending and (ending.blame or not failure.cause) else None

    def _search(
        self, built_in: Sequence[Cause], output: str, evidence: str
    ) -> Iterator[CauseMatch]:
        """The user's causes come first, and may rest on a warning."""
        text = without_harmless(output) if self._own else ""
        for cause in self._own:
            if span := self._find_own(cause, text):
                yield CauseMatch(with_hints(cause, text), _line_at(span, text))
        if reported := sanitizer_cause(output):
            yield CauseMatch(*reported)
        for cause in built_in:
            if span := _find_built_in(cause, evidence):
                found = CauseMatch(with_hints(cause, evidence), _line_at(span, evidence))
                yield _narrowed(found, output)

    def _find_own(self, cause: Cause, text: str) -> patterns.Span | None:
        for pattern in cause.patterns:
            try:
                if span := patterns.search(pattern, text):
                    return span
            except patterns.GivenUp:
                self.given_up[pattern] = cause.id
        return None


def is_contracted(cause_id: str | None) -> bool:
    return cause_id in _CONTRACTED


def with_hints(cause: Cause, output: str) -> Cause:
    for cause_id, pattern, hint in HINTS:
        if cause.id == cause_id and re.search(pattern, output):
            cause = replace(cause, remedy=f"{cause.remedy} {hint}")
    return cause


def _narrowed(found: CauseMatch, output: str) -> CauseMatch:
    """Two messages each stand for two causes, which no pattern can tell apart."""
    if found.cause.id == "expanded-dims" and (shapes := _SHAPES.search(found.evidence)):
        given, inferred = (
            [n for n in re.findall(r"\d+", each) if n != "1"] for each in shapes.groups()
        )
        if given != inferred:
            return replace(found, cause=armnn.SHAPE_MISMATCH)
    # Only a build that has GpuAcc looks for OpenCL.
    if (
        found.cause is armnn.BACKEND_MISSING
        and set(unknown_backends(output)) == {"GpuAcc"}
        and _NO_OPENCL_FOUND.search(output)
    ):
        return replace(found, cause=armnn.NO_OPENCL)
    return found


def _find_built_in(cause: Cause, text: str) -> patterns.Span | None:
    for pattern in cause.patterns:
        if match := re.search(pattern, text, re.MULTILINE):
            return match.span()
    return None


def _line_at(span: patterns.Span, text: str) -> str:
    start = max(text.rfind("\n", 0, span[0]) + 1, span[1] - _LONGEST_EVIDENCE)
    return text[start : start + _LONGEST_EVIDENCE].partition("\n")[0].strip()

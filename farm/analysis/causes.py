"""Finding the cause of a failure in what it printed and how it ended.

Libraries look for optional parts, and report each that is not there in the very words that they
use for a fatal lack. Only the rest of the line, and what came after it, tell the two apart.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis import patterns
from farm.analysis.endings import ENDINGS, MODELS, cause_of_ending
from farm.analysis.sanitizers import SANITIZERS, sanitizer_cause
from farm.analysis.table import (
    AT_START,
    AT_WORK,
    BACKEND_MISSING,
    CANNOT_LOAD,
    GENERAL,
    HARMLESS,
    HINTS,
    NO_OPENCL,
    SHAPE_MISMATCH,
    SPECIFIC,
)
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
_WARNING = re.compile(
    r"(?<![\w/.-])(?i:(?:warn(?:ing)?|info|verbose|debug) ?[:\]]"
    r"|(?:optional|ignor(?:ed|ing)|skipp(?:ed|ing)|falling back|continuing)(?![\w/-]))"
    r"|(?:^|\d:? +)[WI](?:\d{4} |/\w| [\w/])"  # The levels of TensorFlow, glog and logcat.
    r"|Can not open OpenCL library on this device|Could not load dynamic library '"
)
_FATAL = re.compile(
    r"error while loading shared libraries|symbol lookup error|CANNOT LINK|\w(?:Error|Exception): "
    r"|what\(\)|THREW exception|FATAL|Fatal|Abort message|No known backend|None of the preferred"
    r"|ethos_u driver|No usable Dispatch"
)
_WENT_ON = (
    r"Created (?:TfLite ArmNN|TensorFlow Lite) ",
    r" delegate created",
    r"Falling back to ",
    r"Replacing \d+ ",
    r"Inference timings",
    r"\) failed to invoke",
    r"ERROR: CHECK\([^\n]{0,200}\[\w+\]",  # A test has outputs to compare.
    *(pattern for cause in AT_WORK for pattern in cause.patterns),
)
_REFERENCE_RUN = re.compile(r"(?ms)^The reference's run printed:.*?(?=^The delegate's run|\Z)")


class Finding(Struct, frozen=True):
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

    def in_text(self, text: str, evidence: str | None = None) -> list[Finding]:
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

    def of(self, failure: Result) -> Finding | None:
        """None where nothing more is known than the result already says."""
        rows: Sequence[Cause]
        if failure.case.kind is Kind.PROCESS:
            rows = ()
        elif failure.case.kind is Kind.TEST and failure.outcome is Outcome.FAILED:
            rows = [*SPECIFIC, *GENERAL]
        elif failure.cause in _CONTRACTED[1:]:  # It ran to its end, whatever it printed.
            rows = ()
        else:
            rows = SPECIFIC
        if found := next(self._search(rows, failure.output, evidence_in(failure)), None):
            return found
        ending = cause_of_ending(failure)
        # A cause that the engine gave stays, unless the ending says whose fault it is.
        return Finding(ending) if ending and (ending.blame or not failure.cause) else None

    def _search(self, built_in: Sequence[Cause], output: str, evidence: str) -> Iterator[Finding]:
        """The user's causes come first, and may rest on a warning."""
        text = without_harmless(output) if self._own else ""
        for cause in self._own:
            if span := self._find_own(cause, text):
                yield Finding(with_hints(cause, text), _line_at(span, text))
        if reported := sanitizer_cause(output):
            yield Finding(*reported)
        for cause in built_in:
            if span := _find_built_in(cause, evidence):
                found = Finding(with_hints(cause, evidence), _line_at(span, evidence))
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


class Sifted(Struct):
    rest: str
    """The text without the lines below."""
    last_words: list[str] = []
    """Complaints after which nothing shows that the program went on."""
    context: list[str] = []
    """Warnings, and complaints that it went on from."""


def sift(text: str) -> Sifted:
    sifted, kept, position = Sifted(""), [], 0
    lines = sorted(set(_lines_of(AT_START, text)))
    went_on_at = last_sign_of_going_on(text) if lines else -1
    for start, end in lines:
        line = text[start:end]
        is_warning = _WARNING.search(line)
        if _FATAL.search(line) and not is_warning:
            continue
        (sifted.context if is_warning or went_on_at > end else sifted.last_words).append(line)
        kept.append(text[position:start])
        position = end
    sifted.rest = "".join([*kept, text[position:]])
    return sifted


def last_sign_of_going_on(text: str) -> int:
    """Where the text last shows that start-up was over, or -1."""
    starts = (match.start() for pattern in _WENT_ON for match in re.finditer(pattern, text))
    return max(starts, default=-1)


def evidence_in(failure: Result) -> str:
    """The part of its output that can say what ended it."""
    output, stage = failure.output, failure.details.get("stage")
    if stage and failure.cause != "reference-failed":  # So that run was a good one.
        output = _REFERENCE_RUN.sub("", output)
    sifted = sift(without_harmless(output))
    died = failure.outcome.ends_its_process and "exit_status" not in failure.details
    if died:
        return sifted.rest
    lines = sifted.last_words
    if stage in ("invoke", "close"):
        lines = []
    elif stage == "prepare":  # The delegate was created, so it has the libraries that it needs.
        lines = [line for line in lines if not any(_lines_of(CANNOT_LOAD, line))]
    reason = sift(without_harmless(failure.details.get("reason", ""))).last_words
    return "\n".join([sifted.rest, *lines, *reason])


def without_harmless(text: str) -> str:
    for pattern in HARMLESS:
        # A pattern that began with `^.*` would be a hundred times slower.
        *before, rest = re.split(f"{pattern}.*", text)
        text = "".join(part[: part.rfind("\n") + 1] for part in before) + rest
    return text


def _lines_of(causes: Iterable[Cause], text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each line that has a pattern of theirs."""
    for cause in causes:
        for pattern in cause.patterns:
            for match in re.finditer(f"{pattern}.*", text):
                yield text.rfind("\n", 0, match.start()) + 1, match.end()


def _narrowed(found: Finding, output: str) -> Finding:
    """Two messages each stand for two causes, which no pattern can tell apart."""
    if found.cause.id == "expanded-dims" and (shapes := _SHAPES.search(found.evidence)):
        given, inferred = (
            [n for n in re.findall(r"\d+", each) if n != "1"] for each in shapes.groups()
        )
        if given != inferred:
            return replace(found, cause=SHAPE_MISMATCH)
    # Only a build that has GpuAcc looks for OpenCL.
    lacks_only_gpu = found.cause is BACKEND_MISSING and {*unknown_backends(output)} == {"GpuAcc"}
    if lacks_only_gpu and _NO_OPENCL_FOUND.search(output):
        return replace(found, cause=NO_OPENCL)
    return found


def _find_built_in(cause: Cause, text: str) -> patterns.Span | None:
    for pattern in cause.patterns:
        if match := re.search(pattern, text, re.MULTILINE):
            return match.span()
    return None


def _line_at(span: patterns.Span, text: str) -> str:
    start = max(text.rfind("\n", 0, span[0]) + 1, span[1] - _LONGEST_EVIDENCE)
    return text[start : start + _LONGEST_EVIDENCE].partition("\n")[0].strip()

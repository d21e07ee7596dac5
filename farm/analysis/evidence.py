"""Which complaints of a program's start-up it went on from, so that they explain nothing.

Libraries look for optional parts, and report each that is not there in the very words that they
use for a fatal lack. Only the rest of the line, and what came after it, tell the two apart.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from farm.analysis.table import AT_START, AT_WORK, HARMLESS, loader
from farm.core.criteria import Cause
from farm.core.results import Result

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
        lines = [line for line in lines if not any(_lines_of(loader.CANNOT_LOAD, line))]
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

"""Picking the few lines of a case's output that say why it failed."""

import re
from collections.abc import Sequence

from farm.core.results import Outcome, Result
from farm.reports.text import printable, shortened

_ASSERTION = re.compile(r"(:\d+:|\(\d+\):) (FATAL )?ERROR: |: Failure$")
_GOOGLETEST_GOES_ON = ("Expected", "Value of", "Failed", "Which is", "C++ exception")
_MAYBE_ASSERTION = re.compile(r"(?m)ERROR: (?<!^ERROR: ).*(?:\n[ \t\x1b].*)*")
_MAYBE_FAILURE = re.compile(r": Failure(?:\n(?!.*: Failure\n).+)*")
_LONGEST_LINE = 200


def lines_of(output: str) -> list[str]:
    """Made printable."""
    text = printable(output).rstrip().lstrip("\n")
    return [line.rstrip().expandtabs(4) for line in text.splitlines()]


def telling_lines(result: Result, limit: int) -> list[str]:
    """A failed case's first assertions; otherwise the last words, which come nearest the end."""
    lines = [line for line in lines_of(result.output) if line]
    assertions = assertions_in(lines) if result.outcome is Outcome.FAILED else []
    chosen = assertions[:limit] or lines[-limit:]
    return [shortened(line, _LONGEST_LINE) for line in chosen]


def assertions_in(lines: Sequence[str]) -> list[str]:
    """Each failed assertion, with the indented lines below it that give its values."""
    kept = []
    inside = False
    for line in lines:
        inside = bool(_ASSERTION.search(line)) or (
            inside and line.startswith((" ", *_GOOGLETEST_GOES_ON))
        )
        if inside:
            kept.append(line)
    return kept


def first_assertions(output: str, limit: int) -> str:
    """About `limit` characters of them. It cleans only those lines, since an output can be long."""
    text = ""
    for match in (_MAYBE_FAILURE if ": Failure\n" in output else _MAYBE_ASSERTION).finditer(output):
        start = output.rfind("\n", 0, match.start()) + 1
        text += "".join(
            f"{line}\n" for line in assertions_in(lines_of(output[start : match.end()]))
        )
        if len(text) > limit + 1:
            return f"{text[:limit]} ..."
    return text.removesuffix("\n")

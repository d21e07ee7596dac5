"""Picking the few lines of a case's output that say why it failed."""

import re
from collections.abc import Sequence

from farm.core.results import Outcome, Result
from farm.reports.text import printable, shortened

_ASSERTION = re.compile(r"(:\d+:|\(\d+\):) (FATAL )?ERROR: ")
_LONGEST_LINE = 200


def output_lines(result: Result) -> list[str]:
    """All of the output, made printable."""
    text = printable(result.output).rstrip().lstrip("\n")
    return [line.rstrip().expandtabs(4) for line in text.splitlines()]


def telling_lines(result: Result, limit: int) -> list[str]:
    """A failed case's first assertions; otherwise the last words, which come nearest the end."""
    lines = [line for line in output_lines(result) if line]
    assertions = assertions_in(lines) if result.outcome is Outcome.FAILED else []
    chosen = assertions[:limit] or lines[-limit:]
    return [shortened(line, _LONGEST_LINE) for line in chosen]


def assertions_in(lines: Sequence[str]) -> list[str]:
    """Each failed assertion, with the indented lines below it that give its values."""
    kept = []
    inside = False
    for line in lines:
        inside = bool(_ASSERTION.search(line)) or (inside and line.startswith(" "))
        if inside:
            kept.append(line)
    return kept

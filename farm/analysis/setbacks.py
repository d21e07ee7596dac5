"""The ways in which a model gets worse while its verdict stays the same.

Each is a change in a diff, and a flag on the stored result. So `--fail-on` can name it, and a
run's exit status needs no other run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from farm.analysis.coverage import coverage_loss, last_coverage
from farm.analysis.slowdowns import describe, slowdown
from farm.core.cells import Cell, Kind
from farm.core.history import Past, PastResult, past_results_of
from farm.core.results import Flag, Result
from farm.core.runs import Run


class Setback(Struct, frozen=True):
    flag: Flag
    before: PastResult
    words: str
    """The whole story, to follow the model's name."""
    figures: Mapping[str, Any]
    """The same for JSON."""

    @property
    def details(self) -> dict[str, Any]:
        return {**self.figures, "summary": self.words}


def setbacks_of(
    now: Result, past_results: Sequence[PastResult], in_series: bool
) -> Iterator[Setback]:
    """`past_results` are the earlier ones, newest first: its series', or else one named run's."""
    if now.case.kind is not Kind.MODEL or not now.outcome.is_verdict:
        return
    if found := slowdown(now, past_results, counts_creep=in_series):
        past_result, comparison = found
        yield Setback(Flag.SLOWER, past_result, describe(comparison), to_builtins(comparison))
    if (before := last_coverage(now, past_results)) and (loss := coverage_loss(now, before)):
        yield Setback(Flag.LESS_DELEGATED, before, str(loss), to_builtins(loss))


def flag_setbacks(run: Run, pasts: Mapping[Cell, Past]) -> Iterator[Result]:
    """The results that have any, each with their flags and with details under the flags' names."""
    for result in run.results:
        past_results = past_results_of(pasts, result.cell, result.case)
        if found := list(setbacks_of(result, past_results, in_series=not run.criteria.baseline)):
            flags = dict.fromkeys([*result.flags, *(each.flag for each in found)])
            details = {**result.details, **{each.flag.value: each.details for each in found}}
            yield replace(result, flags=tuple(flags), details=details)


def setback_summary(result: Result, flag: Flag) -> str:
    """The words that were stored with this flag, if any."""
    return str((result.details.get(flag.value) or {}).get("summary", ""))

"""Fitting a run's output into a page that opens at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from farm.core.results import Result
from farm.reports.content.causes import CauseEntry
from farm.reports.excerpts import first_assertions, lines_of

ROOM_FOR_FAILURES = 4_000_000
ROOM_FOR_THE_REST = 1_000_000
_LONGEST_ASSERTIONS = 2_000


class Shown(NamedTuple):
    output: str
    assertions: str
    cut: bool


class Outputs:
    """Equal outputs count once. Where they do not all fit, the longest lose their middles."""

    def __init__(self, results: Sequence[Result], causes: Sequence[CauseEntry]) -> None:
        failed = {result.output for result in results if result.outcome.is_failure}
        others = {result.output for result in results} - failed
        self._limits = {
            **dict.fromkeys(others, _fair_share(map(len, others), ROOM_FOR_THE_REST)),
            **dict.fromkeys(failed, _fair_share(map(len, failed), ROOM_FOR_FAILURES)),
            **{cause.failures[0].result.output: ROOM_FOR_FAILURES for cause in causes},
        }
        self._shown: dict[str, Shown] = {}

    def of(self, result: Result) -> Shown:
        if result.output not in self._shown:
            self._shown[result.output] = _fitted(result, self._limits[result.output])
        return self._shown[result.output]


def _fitted(result: Result, limit: int) -> Shown:
    whole, cut = result.output, len(result.output) > limit
    kept = _without_middle(whole, limit) if cut else whole
    # An assertion may be in the part that is left out.
    assertions = first_assertions(whole, min(limit, _LONGEST_ASSERTIONS))
    return Shown("\n".join(lines_of(kept)), assertions, cut)


def _without_middle(text: str, limit: int) -> str:
    half = limit // 2
    return f"{text[:half]}\n[...]\n{text[len(text) - half :]}"


def _fair_share(lengths: Iterable[int], room: int) -> int:
    """The highest limit on one length with which they all fit."""
    ascending = sorted(lengths)
    for done, length in enumerate(ascending):
        share = room // (len(ascending) - done)
        if length > share:
            return share
        room -= length
    return max(ascending, default=0)

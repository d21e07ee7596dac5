"""What known.yaml excused, and where it is out of date."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from farm.analysis.expectations import Stale, stale_expectations
from farm.core.results import Flag, Result
from farm.core.runs import Run
from farm.core.words import plural
from farm.reports.wording import places_of


class Excuse(Struct, frozen=True):
    """The results that share one reason in known.yaml."""

    reason: str
    count: str
    """Such as "4 failures" or "1 unexpected pass"."""
    places: Sequence[str]
    cases: Sequence[str]


class Known(Struct, frozen=True):
    failures: Sequence[Excuse]
    unexpected_passes: Sequence[Excuse]
    stale: Sequence[str]
    """Such as "known.yaml:12 is stale: its cases passed (no GELU before 2.9)"."""

    def __bool__(self) -> bool:
        return bool(self.failures or self.unexpected_passes or self.stale)


def known_of(run: Run) -> Known:
    flagged = [result for result in run.results if result.flags]
    return Known(
        _excuses(flagged, Flag.EXPECTED, "failure"),
        _excuses(flagged, Flag.UNEXPECTED_PASS, "unexpected pass"),
        [*map(_in_words, stale_expectations(run))],
    )


def _in_words(stale: Stale) -> str:
    entry = stale.expectation
    return f"{entry.place or 'An entry'} is stale: {stale.why} ({entry.reason})"


def _excuses(results: Sequence[Result], flag: Flag, noun: str) -> list[Excuse]:
    by_reason: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        if flag in result.flags:
            by_reason[result.details.get("known", "no reason given")].append(result)
    return [
        Excuse(reason, plural(len(its), noun), places_of(r.cell for r in its), case_names(its))
        for reason, its in sorted(by_reason.items(), key=lambda item: -len(item[1]))
    ]


def case_names(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(str(result.case) for result in results))

"""What running a build has shown, as plain data for the answer and its JSON."""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from farm.core.words import at_most

CONFIDENCE = 0.99
"""What a whole search aims at."""
RUNS_PER_PROGRESS_LINE = 10
_MOST_NAMED = 3


class Judgement(StrEnum):
    GOOD = "good"
    BAD = "bad"
    NO_EVIDENCE = "no_evidence"


class Evidence(Struct, frozen=True):
    judgement: Judgement
    summary: str
    """One line, such as `Conv crashed (segfault) in 2 of 7 runs`."""
    runs: int = 0
    failures: int = 0
    """The runs that showed what is searched for."""
    cause: str | None = None
    """Of the failure, or of there being no evidence."""
    output: str = ""
    """What the failure printed, or the whole message of what was in the way."""
    ratio: float | None = None
    """In a search for a slowdown, the latency over the good end's."""

    @property
    def sentence(self) -> str:
        return f"{self.summary.rstrip('.')}."


class Ends(Struct, frozen=True):
    differ: bool | None
    """None where farm cannot tell."""
    summary: str
    """Whole sentences: what is searched for, or why there is no search."""
    good: Evidence
    bad: Evidence


class Conclusion(Struct, frozen=True):
    confidence: float
    """That no step of the search was misjudged by chance."""
    sought: tuple[str, ...]
    """What the last build that was judged bad has shown, one line for each case."""
    notes: tuple[str, ...] = ()
    """Sentences, as on the bad end's failures that the answer does not account for."""


class Judge(Protocol):
    """Its methods raise Fault where no device can be had, since no other build would do better."""

    def check_ends(self, good: Path, bad: Path, steps: int) -> Ends:
        """It comes first. `steps` is how many builds the search expects to judge after these."""

    def judge(self, bundle: Path) -> Evidence:
        """Once a build is bad, only those before it may follow. The good end's must still exist."""

    def conclude(self) -> Conclusion: ...


def odds_for_each(steps: int) -> float:
    """How sure the ends and each step must be, for the whole search to reach its confidence."""
    return (steps + 1) / (1 - CONFIDENCE)


def some_of(things: Collection[object]) -> str:
    return "; ".join(at_most([str(each) for each in things], _MOST_NAMED))

"""What a client asks of a server's stored runs, and the answers in a form that JSON can hold."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, Self, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.history import Past, PastResult, RunSummary, Tally, Visit
from farm.core.results import Flag, Outcome
from farm.core.selection import Selection

STORED = "/api/lab/stored"  # GET ?asking=Asking -> Reply

Value = TypeVar("Value")


class _Question(Struct, frozen=True, tag=True, tag_field="question"):
    """Each stands for the like-named method of `StoredRuns`, with a run's id for the run."""


class Load(_Question, frozen=True):
    name: str | None


class IsLive(_Question, frozen=True):
    run: str


class Entries(_Question, frozen=True):
    pass


class Runs(_Question, frozen=True):
    limit: Annotated[int, Meta(ge=0)]
    label: str | None


class Trend(_Question, frozen=True):
    run: str


class PastOf(_Question, frozen=True):
    run: str


class TroubledCases(_Question, frozen=True):
    run: str


class PastOfCases(_Question, frozen=True):
    globs: tuple[str, ...]
    where: Selection
    label: str | None


Question = Load | IsLive | Entries | Runs | Trend | PastOf | TroubledCases | PastOfCases


class Asking(Struct, frozen=True):
    question: Question
    config: str | None = None
    """The name of the config whose runs a label means."""


class Reply(Struct, Generic[Value], frozen=True):
    value: Value
    met_damage: bool = False


class SentSummary(Struct, frozen=True):
    """A key in JSON is a text, so the cells stand apart."""

    summary: RunSummary
    cells: Sequence[tuple[Cell, Tally]]

    @classmethod
    def of(cls, summary: RunSummary) -> Self:
        return cls(replace(summary, cells={}), list(summary.cells.items()))

    def received(self) -> RunSummary:
        return replace(self.summary, cells=dict(self.cells))


class _SentResult(Struct, frozen=True, array_like=True):
    visit: int
    outcome: Outcome
    seconds: float
    flags: tuple[Flag, ...]
    cause: str | None
    details: Mapping[str, Any]


class SentPast(Struct, frozen=True):
    """Thousands of results share a visit, so they give its place in `all_visits`."""

    cell: Cell
    all_visits: Sequence[Visit]
    visits: Sequence[int]
    cases: Sequence[tuple[Case, Sequence[_SentResult]]]

    @classmethod
    def of(cls, cell: Cell, past: Past) -> Self:
        all_visits: list[Visit] = []
        places: dict[int, int] = {}

        def place_of(visit: Visit) -> int:
            if id(visit) not in places:  # It may hold a dict, and so has no hash.
                places[id(visit)] = len(all_visits)
                all_visits.append(visit)
            return places[id(visit)]

        def sent(it: PastResult) -> _SentResult:
            return _SentResult(
                place_of(it.visit), it.outcome, it.seconds, it.flags, it.cause, it.details
            )

        cases = [(case, [*map(sent, past_results)]) for case, past_results in past.cases.items()]
        return cls(cell, all_visits, [*map(place_of, past.visits)], cases)

    def received(self) -> Past:
        def seen(it: _SentResult) -> PastResult:
            visit = self.all_visits[it.visit]
            return PastResult(visit, it.outcome, it.seconds, it.flags, it.cause, it.details)

        return Past(
            [self.all_visits[place] for place in self.visits],
            {case: [*map(seen, past_results)] for case, past_results in self.cases},
        )

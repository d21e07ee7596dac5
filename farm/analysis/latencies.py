"""A model's latency from run to run."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice

from msgspec import Struct

from farm.analysis.coverage import is_same_model
from farm.analysis.diff import as_past
from farm.analysis.speed import Latencies, latencies_of
from farm.core.cells import Case, Cell, Kind
from farm.core.history import Past, PastResult
from farm.core.results import SETBACKS, Flag
from farm.core.runs import Run

CURVE_LENGTH = 30


class Point(Struct, frozen=True):
    run: str
    started: datetime
    revision: str | None
    latency: float | None
    """In seconds. It is the reference's where the run has no delegate."""
    reference_latency: float | None
    speed_up: float | None
    measured: bool
    throttled: str | None
    new_model: bool
    """Whether the model's file differs from the previous point's."""
    flags: Sequence[Flag]
    """Only those that compare it with an earlier run."""


class Curve(Struct, frozen=True):
    cell: Cell
    case: Case
    points: Sequence[Point]
    """Oldest first."""


def points_of(past_results: Sequence[PastResult]) -> list[Point]:
    """The latest, oldest first, from results that are newest first."""
    speeds = ((seen, speed) for seen in past_results if (speed := latencies_of(seen)))
    timed = list(islice(speeds, CURVE_LENGTH))[::-1]
    return [_point(seen, speed, timed[max(at - 1, 0)][0]) for at, (seen, speed) in enumerate(timed)]


def curves_of(run: Run, pasts: Mapping[Cell, Past]) -> list[Curve]:
    """Of the run's models, up to that run. One point alone is no curve."""
    curves = []
    for cell, now in as_past(run).items():
        earlier = pasts.get(cell, Past()).cases
        for case, seen in now.cases.items():
            if case.kind is Kind.MODEL:
                curves.append(Curve(cell, case, points_of([*seen, *earlier.get(case, ())])))
    return sorted((each for each in curves if len(each.points) > 1), key=lambda c: c.case.name)


def _point(seen: PastResult, speed: Latencies, previous: PastResult) -> Point:
    return Point(
        run=seen.visit.run,
        started=seen.visit.started,
        revision=seen.visit.revision,
        latency=speed.latency or speed.reference_latency,
        reference_latency=speed.reference_latency,
        speed_up=speed.speed_up,
        measured=speed.measured,
        throttled=speed.throttled,
        new_model=not is_same_model(seen.details, previous.details),
        flags=[flag for flag in seen.flags if flag in SETBACKS],
    )

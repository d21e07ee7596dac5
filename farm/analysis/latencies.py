"""How fast a model ran, how much faster than in plain TFLite, and how that went from run to run."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice

from msgspec import Struct

from farm.analysis.coverage import is_same_model
from farm.analysis.diff import as_past
from farm.core.cells import Case, Cell, Kind
from farm.core.history import Past, PastResult
from farm.core.results import SETBACKS, Flag, Result
from farm.core.runs import Run
from farm.core.timing import reference_timing_of, throttling_of, timing_of

CURVE_LENGTH = 30


class Latencies(Struct, frozen=True):
    latency: float | None
    """None where the run has no delegate."""
    reference_latency: float | None
    """None where only the delegate can run the model."""
    measured: bool
    """Otherwise a latency is a rough figure, from the invocations that judged the model."""
    throttled: str | None

    @property
    def speed_up(self) -> float | None:
        if not (self.latency and self.reference_latency):
            return None
        return self.reference_latency / self.latency


def latencies_of(result: Result | PastResult) -> Latencies | None:
    """A model that failed has none, since a wrong answer may well be a quick one."""
    if result.outcome.is_failure:
        return None
    details = result.details
    ours, theirs = details.get("latency"), details.get("reference_latency")
    sides = ((ours, timing_of(details)), (theirs, reference_timing_of(details)))
    timings = [timing for latency, timing in sides if latency is not None]
    if not timings:
        return None
    return Latencies(ours, theirs, None not in timings, throttling_of(details))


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

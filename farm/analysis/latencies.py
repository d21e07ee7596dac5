"""A model's latency from run to run."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from farm.analysis.coverage import is_same_model
from farm.analysis.diff import as_past
from farm.core.cells import Case, Cell, Kind
from farm.core.history import Past, Sighting
from farm.core.results import SETBACKS, Flag
from farm.core.runs import Run

CURVE_LENGTH = 30


class Point(Struct, frozen=True):
    run: str
    started: datetime
    revision: str | None
    latency: float
    """In seconds, as is the reference's."""
    reference_latency: float | None
    speed_up: float | None
    rough: bool
    """Whether it was only noted while the model was judged, with other work going on."""
    new_model: bool
    """Whether the model's file differs from the previous point's."""
    flags: Sequence[Flag]
    """Only those that compare it with an earlier run."""


class Curve(Struct, frozen=True):
    cell: Cell
    case: Case
    points: Sequence[Point]
    """Oldest first."""


def points_of(sightings: Sequence[Sighting]) -> list[Point]:
    """The latest, oldest first, from sightings that are newest first."""
    timed = [each for each in sightings if each.details.get("latency")][:CURVE_LENGTH][::-1]
    return [
        _point(seen, previous) for seen, previous in zip(timed, timed[:1] + timed, strict=False)
    ]


def curves_of(run: Run, pasts: Mapping[Cell, Past]) -> list[Curve]:
    """Of the run's models, up to that run. One point alone is no curve."""
    curves = []
    for cell, now in as_past(run).items():
        earlier = pasts.get(cell, Past()).cases
        for case, seen in now.cases.items():
            if case.kind is Kind.MODEL:
                curves.append(Curve(cell, case, points_of([*seen, *earlier.get(case, ())])))
    return sorted((each for each in curves if len(each.points) > 1), key=lambda c: c.case.name)


def _point(seen: Sighting, previous: Sighting) -> Point:
    latency, reference = seen.details["latency"], seen.details.get("reference_latency")
    return Point(
        run=seen.visit.run,
        started=seen.visit.started,
        revision=seen.visit.revision,
        latency=latency,
        reference_latency=reference,
        speed_up=reference / latency if reference else None,
        rough="timing" not in seen.details,
        new_model=not is_same_model(seen.details, previous.details),
        flags=[flag for flag in seen.flags if flag in SETBACKS],
    )

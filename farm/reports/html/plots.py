"""A model's latency and speed-up over time, laid out for the `plots` macro of plots.html.

Any page can show them, if it has plots.css. They need no script.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from farm.analysis.latencies import Curve, Point
from farm.reports.wording import Tone, latency, places_of, times


class Dot(Struct, frozen=True):
    x: float
    y: float
    """Both are percentages of the plot, from its top left."""
    title: str
    point: Point


class Plot(Struct, frozen=True):
    """Its axis starts at zero, so that noise looks as small as it is."""

    name: str
    latest: str
    top: str
    dots: Sequence[Dot]
    par: float | None
    """The y of a speed-up of 1."""


class Figure(Struct, frozen=True):
    model: str
    place: str
    first: str
    last: str
    tone: Tone
    plots: Sequence[Plot]


def latency_figures(curves: Sequence[Curve]) -> list[Figure]:
    """Those that have just got worse come first."""
    return [_figure(each) for each in sorted(curves, key=lambda each: not each.points[-1].flags)]


def _figure(curve: Curve) -> Figure:
    points = curve.points
    plots = [
        _plot("Latency", points, [each.latency for each in points], latency),
        _plot("Speed-up", points, [each.speed_up for each in points], times, par=1),
    ]
    return Figure(
        model=curve.case.name,
        place=places_of([curve.cell])[0],
        first=f"{points[0].started:%Y-%m-%d}",
        last=f"{points[-1].started:%Y-%m-%d}",
        tone=Tone.BAD if points[-1].flags else Tone.PLAIN,
        plots=[each for each in plots if each],
    )


def _plot(
    name: str,
    points: Sequence[Point],
    values: Sequence[float | None],
    words: Callable[[float], str],
    par: float = 0,
) -> Plot | None:
    known = {position: value for position, value in enumerate(values) if value}
    if not known:
        return None
    top, steps = max(par, *known.values()), max(len(points) - 1, 1)

    def y(value: float) -> float:
        return round(100 - 100 * value / top, 1)

    dots = [
        Dot(round(100 * at / steps, 1), y(value), _title(points[at], words(value)), points[at])
        for at, value in known.items()
    ]
    return Plot(name, words(known[max(known)]), words(top), dots, y(par) if par else None)


def _title(point: Point, value: str) -> str:
    notes = [
        f"{value} in {point.run}",
        point.revision and f"at {point.revision}",
        "" if point.measured else "a rough figure",
        point.throttled and "throttled",
        "a changed model" if point.new_model else "",
        *point.flags,
    ]
    return ", ".join(note for note in notes if note)

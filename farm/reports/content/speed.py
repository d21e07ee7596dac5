"""Each model's latency and speed-up, version by version, and the measurements behind them."""

from collections import defaultdict
from collections.abc import Iterator

from farm.analysis.latencies import latencies_of
from farm.analysis.versions import versions_of
from farm.core.results import Result
from farm.core.runs import Run
from farm.core.timing import Conditions, Timing, reference_timing_of, throttling_of, timing_of
from farm.reports.content.grids import NOTHING, Entry, Grid, version_heading
from farm.reports.content.models import models_that_ran
from farm.reports.wording import Tone, category_of, latency, number, places_of, times, with_variants

_HEADINGS = ("Model", "On", "With", "Median", "Spread", "Repeats", "First", "Memory", "Conditions")


def speed_by_version(run: Run) -> Grid:
    results = models_that_ran(run)
    speeds = list(filter(None, map(latencies_of, results)))
    by_row: defaultdict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    for result in results if speeds else ():
        cell = result.cell
        block = tuple((axis, (value,)) for axis, value in cell.variant)
        place = with_variants(f"{cell.target} {cell.backend}", block)
        by_row[result.case.name, place][cell.tflite] = _speed_entry(result)
    versions = [v for v in versions_of(run) if any(v in row for row in by_row.values())]
    rows = [
        [*map(Entry, labels), *(entries.get(version, NOTHING) for version in versions)]
        for labels, entries in by_row.items()
    ]
    note = "The latency of one invocation."
    if any(speed.speed_up for speed in speeds):
        note = "The latency of one invocation, and the speed-up over plain TFLite."
    if not all(speed.measured for speed in speeds):
        note += " A ~ marks a rough figure, which was not measured alone on its device."
    return Grid("Speed by version", ["Model", "On", *map(version_heading, versions)], rows, 2, note)


def measurements_of(run: Run) -> Grid:
    results = models_that_ran(run)
    rows = [
        [Entry(result.case.name), Entry(places_of([result.cell])[0]), *entries]
        for result in results
        for entries in _measurements(result)
    ]
    note = "The spread is a standard deviation. The first invocation and the warm-up do not count."
    return Grid("Measurements", _HEADINGS, rows, 3, note)


def timing_cautions(run: Run) -> list[str]:
    """What makes the run's latencies less than they seem."""
    results, cautions = models_that_ran(run), []
    throttled = [(each, why) for each in results if (why := throttling_of(each.details))]
    if throttled:
        places = "; ".join(places_of(result.cell for result, _ in throttled))
        cautions.append(f"Timing was throttled on {places}: {throttled[0][1]}.")
    if missed := [each for each in results if "not_timed" in each.details]:
        first = missed[0]
        count = "1 model was" if len(missed) == 1 else f"{len(missed)} models were"
        which = f"{first.case.name} on {places_of([first.cell])[0]}"
        cautions.append(f"{count} not timed ({which}: {first.details['not_timed']}).")
    return cautions


def _speed_entry(result: Result) -> Entry:
    speed = latencies_of(result)
    if speed is None:
        category = category_of(result)
        return Entry(category.words, category.tone) if result.outcome.is_failure else NOTHING
    words = [
        ("" if speed.measured else "~") + latency(speed.latency or speed.reference_latency or 0)
    ]
    if speed.speed_up:
        words.append(times(speed.speed_up))
    if speed.throttled:
        words.append("throttled")
    return Entry(", ".join(words), Tone.DOUBTFUL if speed.throttled else Tone.PLAIN)


def _measurements(result: Result) -> Iterator[list[Entry]]:
    details = result.details
    for who, timing in (("delegate", timing_of(details)), ("TFLite", reference_timing_of(details))):
        if timing:
            yield [*map(Entry, (who, *_figures(timing))), _conditions(timing.conditions)]
    if why := details.get("not_timed"):
        blanks = [Entry("")] * (len(_HEADINGS) - 3)
        yield [*blanks, Entry(f"not timed: {why}", Tone.DOUBTFUL)]


def _figures(timing: Timing) -> list[str]:
    has_spread = timing.repeats > 1 and timing.median
    return [
        latency(timing.median),
        f"{100 * timing.spread / timing.median:.1f}%" if has_spread else "",
        str(timing.repeats),
        latency(timing.first),
        f"{number(timing.peak_memory / 1e6)} MB" if timing.peak_memory else "",
    ]


def _conditions(conditions: Conditions) -> Entry:
    words = [
        conditions.governor,
        f"{conditions.frequency // 10**6} MHz" if conditions.frequency else None,
        f"{conditions.temperature:.0f} C" if conditions.temperature else None,
        f"throttled: {conditions.throttled}" if conditions.throttled else None,
    ]
    tone = Tone.DOUBTFUL if conditions.throttled else Tone.PLAIN
    return Entry(", ".join(filter(None, words)), tone)

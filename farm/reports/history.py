"""The history of cases, for a terminal and as JSON."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import asdict
from rich.console import Console

from farm.analysis.history import Flakiness, History, needed_retry
from farm.analysis.latencies import Point, points_of
from farm.core.history import PastResult
from farm.core.results import Flag, Outcome
from farm.core.words import plural
from farm.reports.ci_commands import inert_json
from farm.reports.json import SCHEMA, cell_json
from farm.reports.page import Page, Span
from farm.reports.wording import latency, result_words, revisions_words, times

STRIP_LENGTH = 30
_BUNDLE_DIGITS = 16
_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "_.-=*#"
_MARKS = {
    Outcome.PASSED: ".",
    Outcome.FAILED: "F",
    Outcome.CRASHED: "C",
    Outcome.TIMEOUT: "T",
    Outcome.SKIPPED: "s",
}
LEGEND = (
    "Oldest first:  . passed  r passed on a retry  F failed  C crashed  T timed out  "
    "k known failure  s skipped"
)


def print_histories(histories: Sequence[History], console: Console) -> None:
    page = Page(console)
    bars = _ASCII_BARS if console.options.ascii_only else _BARS
    for case, its_cells in groupby(histories, lambda history: history.case):
        page.line(str(case), "bold")
        cells = list(its_cells)
        rows = page.table([_row(history) for history in cells], right=[1])
        for history, row in zip(cells, rows, strict=True):
            page.spans([("  ", ""), *row])
            for detail in details_of(history):
                page.line(f"    {detail}")
            for line in _latency_plots(points_of(history.past_results), bars):
                page.line(f"    {line}")
        page.line()
    page.line(LEGEND, "dim")


def render_json(histories: Sequence[History]) -> str:
    records = ",\n".join(f"  {inert_json(_history_json(history))}" for history in histories)
    return f'{{"schema": {SCHEMA}, "cases": [\n{records}\n]}}\n'


def past_result_json(seen: PastResult) -> dict[str, Any]:
    return {
        "run": seen.visit.run,
        "started": seen.visit.started.isoformat(timespec="seconds"),
        "bundle": seen.visit.bundle,
        "label": seen.visit.label,
        "revision": seen.visit.revision,
        "outcome": seen.outcome,
        "seconds": seen.seconds,
        "flags": seen.flags,
        "cause": seen.cause,
    }


def mark_of(seen: PastResult) -> str:
    """The one letter that LEGEND explains."""
    if Flag.EXPECTED in seen.flags:
        return "k"
    return "r" if needed_retry(seen.flags) else _MARKS[seen.outcome]


def _row(history: History) -> list[Span]:
    texts = (str(history.cell), _strip(history.past_results), state_of(history))
    return [(text, "red" if history.failures else "") for text in texts]


def _strip(past_results: Sequence[PastResult]) -> str:
    return "".join(map(mark_of, reversed(past_results[:STRIP_LENGTH])))


def state_of(history: History) -> str:
    latest = next((each for each in history.past_results if each.outcome.is_verdict), None)
    return f"{result_words(latest)} in {latest.visit.run}" if latest else "only ever skipped"


def details_of(history: History) -> Iterator[str]:
    if history.failures:
        first, good = history.failures[-1], history.last_good
        bad_run = f"{_when(first)}; {plural(len(history.failures), 'failure')} in a row"
        good_run = _when(good) if good else "none is stored"
        if good and good.visit.bundle and good.visit.bundle == first.visit.bundle:
            good_run += "; the bundle did not change"
        good_revision = good.visit.revision if good else None
        if revisions := revisions_words(first.visit.revision, good_revision):
            yield from (revisions, f"  bad:  {bad_run}", f"  good: {good_run}")
        else:
            yield from (f"first bad: {bad_run}", f"last good: {good_run}")
    if history.flakiness.is_flaky:
        yield _how_flaky(history.flakiness)


def _latency_plots(points: Sequence[Point], bars: str) -> Iterator[str]:
    """A `|` is a change of the model's file."""
    for name, words, values in (
        ("latency", latency, [each.latency for each in points]),
        ("speed-up", times, [each.speed_up for each in points]),
    ):
        if known := [(point, value) for point, value in zip(points, values, strict=True) if value]:
            low, high = min(value for _, value in known), max(value for _, value in known)
            # At least a quarter is spanned, so that noise does not fill the height.
            step = max(high - low, high / 4) / (len(bars) - 1)
            plot = "".join(
                ("|" if point.new_model else "") + bars[-1 - round((high - value) / step)]
                for point, value in known
            )
            last, now = known[-1]
            about = "" if last.measured else "~"
            yield f"{name:<8} {plot}  {words(low)} to {words(high)}, now {about}{words(now)}"


def _when(seen: PastResult) -> str:
    visit = seen.visit
    bundle = f", bundle {visit.bundle[:_BUNDLE_DIGITS]}" if visit.bundle else ""
    return f"run {visit.run} on {visit.started:%Y-%m-%d}{bundle}"


def _how_flaky(flakiness: Flakiness) -> str:
    signs = [
        f"{plural(flakiness.flips, 'flip')} with the same bundle" if flakiness.flips else "",
        f"{flakiness.retried} passed on a retry" if flakiness.retried else "",
    ]
    return f"flaky: in {plural(flakiness.verdicts, 'verdict')}, {' and '.join(filter(None, signs))}"


def _point_json(point: Point) -> dict[str, Any]:
    return {**asdict(point), "started": point.started.isoformat(timespec="seconds")}


def _history_json(history: History) -> dict[str, Any]:
    return {
        **cell_json(history.cell),
        **asdict(history.case),
        "failures_in_a_row": len(history.failures),
        "first_bad": past_result_json(history.failures[-1]) if history.failures else None,
        "last_good": past_result_json(history.last_good) if history.last_good else None,
        "flaky": history.flakiness.is_flaky,
        "flakiness": asdict(history.flakiness),
        "recent": [
            past_result_json(each) for each in reversed(history.past_results[:STRIP_LENGTH])
        ],
        "latencies": [_point_json(each) for each in points_of(history.past_results)],
    }

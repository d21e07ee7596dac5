"""Each model's figures, in each cell in which it ran."""

from collections.abc import Mapping
from typing import Any

from farm.analysis.versions import version_order
from farm.core.cells import Kind
from farm.core.results import NOTHING_COMPARED, Result
from farm.core.runs import Run
from farm.core.timing import throttling_of
from farm.core.words import plural
from farm.reports.content.grids import Entry, Grid
from farm.reports.wording import category_of, how_it_ended, latency, number, places_of

_HEADINGS = ("Model", "On", "Result", "Delegated", "Error", "Located", "Latency")


def models_of(run: Run) -> Grid:
    return Grid("Models", _HEADINGS, [*map(_row, models_that_ran(run))], 2)


def models_that_ran(run: Run) -> list[Result]:
    ran = [
        result
        for result in run.results
        if result.case.kind is Kind.MODEL
        and (result.outcome.is_verdict or result.cause == NOTHING_COMPARED)
    ]
    ran.sort(
        key=lambda r: (r.case.name, r.cell.target, r.cell.backend, version_order(r.cell.tflite))
    )
    return ran


def figures_of(result: Result) -> list[str]:
    """The delegated share, the error, the operator at fault and the latency. Any may be empty."""
    return [each(result.details) for each in (_delegated, _error, _located, _latency)]


def _row(result: Result) -> list[Entry]:
    return [
        Entry(result.case.name),
        Entry(places_of([result.cell])[0]),
        Entry(how_it_ended(result), category_of(result).tone),
        *map(Entry, figures_of(result)),
    ]


def _delegated(details: Mapping[str, Any]) -> str:
    if details.get("delegated_ops") is None or not details.get("total_ops"):
        return ""
    return f"{details['delegated_ops']}/{details['total_ops']} ops"


def _error(details: Mapping[str, Any]) -> str:
    if details.get("nans"):
        return f"{details['nans']} NaN"
    if details.get("max_error") is None:
        return ""
    error, allowed = details["max_error"], details.get("allowed_error")
    if details.get("error_unit") == "steps":
        words = plural(round(error), "step")
        return words if allowed is None else f"{words} (tolerance {int(allowed)})"
    if allowed is None:
        return number(error, digits=2)
    # An error that is just too large must not read as equal to its tolerance.
    digits = next((n for n in range(2, 9) if number(error, n) != number(allowed, n)), 2)
    return f"{number(error, digits)} (tolerance {number(allowed, digits)})"


def _located(details: Mapping[str, Any]) -> str:
    operator = details.get("first_bad_op")
    return f"{operator['name']} #{operator['index']}" if operator else ""


def _latency(details: Mapping[str, Any]) -> str:
    if not details.get("latency"):
        return ""
    ours, theirs = latency(details["latency"]), details.get("reference_latency")
    words = f"{ours} (TFLite {latency(theirs)})" if theirs else ours
    return f"{words}, throttled" if throttling_of(details) else words

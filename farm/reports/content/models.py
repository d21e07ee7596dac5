"""Each model's figures, in each cell in which it ran."""

from collections.abc import Mapping
from typing import Any

from farm.analysis.versions import age
from farm.core.cells import Kind
from farm.core.results import Result
from farm.core.runs import Run
from farm.reports.content.grids import Entry, Grid
from farm.reports.wording import category_of, how_it_ended, places_of

_HEADINGS = ("Model", "On", "Result", "Delegated", "Error", "Located", "Latency")


def models_of(run: Run) -> Grid:
    ran = [
        result
        for result in run.results
        if result.case.kind is Kind.MODEL and result.outcome.is_verdict
    ]
    ran.sort(key=lambda r: (r.case.name, r.cell.target, r.cell.backend, age(r.cell.tflite)))
    return Grid("Models", _HEADINGS, [*map(_row, ran)], 2)


def _row(result: Result) -> list[Entry]:
    figures = (each(result.details) for each in (_delegated, _error, _located, _latency))
    return [
        Entry(result.case.name),
        Entry(places_of([result.cell])[0]),
        Entry(how_it_ended(result), category_of(result).tone),
        *map(Entry, figures),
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
    return f"{details['max_error']:.2g}" + " steps" * (details.get("error_unit") == "steps")


def _located(details: Mapping[str, Any]) -> str:
    operator = details.get("first_bad_op")
    return f"{operator['name']} #{operator['index']}" if operator else ""


def _latency(details: Mapping[str, Any]) -> str:
    if not details.get("latency") or not details.get("reference_latency"):
        return ""
    ours, theirs = details["latency"] * 1e3, details["reference_latency"] * 1e3
    return f"{ours:.3g} ms (TFLite {theirs:.3g})"

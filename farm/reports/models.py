"""A model's figures in words, and the terminal's table of them."""

from typing import NamedTuple

from farm.core.cells import Kind
from farm.core.results import Outcome, Result
from farm.core.runs import Run
from farm.reports.page import Page
from farm.reports.wording import STYLES, category_of, how_it_ended

_ROWS_SHOWN = 40


class Figures(NamedTuple):
    delegated: str
    error: str
    latency: str
    located: str


def figures_of(result: Result) -> Figures:
    details = result.details
    delegated = error = latency = located = ""
    if details.get("delegated_ops") is not None and details.get("total_ops"):
        delegated = f"{details['delegated_ops']}/{details['total_ops']} ops"
    if details.get("nans"):
        error = f"{details['nans']} NaN"
    elif details.get("max_error") is not None:
        error = f"error {details['max_error']:.2g}" + " steps" * (
            details.get("error_unit") == "steps"
        )
    if details.get("latency") and details.get("reference_latency"):
        ours, theirs = details["latency"] * 1e3, details["reference_latency"] * 1e3
        latency = f"{ours:.3g} ms (TFLite {theirs:.3g})"
    if operator := details.get("first_bad_op"):
        located = f"at {operator['name']} #{operator['index']}"
    return Figures(delegated, error, latency, located)


def print_models(run: Run, page: Page, full: bool) -> None:
    ran = [
        result
        for result in run.results
        if result.case.kind is Kind.MODEL
        and result.outcome not in (Outcome.SKIPPED, Outcome.NOT_RUN)
    ]
    if not ran:
        return
    page.heading("Models")
    ran.sort(key=lambda result: result.case.name)
    shown = ran if full or len(ran) <= _ROWS_SHOWN else [r for r in ran if r.outcome.is_failure]
    shown = shown if full else shown[:_ROWS_SHOWN]
    width = max((len(str(result.cell)) for result in shown), default=0)
    for previous, result in zip([None, *shown], shown, strict=False):
        if previous is None or previous.case != result.case:
            page.line(result.case.name, "bold")
        figures = ", ".join(filter(None, figures_of(result)))
        words = ": ".join(filter(None, [how_it_ended(result), figures]))
        style = STYLES[category_of(result).tone] if result.outcome.is_failure else ""
        page.line(f"  {result.cell!s:{width}}  {words}", style)
    if hidden := len(ran) - len(shown):
        page.line(f"... and {hidden} more results of models: farm report {run.id}", "dim")
    page.line()

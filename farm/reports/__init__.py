"""Stored runs, written out for people and for programs."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from farm.core.errors import UsageError
from farm.core.history import RunSummary
from farm.core.runs import Run

if TYPE_CHECKING:
    from farm.analysis.latencies import Curve

FORMATS = ("terminal", "markdown", "html", "junit", "json")
"""Each is a module of this package with a `render(run)`, imported only when it is asked for."""


def render(
    run: Run, format: str, trend: Sequence[RunSummary] = (), curves: "Sequence[Curve]" = ()
) -> str:
    """The whole report, as the text of a file. `trend` is the runs up to this one, oldest first."""
    if format not in FORMATS:
        raise UsageError(f"There is no report format {format!r}. Choose from {', '.join(FORMATS)}.")
    module = import_module(f"{__name__}.{format}")
    report: str = module.render(run, trend, curves) if format == "html" else module.render(run)
    return report

"""Stored runs, written out for people and for programs."""

from importlib import import_module
from typing import TYPE_CHECKING

from farm.core.errors import UsageError
from farm.core.runs import Run

if TYPE_CHECKING:
    from farm.store import StoredRuns

FORMATS = ("terminal", "markdown", "html", "junit", "json")
"""Each is a module of this package with a `render(run)`, imported only when it is asked for."""


def render(run: Run, format: str, store: "StoredRuns | None" = None) -> str:
    """The whole report, as the text of a file. Given its store, HTML shows earlier runs too."""
    if format not in FORMATS:
        raise UsageError(f"There is no report format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format == "html" and store:
        from farm.reports import comparisons, html

        return html.render(run, comparisons.comparisons_for(run, store))
    report: str = import_module(f"{__name__}.{format}").render(run)
    return report

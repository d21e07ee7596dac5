"""Stored runs, written out for people and for programs."""

from importlib import import_module

from farm.core.errors import UsageError
from farm.core.runs import Run

FORMATS = ("terminal", "json", "junit")
"""Each is a module of this package with a `render(run)`, imported only when it is asked for."""


def render(run: Run, format: str) -> str:
    """The whole report, as the text of a file."""
    if format not in FORMATS:
        raise UsageError(f"There is no report format {format!r}. Choose from {', '.join(FORMATS)}.")
    report: str = import_module(f"{__name__}.{format}").render(run)
    return report

"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from farm.core.history import RunSummary
from farm.core.runs import Run
from farm.reports.html.listing import listing_of
from farm.reports.html.trend import trend_rows
from farm.reports.outline import Grid, outline_of
from farm.reports.outline.grids import Entry, version_heading
from farm.reports.text import printable
from farm.reports.wording import Tone, at_most, blamed, listed, plural

CAUSES_SHOWN = 50
ROWS_SHOWN = 500
NAMES_SHOWN = 20
_ROWS_UNFOLDED = 10


def render(run: Run, trend: Sequence[RunSummary] = ()) -> str:
    """`trend` is the runs up to this one, oldest first."""
    outline = outline_of(run)
    listing = listing_of(run, outline.causes[:CAUSES_SHOWN])
    style, script = _source("base.css") + _source("parts.css"), _source("results.js")
    data = json.dumps(listing.data, ensure_ascii=False, separators=(",", ":"))
    page = _environment().get_template("report.html")
    return page.render(
        outline=outline,
        listing=listing,
        trend=trend_rows(trend),
        policy=(
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        style=Markup(style),
        script=Markup(script),
        # Only a `<` can end a script element, or start a comment in one.
        data=Markup(data.replace("<", r"\u003c")),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "page"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for each in (at_most, blamed, listed, plural, version_heading, worst_first):
        environment.filters[each.__name__] = each
    environment.globals.update(
        CAUSES_SHOWN=CAUSES_SHOWN,
        ROWS_SHOWN=ROWS_SHOWN,
        NAMES_SHOWN=NAMES_SHOWN,
        ROWS_UNFOLDED=_ROWS_UNFOLDED,
    )
    return environment


def worst_first(grid: Grid) -> Sequence[Sequence[Entry]]:
    """So that folding or cutting a long table hides no failure behind a pass."""
    if len(grid.rows) <= _ROWS_UNFOLDED:
        return grid.rows
    return sorted(
        grid.rows,
        key=lambda row: [all(entry.tone is not t for entry in row) for t in (Tone.BAD, Tone.KNOWN)],
    )


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _source(name: str) -> str:
    return files(__name__).joinpath("page", name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

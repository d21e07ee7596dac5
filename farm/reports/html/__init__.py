"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from farm.analysis.latencies import Curve
from farm.core.history import RunSummary
from farm.core.runs import Run
from farm.reports.ci_commands import inert_html
from farm.reports.content import content_of
from farm.reports.content.grids import Entry, Grid, version_heading
from farm.reports.html.listing import listing_of
from farm.reports.html.plots import figures_of
from farm.reports.html.trend import trend_rows
from farm.reports.stacks import stack_lines
from farm.reports.text import printable
from farm.reports.wording import Tone, at_most, blamed, listed, plural, with_variants

CAUSES_SHOWN = 50
ROWS_SHOWN = 500
NAMES_SHOWN = 20
_ROWS_UNFOLDED = 10
_CODE = re.compile(r"(`[^`\n]+`|(?<!\S)--?[A-Za-z][\w=-]*)")


def render(run: Run, trend: Sequence[RunSummary] = (), curves: Sequence[Curve] = ()) -> str:
    """`trend` is the runs up to this one, oldest first."""
    content = content_of(run)
    listing = listing_of(content.run, content.causes[:CAUSES_SHOWN])
    style = "".join(map(_source, ("base.css", "parts.css", "plots.css")))
    script = _source("results.js")
    data = json.dumps(listing.data, ensure_ascii=False, separators=(",", ":"))
    page = _environment().get_template("report.html")
    html = page.render(
        content=content,
        listing=listing,
        trend=trend_rows(trend),
        latencies=figures_of(curves),
        policy=(
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        style=Markup(style),
        script=Markup(script),
        # Only a `<` can end a script element, or start a comment in one.
        data=Markup(data.replace("<", r"\u003c")),
    )
    return inert_html(html)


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
    for each in (
        at_most,
        blamed,
        listed,
        plural,
        split_at_code,
        stack_lines,
        version_heading,
        with_variants,
        worst_first,
    ):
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
    ranks = {Tone.BAD: 0, Tone.KNOWN: 1}
    return sorted(grid.rows, key=lambda row: min(ranks.get(entry.tone, 2) for entry in row))


def split_at_code(text: str) -> list[str]:
    """Every second part is in backticks or is an option, which must not break at its hyphen."""
    return _CODE.split(text)


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _source(name: str) -> str:
    return files(__name__).joinpath("page", name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct

from farm.core.runs import Run
from farm.core.words import at_most, listed, plural
from farm.reports.ci_commands import inert_html
from farm.reports.comparisons import Comparisons
from farm.reports.content import content_of
from farm.reports.content.changes import Movement
from farm.reports.content.diff import diff_content
from farm.reports.content.grids import Entry, Grid, version_heading
from farm.reports.html.links import anchor_of, view, view_of_line
from farm.reports.html.listing import CAUSES_SHOWN, ROWS_SHOWN, listing_of
from farm.reports.html.plots import latency_figures
from farm.reports.html.trend import trend_rows
from farm.reports.stacks import stack_lines
from farm.reports.text import one_line, printable
from farm.reports.wording import Tone, blamed, with_variants

NAMES_SHOWN = 20
STYLES = ("base.css", "parts.css", "plots.css", "narrow.css")
_SCRIPTS = ("copy.js", "search.js", "results.js", "view.js")
_ROWS_UNFOLDED = 10
_LINES_UNFOLDED = 5
_CODE = re.compile(r"(`[^`\n]+`|(?<!\S)--?[A-Za-z][\w=-]*)")


class ServerParts(Struct, frozen=True):
    """What a server adds to a report."""

    nav: Markup = Markup()
    """It comes first in the body."""
    head: Markup = Markup()
    style: str = ""
    script: str = ""
    """A module of its own, which may make requests to the server."""
    history: str = ""
    """The address of a case's history, to whose query `case=NAME` is added."""


_NO_COMPARISONS, _NO_SITE = Comparisons(), ServerParts()


def render(
    run: Run, comparisons: Comparisons = _NO_COMPARISONS, site: ServerParts = _NO_SITE
) -> str:
    content = content_of(run)
    listing = listing_of(content.run, content.causes, content.problems[:ROWS_SHOWN])
    style, script = _code(site)
    data = json.dumps(listing.data, ensure_ascii=False, separators=(",", ":"))
    page = environment().get_template("report.html")
    html = page.render(
        content=content,
        listing=listing,
        diff=comparisons.diff and diff_content(comparisons.diff),
        trend=trend_rows(comparisons.trend),
        latencies=latency_figures(comparisons.curves),
        site=site,
        policy=policy(site),
        style=Markup(style),
        script=Markup(script),
        # Only a `<` can end a script element, or start a comment in one.
        data=Markup(data.replace("<", r"\u003c")),
    )
    return inert_html(html)


def _code(site: ServerParts) -> tuple[str, str]:
    return "".join(map(source, STYLES)) + site.style, "".join(map(source, _SCRIPTS))


def policy(site: ServerParts) -> str:
    """The page's Content-Security-Policy."""
    style, script = _code(site)
    served = f" {digest(site.script)}; connect-src 'self'" if site.script else ""
    return (
        f"default-src 'none'; style-src {digest(style)}; script-src {digest(script)}{served}; "
        "base-uri 'none'; form-action 'none'"
    )


@cache
def environment() -> Environment:
    """It is shared, so a server adds its own templates to an `overlay` of it."""
    shared = Environment(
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
        failing_rows,
        listed,
        one_line,
        plural,
        split_at_code,
        stack_lines,
        version_heading,
        view_of_line,
        with_variants,
        worst_first,
    ):
        shared.filters[each.__name__] = each
    shared.globals.update(
        CAUSES_SHOWN=CAUSES_SHOWN,
        ROWS_SHOWN=ROWS_SHOWN,
        NAMES_SHOWN=NAMES_SHOWN,
        ROWS_UNFOLDED=_ROWS_UNFOLDED,
        LINES_UNFOLDED=_LINES_UNFOLDED,
        anchor_of=anchor_of,
        view=view,
    )
    return shared


def worst_first(grid: Grid) -> Sequence[Sequence[Entry]]:
    """So that folding or cutting a long table hides no failure behind a pass."""
    if len(grid.rows) <= _ROWS_UNFOLDED:
        return grid.rows
    ranks = {Tone.BAD: 0, Tone.KNOWN: 1}
    return sorted(grid.rows, key=lambda row: min(ranks.get(entry.tone, 2) for entry in row))


def failing_rows(rows: Iterable[Iterable[Entry | Movement]]) -> list[int]:
    return [at for at, row in enumerate(rows) if any(each.tone is Tone.BAD for each in row)]


def split_at_code(text: str) -> list[str]:
    """Every second part is in backticks or is an option, which must not break at its hyphen."""
    return _CODE.split(text)


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def source(name: str) -> str:
    return files(__name__).joinpath("page", name).read_text(encoding="utf-8")


def digest(code: str) -> str:
    """How a Content-Security-Policy names this script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"

"""What the pages share: the report's styles and macros, the links at the top, and a policy."""

from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from farm.core.history import RunSummary
from farm.core.runs import ExitStatus
from farm.reports import history, html, runs
from farm.reports.html.links import place_words
from farm.reports.wording import Tone, category_of, how_it_ended, result_words
from farm.server.pages import addresses

_TONES: dict[int, Tone] = {
    ExitStatus.OK: Tone.GOOD,
    ExitStatus.FAILURES: Tone.BAD,
    ExitStatus.INTERNAL_ERROR: Tone.BAD,
}


def page(template: str, status: int = 200, *, refresh: int = 0, **values: object) -> Response:
    """The template extends layout.html. The page renews itself after `refresh` seconds, if any."""
    style = "".join(map(html.source, html.STYLES)) + source("nav.css") + source("site.css")
    script = html.source("copy.js") + source("refresh.js")
    text = rendered(template, style=Markup(style), script=Markup(script), refresh=refresh, **values)
    policy = (
        f"default-src 'none'; style-src {html.digest(style)}; script-src {html.digest(script)}; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
    return with_policy(text, policy, status)


def error_page(status: int, message: str) -> Response:
    title = HTTPStatus(status).phrase
    return page("error.html", status, title=title, message="" if message == title else message)


def with_policy(text: str, policy: str, status: int = 200) -> Response:
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(text, status, headers)


def rendered(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(values))


@cache
def source(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    shared = html.environment()
    assert shared.loader
    own = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), shared.loader]))
    filters = (
        *(runs.counts_of, runs.selection_of, runs.time_taken, standing_of, moment),
        *(history.details_of, history.mark_of, history.state_of),
        *(category_of, how_it_ended, place_words, result_words),
    )
    links = (
        *(addresses.address, addresses.run_address, addresses.series_address),
        *(addresses.cell_address, addresses.result_address, addresses.history_address),
    )
    own.filters = shared.filters | {each.__name__: each for each in filters}
    own.globals = shared.globals | {each.__name__: each for each in links}
    return own


def standing_of(run: RunSummary) -> tuple[str, Tone]:
    tone = Tone.PLAIN if run.live else _TONES.get(run.exit_code, Tone.DOUBTFUL)
    return runs.status_of(run), tone


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}"

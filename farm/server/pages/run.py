"""One run: its report, and its progress while it goes."""

from collections.abc import Sequence

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from farm.core.results import Outcome
from farm.core.runs import CellRecord
from farm.reports import html
from farm.reports.commands import with_whole_commands
from farm.reports.comparisons import comparisons_for
from farm.reports.content.overview import facts_of
from farm.reports.wording import Category, problem_heading, tally
from farm.server.finding import load
from farm.server.pages.addresses import address, run_address
from farm.server.pages.layout import page, rendered, source, with_policy
from farm.server.sources import sources_of

_REFRESH = 2


class Progress(Struct, frozen=True):
    done: int
    planned: int
    is_listed: bool
    """Whether `planned` is all that there will be."""
    counts: Sequence[tuple[int, Category]]


def report(request: Request) -> Response:
    name, sources = request.path_params["name"], sources_of(request)
    with sources.store() as store:
        was_claimed = store.is_live(name)
        run = load(store, name)
        if run.id != name:
            # A label moves on to the next run, and a link that is sent must not.
            return RedirectResponse(run_address(run.id))
        comparisons = comparisons_for(run, store)
        live = was_claimed and not run.finished
        site = html.ServerParts(
            nav=rendered(
                "nav.html", run=run, live=live, refresh=_REFRESH, damaged=store.met_damage
            ),
            style=source("nav.css"),
            script=source("refresh.js") if live else "",
            history=address("/history", config=run.config if store.configs()[1:] else None),
        )
    return with_policy(html.render(run, comparisons, site), html.policy(site))


def live(request: Request) -> Response:
    """It leads to the report once the run has ended, in whatever way."""
    with sources_of(request).store() as store:
        run = with_whole_commands(load(store, request.path_params["name"]))
        if run.finished or not store.is_live(run.id):
            return RedirectResponse(run_address(run.id))
        return page(
            "live.html",
            refresh=_REFRESH,
            subject=run,
            facts=facts_of(run),
            whole=_progress(run.cells),
            cells=[(record.cell, _progress([record])) for record in run.cells],
            problems=[(problem_heading(each), each) for each in (*run.problems, *run.incidents)],
            failures=list(filter(run.is_failed_by, run.results)),
            damaged=store.met_damage,
        )


def _progress(records: Sequence[CellRecord]) -> Progress:
    planned = [result for record in records for result in record.results]
    done = [result for result in planned if result.outcome is not Outcome.NOT_RUN]
    return Progress(len(done), len(planned), all(each.listed for each in records), tally(done))

"""The pages that list runs and series."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from farm.core.history import RunSummary
from farm.server.finding import runs_asked_for
from farm.server.pages.addresses import address
from farm.server.pages.layout import page
from farm.server.sources import sources_of
from farm.store import Store
from farm.store.series import RunEntry

_LATEST_RUNS, _RUNS_IN_A_STRIP = 10, 7
_NEWEST_SERIES, _LONGEST_SERIES = 6, 4
_REFRESH_LIVE, _REFRESH_IDLE = 3, 15

Series = Sequence[RunEntry]
"""The runs of one config and label, newest first."""


class SeriesRow(Struct, frozen=True):
    length: int
    latest: Sequence[RunSummary]


def overview(request: Request) -> Response:
    sources = sources_of(request)
    with sources.store() as store:
        entries = store.entries()
        series = _series_of(entries)
        # However many pull requests have run since, the nights stay in view.
        longest = sorted(series, key=len, reverse=True)[:_LONGEST_SERIES]
        shown = [each for at, each in enumerate(series) if at < _NEWEST_SERIES or each in longest]
        live = store.summaries([entry.id for entry in entries if store.is_live(entry.id)])
        return page(
            "overview.html",
            refresh=_REFRESH_LIVE if live else _REFRESH_IDLE,
            live=[each for each in live if each.live],
            rows=_rows(store, shown),
            latest=store.summaries([entry.id for entry in entries[:_LATEST_RUNS]]),
            series_count=len(series),
            run_count=len(entries),
            several_configs=len(store.configs()) > 1,
            folder=str(sources.state_dir),
            damaged=store.met_damage,
        )


def all_series(request: Request) -> Response:
    with sources_of(request).store() as store:
        series = _series_of(store.entries())
        return page("series.html", series=series, several_configs=len(store.configs()) > 1)


def runs(request: Request) -> Response:
    query = request.query_params
    with sources_of(request).store() as store:
        found, older = runs_asked_for(store, query)
        kept = {key: query.get(key) for key in ("config", "label", "limit")}
        return page(
            "runs.html",
            runs=found,
            label=kept["label"],
            config=kept["config"],
            older=older and address("/runs", **kept, before=older),
            several_configs=len(store.configs()) > 1,
            damaged=store.met_damage,
        )


def _series_of(entries: Sequence[RunEntry]) -> list[Series]:
    """The one that ran last comes first."""
    series: defaultdict[tuple[str | None, str | None], list[RunEntry]] = defaultdict(list)
    for entry in entries:
        series[entry.config, entry.label].append(entry)
    return list(series.values())


def _rows(store: Store, series: Sequence[Series]) -> list[SeriesRow]:
    rows = (
        SeriesRow(len(each), store.summaries([entry.id for entry in each[:_RUNS_IN_A_STRIP]]))
        for each in series
    )
    return [row for row in rows if row.latest]

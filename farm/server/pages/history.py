"""Finding a case, and its verdicts and latencies over time."""

from collections.abc import Sequence

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from farm.analysis.history import History, histories
from farm.analysis.latencies import Curve, points_of
from farm.core.cells import Case
from farm.core.errors import UsageError
from farm.core.selection import Selection, axis_globs, escaped, split_globs
from farm.reports.history import LEGEND, STRIP_LENGTH
from farm.reports.html.plots import latency_figures
from farm.reports.text import one_line
from farm.server.pages.layout import page
from farm.server.sources import sources_of
from farm.store import Store


def history(request: Request) -> Response:
    """Several cases are only named, since a year of each takes a while to read."""
    query = request.query_params
    text = query.get("case", "")
    cases: list[Case] = []
    found: list[History] = []
    mistake = None
    with sources_of(request).store(query.get("config")) as store:
        try:
            cases = _cases_meant(store, text) if text.strip() else []
            if len(cases) == 1:
                found = _histories_of(store, cases[0], query)
        except UsageError as error:
            mistake = sources_of(request).completed(str(error))
        curves = [Curve(each.cell, each.case, points_of(each.past_results)) for each in found]
        return page(
            "history.html",
            400 if mistake else 200,
            query=query,
            configs=store.configs(),
            cases=cases,
            histories=found,
            figures=latency_figures([curve for curve in curves if curve.points[1:]]),
            mistake=mistake,
            legend=LEGEND,
            strip_length=STRIP_LENGTH,
            damaged=store.met_damage,
        )


def _cases_meant(store: Store, text: str) -> list[Case]:
    """One for each name: the whole name as a report shows it, else a glob, else a part of one."""

    def named(globs: Sequence[str]) -> dict[str, Case]:
        return {one_line(str(case)): case for case in store.cases(globs)}

    if exact := named(["*"]).get(text):
        return [exact]
    found = named([text.strip()]) or named([f"*{text.strip()}*"])
    return [found[name] for name in sorted(found)]


def _histories_of(store: Store, case: Case, query: QueryParams) -> list[History]:
    def globs(key: str) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, split_globs(query.get(key, "")))))

    try:
        axes = axis_globs(query.get("axis", "").split())
    except ValueError as error:
        raise UsageError(f"Axis: {error}") from None
    where = Selection(globs("target"), globs("tflite"), globs("backend"), axes=axes)
    label = query.get("label", "").strip() or None
    pasts = store.past_of_cases([escaped(str(case))], where, label)
    found = [each for each in histories(pasts, where) if str(each.case) == str(case)]
    return sorted(found, key=lambda each: not each.failures)

"""Any two runs, compared as `farm diff` does."""

from starlette.requests import Request
from starlette.responses import Response

from farm.analysis.diff import diff_runs
from farm.core.errors import UsageError
from farm.reports.content.diff import diff_content
from farm.server.pages.layout import page
from farm.server.sources import sources_of

_RUNS_OFFERED = 200


def compare(request: Request) -> Response:
    old_name, new_name = (request.query_params.get(key, "").strip() for key in ("old", "new"))
    full = "full" in request.query_params
    old = new = diff = mistake = None
    with sources_of(request).store() as store:
        try:
            if old_name or new_name:
                new = store.load(new_name or None)
                old = store.load(old_name) if old_name else new
                found = diff_runs(new, store.past_of(new) if old.id == new.id else old)
                old, diff = found.against, diff_content(found, full)
        except UsageError as error:
            mistake = sources_of(request).completed(str(error))
        return page(
            "compare.html",
            404 if mistake else 200,
            old_name=old_name,
            new_name=new_name,
            full=full,
            old=old,
            new=new,
            diff=diff,
            mistake=mistake,
            offered=store.entries()[:_RUNS_OFFERED],
            damaged=store.met_damage,
        )

"""From what a request names to stored runs."""

from collections.abc import Sequence

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from farm.core.errors import UsageError
from farm.core.history import RunSummary
from farm.core.runs import Run
from farm.store import Store

_USUAL_LIMIT, _MOST_RUNS = 50, 1000


def load(store: Store, name: str | None) -> Run:
    try:
        return store.load(name)
    except UsageError as error:
        raise HTTPException(404, str(error)) from error


def runs_asked_for(store: Store, query: QueryParams) -> tuple[Sequence[RunSummary], str | None]:
    """Newest first, and the `before` that gives the next ones. An empty label means none."""
    entries = store.entries()
    if before := query.get("before"):
        ids = [entry.id for entry in entries]
        if before not in ids:
            raise HTTPException(404, f"There is no run {before!r} to go on from.")
        entries = entries[ids.index(before) + 1 :]
    label, config, limit = query.get("label"), query.get("config"), _limit(query)
    ids = [
        entry.id
        for entry in entries
        if label in (None, entry.label or "") and config in (None, entry.config or "")
    ]
    return store.summaries(ids[:limit]), ids[limit - 1] if ids[limit:] else None


def _limit(query: QueryParams) -> int:
    text = query.get("limit", str(_USUAL_LIMIT))
    if text not in map(str, range(1, _MOST_RUNS + 1)):
        raise UsageError(f"The limit must be a number from 1 to {_MOST_RUNS}, not {text!r}.")
    return int(text)

"""What a run's page shows of the runs before it."""

import logging
from collections.abc import Sequence

from msgspec import Struct

from farm.analysis.diff import Diff, diff_runs
from farm.analysis.latencies import Curve, curves_of
from farm.core.history import RunSummary
from farm.core.runs import Run
from farm.store import StoredRuns, StoreError


class Comparisons(Struct, frozen=True):
    trend: Sequence[RunSummary] = ()
    """The runs up to this one, oldest first."""
    curves: Sequence[Curve] = ()
    diff: Diff | None = None
    """What `farm diff` says. None where no earlier run has any of its cells."""


def comparisons_for(run: Run, store: StoredRuns) -> Comparisons:
    """Earlier runs that cannot be read cost their parts, and not the report."""
    trend = store.trend(run)
    try:
        pasts = store.past_of(run)
    except StoreError as error:
        logging.getLogger(__name__).warning("The report has no changes and no plots. %s", error)
        return Comparisons(trend)
    has_past = any(past.visits for past in pasts.values())
    return Comparisons(trend, curves_of(run, pasts), diff_runs(run, pasts) if has_past else None)

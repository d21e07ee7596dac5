"""The earlier latencies that a request carries, since the engine knows no store."""

from collections.abc import Sequence

from farm.core.cells import Case, Cell, Kind
from farm.core.runs import Run
from farm.core.speed import EarlierSpeeds, stored_speed
from farm.store import Store


def earlier_speeds(
    cells: Sequence[Cell], names: Sequence[str], run_id: str, baseline: Run | None, store: Store
) -> tuple[EarlierSpeeds, ...]:
    """Those of the baseline and its series, or else those of this run's own series."""
    models = [Case.named(Kind.MODEL, name) for name in names]
    pasts = store.past_of_models(baseline.id if baseline else run_id, cells, models)
    details = {place: [each.details for each in past] for place, past in pasts.items()}
    if baseline:
        details = {
            (result.cell, result.case): [
                result.details,
                *details.get((result.cell, result.case), ()),
            ]
            for result in baseline.results
            if result.cell in cells and stored_speed(result.details)
        }
    return tuple(
        EarlierSpeeds(cell, case.id, speeds, is_baseline=baseline is not None)
        for (cell, case), stored in details.items()
        if (speeds := tuple(filter(None, map(stored_speed, stored))))
    )

"""Writing a run that was read from logs. Each import rewrites it whole, as the latest run."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from farm.core.criteria import Criteria
from farm.core.errors import UsageError
from farm.core.results import Problem
from farm.core.runs import CellRecord, Run
from farm.core.selection import EVERYTHING
from farm.store.database import Database
from farm.store.loading import load_run
from farm.store.writing import insert_run, unused_run_id, unused_run_key

Extend = Callable[[Run | None], tuple[Sequence[CellRecord], Sequence[Problem]]]
"""From the run so far, if there is one, to all that it is to hold."""


def write_logs(
    database: Database,
    name: str | None,
    label: str | None,
    criteria: Criteria,
    now: datetime,
    extend: Extend,
    config: str | None,
    revision: str | None,
) -> str:
    """Call within a write transaction, so that imports made at once all land."""
    now = now.astimezone(UTC)
    run_id = name or unused_run_id(database, now)
    stored = _imported_run(database, run_id)
    cells, problems = extend(stored)
    run_key = unused_run_key(database)
    database.execute("DELETE FROM runs WHERE id = ?", run_id)
    run = Run(
        id=run_id,
        started=now,
        finished=now,
        selection=EVERYTHING,
        cells=cells,
        problems=problems,
        label=label or (stored.label if stored else None),
        imported=True,
        criteria=criteria,
        config=(stored.config if stored else None) or config,
        revision=revision or (stored.revision if stored else None),
    )
    insert_run(database, run_key, run)
    return run_id


def _imported_run(database: Database, run_id: str) -> Run | None:
    rows = database.execute("SELECT imported FROM runs WHERE id = ?", run_id)
    if rows == [[0]]:
        raise UsageError(
            f"{run_id} is a run that farm made, and logs cannot be added to it. "
            "Give --run another name."
        )
    run = load_run(database, run_id) if rows else None
    if database.damage:  # Writing it again would make what is left of it look whole.
        raise UsageError(f"Run {run_id} is damaged. Give --run another name.")
    return run

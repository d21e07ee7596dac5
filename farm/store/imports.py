"""Writing a run that was read from logs. Each import rewrites it whole, as the latest run."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec.structs import asdict

from farm.core.criteria import Criteria
from farm.core.errors import UsageError
from farm.core.events import CaseFinished, CellObserved, IncidentNoted, ProblemFound
from farm.core.results import Problem
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection
from farm.store.criteria import dump_criteria
from farm.store.database import Database
from farm.store.loading import load_run
from farm.store.writing import Writer, unused_run_id, unused_run_key

Extend = Callable[[Run | None], tuple[Sequence[CellRecord], Sequence[Problem]]]
"""From the run so far, if there is one, to all that it is to hold."""


def write_import(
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
    database.execute(
        """INSERT INTO runs
            (run_key, id, started, finished, selection, label, imported, terms, config, revision)
        VALUES (?1, ?2, ?3, ?3, ?4, ?5, 1, ?6, ?7, ?8)""",
        run_key,
        run_id,
        now.isoformat(),
        json.dumps(asdict(Selection())),
        label or (stored.label if stored else None),
        dump_criteria(criteria),
        (stored.config if stored else None) or config,
        revision or (stored.revision if stored else None),
    )
    write_contents(database, run_key, cells, problems)
    return run_id


def write_contents(
    database: Database,
    run_key: int,
    cells: Sequence[CellRecord],
    problems: Sequence[Problem],
    incidents: Sequence[Problem] = (),
) -> None:
    """All that a run holds, at once."""
    writer = Writer(database, run_key)
    for record in cells:
        database.execute(
            """UPDATE run_cells SET (listed, unnamed, loose_output) = (?, ?, ?)
            WHERE run_key = ? AND cell_key = ?""",
            record.listed,
            None if record.unnamed is None else json.dumps(dict(record.unnamed)),
            record.loose_output,
            run_key,
            writer.cell_key(record.cell),
        )
        writer.write(CellObserved(record.cell, record.bundle, record.observed))
        for result in (*record.results, *record.unseen_exits):
            writer.write(CaseFinished(result))
    for problem in problems:
        writer.write(ProblemFound(problem))
    for incident in incidents:
        writer.write(IncidentNoted(incident))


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

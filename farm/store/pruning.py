"""Which runs are old enough to go."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from farm.store.columns import DAMAGE, load_time
from farm.store.database import Database

ALWAYS_KEPT = 30
"""The latest runs stay however old they are, so that a lab that has stood idle keeps its past."""


def old_runs(database: Database, before: datetime) -> list[str]:
    """Never an import, whose log may be gone, nor a run whose age is unreadable."""
    rows = database.execute(
        "SELECT id, started FROM runs WHERE imported = 0 ORDER BY run_key DESC LIMIT -1 OFFSET ?",
        ALWAYS_KEPT,
    )
    old = []
    for run_id, started in rows:
        with suppress(*DAMAGE):
            if load_time(started) < before:
                old.append(run_id)
    return old


def baselines_needed(database: Database, going: Sequence[str]) -> set[str]:
    """Those of the gates that stay, which may still be running or be resumed."""
    rows = database.execute(
        "SELECT id, json_extract(terms, '$.baseline.run') FROM runs WHERE json_valid(terms)"
    )
    gone = set(going)
    return {baseline for run_id, baseline in rows if baseline and run_id not in gone}


def remove_runs(database: Database, ids: Sequence[str]) -> None:
    for run_id in ids:
        database.execute("DELETE FROM runs WHERE id = ?", run_id)

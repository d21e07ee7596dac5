"""Storing a whole run that was made elsewhere, at its place in time."""

from contextlib import suppress
from datetime import datetime
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from farm.core.errors import UsageError
from farm.core.results import Outcome
from farm.core.runs import Run
from farm.store.columns import DAMAGE, load_time
from farm.store.database import Database
from farm.store.loading import load_header, load_run
from farm.store.schema import TABLES_OF_A_RUN
from farm.store.series import has_run
from farm.store.writing import insert_run, unused_run_id

_KEY_STEP = 1 << 16
"""Keys are the order of runs. These are spaced out, so that a late run seldom moves the others."""


class ImportEffect(Enum):
    ADDED = auto()
    UPDATED = auto()
    """It took the place of an earlier state of the same run."""
    ALREADY_STORED = auto()
    OUTDATED = auto()
    """The store has a later state of the same run."""


class ImportedReport(Struct, frozen=True):
    run_id: str
    """Its id here, which is a new one if another run had its own."""
    effect: ImportEffect


def write_report(database: Database, run: Run, live: set[str]) -> ImportedReport:
    """Call within a write transaction. `live` has the ids of the runs that are under way here."""
    starts = _starts(database)
    for _, run_id, started in starts:
        if not _may_be_one_moment(started, run.started):
            continue
        stored = load_run(database, run_id)
        if _findings(stored) == _findings(run):
            return ImportedReport(run_id, ImportEffect.ALREADY_STORED)
        if _is_same_start(stored, run) and _progress(stored) != _progress(run):
            if run_id in live or _progress(stored) > _progress(run):
                return ImportedReport(run_id, ImportEffect.OUTDATED)
            key, _ = load_header(database, run_id)
            database.execute("DELETE FROM runs WHERE run_key = ?", key)
            _write(database, key, replace(run, id=run_id, label=stored.label))
            return ImportedReport(run_id, ImportEffect.UPDATED)
    if has_run(database, run.id):
        run = replace(run, id=unused_run_id(database, run.started))
    after = max((key for key, _, started in starts if started <= run.started), default=0)
    _write(database, _free_key_after(database, after), run)
    return ImportedReport(run.id, ImportEffect.ADDED)


def _starts(database: Database) -> list[tuple[int, str, datetime]]:
    starts = []
    for key, run_id, started in database.execute("SELECT run_key, id, started FROM runs"):
        with suppress(*DAMAGE):
            starts.append((key, run_id, load_time(started)))
    return starts


def _second(time: datetime) -> datetime:
    return time.replace(microsecond=0)


def _may_be_one_moment(one: datetime, other: datetime) -> bool:
    """The first release's reports give times to the second only."""
    return one in (other, _second(other)) or _second(one) == other


def _findings(run: Run) -> object:
    """What any report of a run says of it, whichever release wrote it and wherever."""
    results = [(r.cell, r.case, r.outcome, r.seconds, r.flags, r.attempts) for r in run.results]
    cells = [(each.cell, each.bundle, each.counts) for each in run.cells]
    problems = [(each.target, each.tflite, each.cause) for each in run.problems]
    ending = run.finished and _second(run.finished), run.exit_code
    return run.label, run.selection, ending, cells, results, problems


def _is_same_start(stored: Run, run: Run) -> bool:
    """A start that is known only to the second does not tell one job from another."""
    is_exact = run.started.microsecond != 0
    return is_exact and (stored.started, stored.selection) == (run.started, run.selection)


def _progress(run: Run) -> tuple[int, datetime]:
    """It grows as a run goes on, and when it is resumed."""
    attempts = sum(len(r.attempts) or r.outcome is not Outcome.NOT_RUN for r in run.results)
    return attempts, run.finished or run.started


def _free_key_after(database: Database, key: int) -> int:
    rows = database.execute("SELECT run_key FROM runs WHERE run_key > ? ORDER BY run_key", key)
    later: list[int] = [each for [each] in rows]
    if not later:
        return key + _KEY_STEP
    if later[0] - key > 1:
        return (key + later[0]) // 2
    database.execute("PRAGMA defer_foreign_keys = ON")
    for moved in reversed(later):
        for table in ("runs", *TABLES_OF_A_RUN):
            update = f"UPDATE {table} SET run_key = ? WHERE run_key = ?"
            database.execute(update, moved + _KEY_STEP, moved)
    return key + _KEY_STEP // 2


def _write(database: Database, key: int, run: Run) -> None:
    insert_run(database, key, run)
    if load_run(database, run.id).exit_code != run.exit_code:
        raise UsageError(f"Run {run.id} cannot be stored as its report has it. Nothing was stored.")

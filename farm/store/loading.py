"""Reading a run: its rows become a `Run` again."""

import json
from collections.abc import Sequence
from datetime import datetime

from msgspec import convert
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.results import EXIT_UNSEEN, Attempt, Flag, Outcome, Problem, Result, blame_for
from farm.core.runs import CellRecord, ExitStatus, Run
from farm.core.selection import Selection
from farm.store.cells import cells_of_run
from farm.store.criteria import BLAMES, FLAGS, load_criteria
from farm.store.database import Database

INTERRUPTED = "interrupted"
"""The cause of a case that did not run, where no problem accounts for it."""
_NARROW = (
    *("model-invalid", "backend-missing", "no-opencl"),
    *("case-gone", "lost-in-case", "device-stalls", EXIT_UNSEEN),
)
"""The cases that these problems hold up carry their cause themselves."""


def load_run(database: Database, run_id: str) -> Run:
    """Call within a transaction, so that a run in progress is read at one moment."""
    run_key, run = load_header(database, run_id)
    problems = tuple(dict.fromkeys(_problems(database, run_key, overcome=False)))
    return replace(
        run,
        cells=_cells(database, run_key, problems),
        problems=problems,
        incidents=_problems(database, run_key, overcome=True),
    )


def load_header(database: Database, run_id: str) -> tuple[int, Run]:
    """The run's key, and the run without its cells and problems."""
    [[run_key, started, finished, selection, stopped_with, label, imported, criteria, models]] = (
        database.execute(
            """SELECT run_key, started, finished, selection, stopped_with, label, imported, terms,
            models FROM runs WHERE id = ?""",
            run_id,
        )
    )
    return run_key, Run(
        id=run_id,
        started=datetime.fromisoformat(started),
        finished=datetime.fromisoformat(finished) if finished else None,
        selection=load_selection(selection),
        cells=(),
        problems=(),
        stopped_with=None if stopped_with is None else ExitStatus(stopped_with),
        label=label,
        imported=bool(imported),
        criteria=load_criteria(criteria),
        models=models,
    )


def load_selection(column: str) -> Selection:
    return convert(json.loads(column), Selection)


def load_flags(column: str) -> tuple[Flag, ...]:
    return tuple(FLAGS[flag] for flag in column.split() if flag in FLAGS) if column else ()


def load_unnamed(column: str | None) -> dict[Outcome, int] | None:
    if column is None:
        return None
    return {Outcome(key): count for key, count in json.loads(column).items()}


def _problems(database: Database, run_key: int, overcome: bool) -> tuple[Problem, ...]:
    rows = database.execute(
        """SELECT target, tflite, cause, message, device FROM problems
        WHERE run_key = ? AND overcome = ? ORDER BY position""",
        run_key,
        overcome,
    )
    return tuple(Problem(*row) for row in rows)


def _cells(database: Database, run_key: int, problems: Sequence[Problem]) -> tuple[CellRecord, ...]:
    rows = database.execute(
        """SELECT cell_key, listed, bundle, observed, unnamed, loose_output
        FROM run_cells WHERE run_key = ? ORDER BY position""",
        run_key,
    )
    records, cells = [], cells_of_run(database, run_key)
    for cell_key, listed, bundle, observed, unnamed, loose in rows:
        cell = cells[cell_key]
        results = _results(database, run_key, cell_key, cell, _why_not_run(cell, problems))
        counts = load_unnamed(unnamed)
        record = CellRecord(
            cell, bool(listed), results, bundle, json.loads(observed), counts, loose
        )
        records.append(_with_exits_apart(record))
    return tuple(records)


def _with_exits_apart(record: CellRecord) -> CellRecord:
    exits = [each for each in record.results if each.cause == EXIT_UNSEEN]
    if not exits or record.counts[Outcome.NOT_RUN] == len(exits):
        return record
    others = tuple(each for each in record.results if each.cause != EXIT_UNSEEN)
    return replace(record, results=others, unseen_exits=exits)


def _why_not_run(cell: Cell, problems: Sequence[Problem]) -> str:
    """A problem with this very version comes before one with the target, and the latest first."""
    its = [each for each in problems if each.concerns(cell) and each.cause not in _NARROW]
    its.sort(key=lambda problem: problem.tflite is not None)
    return its[-1].cause if its else INTERRUPTED


def _results(
    database: Database, run_key: int, cell_key: int, cell: Cell, why_not_run: str
) -> tuple[Result, ...]:
    rows = database.execute(
        """SELECT kind, id, binary, suite, name,
            outcome, seconds, cause, blame, flags, attempts, details, output
        FROM results JOIN cases USING (case_key)
        WHERE run_key = ? AND cell_key = ? ORDER BY position""",
        run_key,
        cell_key,
    )
    return tuple(
        Result(
            cell=cell,
            case=Case(Kind(kind), *names),
            outcome=Outcome(outcome),
            seconds=seconds,
            output=output,
            cause=cause or (why_not_run if outcome == Outcome.NOT_RUN else None),
            blame=(
                blame_for(why_not_run)
                if outcome == Outcome.NOT_RUN and not cause
                else BLAMES.get(blame)
            ),
            flags=load_flags(flags),
            details=json.loads(details),
            attempts=_attempts(attempts),
        )
        for kind, *names, outcome, seconds, cause, blame, flags, attempts, details, output in rows
    )


def _attempts(column: str) -> tuple[Attempt, ...]:
    return tuple(
        Attempt(device, Outcome(outcome), seconds)
        for device, outcome, seconds in json.loads(column)
    )

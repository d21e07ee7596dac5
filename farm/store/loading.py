"""Reading a run: its rows become a `Run` again.

A damaged row leaves the run incomplete, and the other rows as they are.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import NO_CRITERIA
from farm.core.results import EXIT_UNSEEN, INTERRUPTED, Outcome, Problem, Result, blame_for
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection
from farm.store import columns
from farm.store.cells import cells_of_run, load_variant
from farm.store.columns import BLAMES, DAMAGE, load_criteria, load_gate
from farm.store.database import Database
from farm.store.lost_rows import has_lost_rows

T = TypeVar("T")

DAMAGED = "store-damaged"
_UNKNOWN_START = datetime.fromtimestamp(0, UTC)
_UNKNOWN_SELECTION = Selection(picked=("a selection that is damaged",))
_NARROW = (
    *("model-invalid", "backend-missing", "no-opencl"),
    *("case-gone", "lost-in-case", "device-stalls", EXIT_UNSEEN),
)
"""The cases that these problems hold up carry their cause themselves."""


def load_run(database: Database, run_id: str, only: Container[Cell] | None = None) -> Run:
    """Call within a transaction, so that a run in progress is read at one moment."""
    run_key, run = load_header(database, run_id)
    problems = tuple(dict.fromkeys(_problems(database, run_key, overcome=False)))
    records = []
    for cell_key, record in load_cells(database, run_key, run_id):
        if only is not None and record.cell not in only:
            continue
        why_not_run = _why_not_run(record.cell, problems)
        results = _results(database, run_key, run_id, cell_key, record.cell, why_not_run)
        records.append(_with_exits_apart(replace(record, results=tuple(results))))
    return replace(
        run,
        cells=tuple(records),
        problems=problems,
        incidents=_problems(database, run_key, overcome=True),
    )


def load_header(database: Database, run_id: str) -> tuple[int, Run]:
    """The run's key, and the run without its cells and problems. If damaged, it is unfinished."""
    [[run_key, started, finished, selection, stopped_with, imported, criteria, *texts]] = (
        database.execute(
            """SELECT run_key, started, finished, selection, stopped_with, imported, terms,
            label, models, config, revision, gate FROM runs WHERE id = ?""",
            run_id,
        )
    )
    label, models, config, revision, gate = texts

    def read(load: Callable[[Any], T], column: object, otherwise: T) -> T:
        try:
            return load(column)
        except DAMAGE:
            database.note_damage(describe_record(run_id))
            return otherwise

    run = Run(
        id=run_id,
        started=read(columns.load_time, started, _UNKNOWN_START),
        finished=None if finished is None else read(columns.load_time, finished, None),
        selection=read(columns.load_selection, selection, _UNKNOWN_SELECTION),
        cells=(),
        problems=(),
        stopped_with=read(columns.load_stop, stopped_with, None),
        label=label,
        imported=read(columns.load_bool, imported, False),
        criteria=read(load_criteria, criteria, NO_CRITERIA),
        models=models,
        config=config,
        revision=revision or _revision_built(database, run_key),
        gate=None if gate is None else read(load_gate, gate, None),
    )
    if has_lost_rows(database, run_key):
        database.note_damage(describe_record(run_id))
    return run_key, replace(run, finished=None) if describe_record(
        run_id
    ) in database.damage else run


def _revision_built(database: Database, run_key: int) -> str | None:
    """The source that its builds recorded, unless they differ."""
    rows = database.execute(
        """SELECT json_extract(observed, '$.source') FROM run_cells
        WHERE run_key = ? AND json_valid(observed)""",
        run_key,
    )
    sources = {str(source) for [source] in rows if source}
    return sources.pop() if len(sources) == 1 else None


def describe_record(run_id: str) -> str:
    return f"Part of the record of run {run_id}"


def load_cells(database: Database, run_key: int, run_id: str) -> Iterator[tuple[int, CellRecord]]:
    """Each with its key, and without its results. If damaged, it is not listed."""
    rows = database.execute(
        """SELECT cell_key, listed, bundle, observed, unnamed, loose_output
        FROM run_cells JOIN cells USING (cell_key) WHERE run_key = ? ORDER BY position""",
        run_key,
    )
    cells = cells_of_run(database, run_key)
    for key, listed, bundle, observed, unnamed, loose in rows:
        record = CellRecord(cells[key], listed=False, bundle=bundle, loose_output=loose)
        try:
            record = replace(
                record,
                listed=columns.load_bool(listed),
                observed=columns.load_observed(observed),
                unnamed=columns.load_unnamed(unnamed),
            )
        except DAMAGE:
            database.note_damage(f"The record of {record.cell} in run {run_id}")
        yield key, record


def _problems(database: Database, run_key: int, overcome: bool) -> tuple[Problem, ...]:
    rows = database.execute(
        """SELECT target, tflite, cause, message, device, variant FROM problems
        WHERE run_key = ? AND (overcome = 1) = ? ORDER BY position""",
        run_key,
        overcome,
    )
    return tuple(
        Problem(target, tflite, cause, message, device, load_variant(database, variant))
        for target, tflite, cause, message, device, variant in rows
    )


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
    database: Database, run_key: int, run_id: str, cell_key: int, cell: Cell, why_not_run: str
) -> Iterator[Result]:
    rows = database.execute(
        """SELECT kind, id, binary, suite, name,
            outcome, seconds, cause, blame, flags, attempts, details, output
        FROM results LEFT JOIN cases USING (case_key)
        WHERE run_key = ? AND cell_key = ? ORDER BY position""",
        run_key,
        cell_key,
    )
    for kind, *names, outcome, seconds, cause, blame, flags, attempts, details, output in rows:
        case = None
        try:
            case = Case(Kind(kind), *names)
            unexplained = outcome == Outcome.NOT_RUN and not cause
            yield Result(
                cell=cell,
                case=case,
                outcome=Outcome(outcome),
                seconds=columns.load_seconds(seconds),
                output=output,
                cause=why_not_run if unexplained else cause or None,
                blame=blame_for(why_not_run) if unexplained else BLAMES.get(blame),
                flags=columns.load_flags(flags),
                details=columns.load_details(details),
                attempts=columns.load_attempts(attempts),
            )
        except DAMAGE:
            case = case or Case(Kind.TEST, *(name or "?" for name in names))
            message = database.note_damage(f"The result of {case} on {cell} in run {run_id}")
            yield Result(cell, case, Outcome.NOT_RUN, output=message, cause=DAMAGED)

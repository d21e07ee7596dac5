"""Writing a run: its events become rows. Call all of this within a write transaction."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import assert_never

from msgspec import to_builtins
from msgspec.structs import asdict

from farm.core.cells import Case, Cell
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    CellListed,
    CellObserved,
    DeviceBusy,
    Event,
    Heartbeat,
    IncidentNoted,
    ModelsRead,
    ProblemFound,
)
from farm.core.gate import Gate
from farm.core.results import Problem, Result
from farm.core.runs import Run
from farm.store.cells import add_cell, dump_variant
from farm.store.database import Database
from farm.store.schema import TABLES_OF_A_RUN
from farm.store.series import has_run


def begin_run(database: Database, run: Run, cells: Sequence[Cell]) -> None:
    """It becomes the latest run, with these cells and no cases yet."""
    run_key = unused_run_key(database)
    insert_run(database, run_key, run)
    writer = Writer(database, run_key)
    for cell in cells:
        writer.cell_key(cell)


def insert_run(database: Database, run_key: int, run: Run) -> None:
    """The run's own row, and all that it holds."""
    row = {
        "run_key": run_key,
        "id": run.id,
        "started": run.started.isoformat(),
        "finished": run.finished.isoformat() if run.finished else None,
        "selection": _json(asdict(run.selection)),
        "stopped_with": run.stopped_with,
        "label": run.label,
        "imported": run.imported,
        "terms": _json(to_builtins(run.criteria)),
        "models": run.models,
        "config": run.config,
        "revision": run.revision,
        "gate": _json(to_builtins(run.gate)) if run.gate else None,
    }
    columns, marks = ", ".join(row), ", ".join("?" * len(row))
    database.execute(f"INSERT INTO runs ({columns}) VALUES ({marks})", *row.values())
    _write_contents(database, run_key, run)


def reopen_run(database: Database, run_id: str) -> None:
    """Its problems are in the past now: any that last will recur."""
    database.execute(
        "UPDATE runs SET finished = NULL, stopped_with = NULL, gate = NULL WHERE id = ?", run_id
    )
    database.execute(
        "UPDATE problems SET overcome = 1 WHERE run_key = (SELECT run_key FROM runs WHERE id = ?)",
        run_id,
    )


class Writer:
    """Writes events within one transaction. The keys it knows would not survive a rollback."""

    def __init__(self, database: Database, run_key: int) -> None:
        self._database = database
        self._execute = database.execute
        self._change = database.change
        self._run_key = run_key
        self._cell_keys: dict[Cell, int] = {}

    def write(self, event: Event) -> None:
        match event:
            case CasesPlanned(cell, cases):
                self._plan(cell, cases)
            case CaseRemoved(cell, case):
                self._execute(
                    """DELETE FROM results WHERE run_key = ? AND cell_key = ?
                        AND case_key = (SELECT case_key FROM cases WHERE id = ?)""",
                    self._run_key,
                    self.cell_key(cell),
                    case.id,
                )
            case CellListed(cell):
                self._execute(
                    "UPDATE run_cells SET listed = 1 WHERE run_key = ? AND cell_key = ?",
                    self._run_key,
                    self.cell_key(cell),
                )
            case CellObserved(cell, bundle, observed):
                self._execute(
                    """UPDATE run_cells
                    SET bundle = coalesce(?, bundle), observed = json_patch(
                        CASE WHEN json_valid(observed) THEN observed ELSE '{}' END, ?)
                    WHERE run_key = ? AND cell_key = ?""",
                    bundle,
                    _json(dict(observed)),
                    self._run_key,
                    self.cell_key(cell),
                )
            case CaseFinished(result):
                self._write_result(result)
            case ProblemFound(problem) | IncidentNoted(problem):
                self._write_problem(problem, overcome=isinstance(event, IncidentNoted))
            case ModelsRead(fingerprint):
                update = "UPDATE runs SET models = ? WHERE run_key = ?"
                self._execute(update, fingerprint, self._run_key)
            case DeviceBusy() | Heartbeat():
                pass
            case _:
                assert_never(event)

    def cell_key(self, cell: Cell) -> int:
        """The cell's key. The cell joins the run if it is not yet part of it."""
        if cell not in self._cell_keys:
            key = add_cell(self._database, cell)
            self._execute(
                "INSERT OR IGNORE INTO run_cells (run_key, cell_key) VALUES (?, ?)",
                self._run_key,
                key,
            )
            self._cell_keys[cell] = key
        return self._cell_keys[cell]

    def _plan(self, cell: Cell, cases: Sequence[Case]) -> None:
        """Give each case a row in the cell, unless it has one."""
        self._change(
            # All runs share this row, so damage to it is mended here.
            """INSERT INTO cases (id, kind, binary, suite, name) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (id) DO UPDATE SET (kind, binary, suite, name) = (?2, ?3, ?4, ?5)
            WHERE (kind, binary, suite, name) != (?2, ?3, ?4, ?5)""",
            ((case.id, case.kind, case.binary, case.suite, case.name) for case in cases),
        )
        cell_key = self.cell_key(cell)
        self._change(
            """INSERT OR IGNORE INTO results (run_key, cell_key, case_key)
            SELECT ?, ?, case_key FROM cases WHERE id = ?""",
            ((self._run_key, cell_key, case.id) for case in cases),
        )

    def _write_result(self, result: Result) -> None:
        update = """UPDATE results
            SET (outcome, seconds, cause, blame, flags, attempts, details, output)
                = (?, ?, ?, ?, ?, ?, ?, ?)
            WHERE run_key = ? AND cell_key = ?
                AND case_key = (SELECT case_key FROM cases WHERE id = ?)"""
        values = (
            *(result.outcome, result.seconds, result.cause, result.blame, " ".join(result.flags)),
            _json([[each.device, each.outcome, each.seconds] for each in result.attempts]),
            *(_json(dict(result.details)), result.output),
            *(self._run_key, self.cell_key(result.cell), result.case.id),
        )
        if not self._change(update, [values]):
            self._plan(result.cell, [result.case])
            self._change(update, [values])

    def _write_problem(self, problem: Problem, overcome: bool) -> None:
        self._execute(
            """INSERT INTO problems
                (run_key, target, tflite, cause, message, device, variant, overcome)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            self._run_key,
            problem.target,
            problem.tflite,
            problem.cause,
            problem.message,
            problem.device,
            dump_variant(problem.variant),
            overcome,
        )


def unused_run_key(database: Database) -> int:
    """Not one that a damaged row names either, or the new run would take that row for its own."""
    [[key]] = database.execute("SELECT coalesce(max(run_key), 0) + 1 FROM runs")
    queries = [f"SELECT 1 FROM {table} WHERE run_key = ? LIMIT 1" for table in TABLES_OF_A_RUN]
    while any(database.execute(query, key) for query in queries):
        key += 1
    return int(key)


def unused_run_id(database: Database, started: datetime) -> str:
    run_id = second = f"{started:%Y%m%d-%H%M%S}"
    ordinal = 1
    while has_run(database, run_id):
        ordinal += 1
        run_id = f"{second}-{ordinal:03}"
    return run_id


_json = json.JSONEncoder(separators=(",", ":")).encode


def write_gate(database: Database, run_id: str, gate: Gate) -> None:
    database.execute("UPDATE runs SET gate = ? WHERE id = ?", _json(to_builtins(gate)), run_id)


def _write_contents(database: Database, run_key: int, run: Run) -> None:
    writer = Writer(database, run_key)
    for record in run.cells:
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
    for problem in run.problems:
        writer.write(ProblemFound(problem))
    for incident in run.incidents:
        writer.write(IncidentNoted(incident))

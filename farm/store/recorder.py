"""Writing a run: its events become rows, a group at a time."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import assert_never

from farm.core.cells import Case, Cell
from farm.core.events import (
    CaseFinished,
    CasesPlanned,
    CellListed,
    CellObserved,
    DeviceBusy,
    Event,
    ProblemFound,
)
from farm.core.results import Problem, Result
from farm.core.runs import ExitStatus
from farm.core.selection import Selection
from farm.core.terms import Terms
from farm.store.database import Database
from farm.store.terms import dump_terms

Clock = Callable[[], datetime]

GROUP_SIZE = 200
"""The most events that wait for a `flush`. It bounds memory, and how long the lock is held."""


class Recorder:
    """The Listener that stores one run. Call it from one thread at a time."""

    def __init__(
        self,
        database: Database,
        selection: Selection,
        cells: Sequence[Cell],
        clock: Clock,
        terms: Terms,
        label: str | None,
    ) -> None:
        self._database = database
        self._clock = clock
        self._pending: list[Event] = []
        started = clock().astimezone(UTC)
        with database.transaction("write"):
            self.run_id = _unused_run_id(database, started)
            [[self._run_key]] = database.execute("SELECT coalesce(max(run_key), 0) + 1 FROM runs")
            database.execute(
                """INSERT INTO runs (run_key, id, started, selection, label, terms)
                VALUES (?, ?, ?, ?, ?, ?)""",
                self._run_key,
                self.run_id,
                started.isoformat(),
                _json(asdict(selection)),
                label,
                dump_terms(terms),
            )
            writer = _Writer(database, self._run_key)
            for cell in cells:
                writer.cell_key(cell)

    def __call__(self, event: Event) -> None:
        if isinstance(event, DeviceBusy):
            return
        self._pending.append(event)
        if len(self._pending) >= GROUP_SIZE:
            self.flush()

    def flush(self) -> None:
        """Commit the waiting events. After a StoreError they still wait, for the next try."""
        if not self._pending:
            return
        with self._database.transaction("write"):
            writer = _Writer(self._database, self._run_key)
            for event in self._pending:
                writer.write(event)
        self._pending.clear()

    def finish(self, stopped_with: ExitStatus | None = None) -> None:
        """End the run. Give `stopped_with` where a signal or a fault in farm cut it short."""
        self.flush()
        with self._database.transaction("write"):
            self._database.execute(
                "UPDATE runs SET finished = ?, stopped_with = ? WHERE run_key = ?",
                self._clock().astimezone(UTC).isoformat(),
                stopped_with,
                self._run_key,
            )


class _Writer:
    """Writes events within one transaction. The keys it knows would not survive a rollback."""

    def __init__(self, database: Database, run_key: int) -> None:
        self._execute = database.execute
        self._run_key = run_key
        self._cell_keys: dict[Cell, int] = {}

    def write(self, event: Event) -> None:
        match event:
            case CasesPlanned(cell, cases):
                for case in cases:
                    self._plan(cell, case)
            case CellListed(cell):
                self._execute(
                    "UPDATE run_cells SET listed = 1 WHERE run_key = ? AND cell_key = ?",
                    self._run_key,
                    self.cell_key(cell),
                )
            case CellObserved(cell, bundle, observed):
                self._execute(
                    """UPDATE run_cells
                    SET bundle = coalesce(?, bundle), observed = json_patch(observed, ?)
                    WHERE run_key = ? AND cell_key = ?""",
                    bundle,
                    _json(dict(observed)),
                    self._run_key,
                    self.cell_key(cell),
                )
            case CaseFinished(result):
                self._write_result(result)
            case ProblemFound(problem):
                self._write_problem(problem)
            case DeviceBusy():
                pass
            case _:
                assert_never(event)

    def cell_key(self, cell: Cell) -> int:
        """The cell's key. The cell joins the run if it is not yet part of it."""
        if cell not in self._cell_keys:
            names = (cell.target, cell.tflite, cell.backend)
            self._execute("INSERT OR IGNORE INTO cells VALUES (NULL, ?, ?, ?)", *names)
            [[key]] = self._execute(
                "SELECT cell_key FROM cells WHERE (target, tflite, backend) = (?, ?, ?)", *names
            )
            self._execute(
                "INSERT OR IGNORE INTO run_cells (run_key, cell_key) VALUES (?, ?)",
                self._run_key,
                key,
            )
            self._cell_keys[cell] = key
        return self._cell_keys[cell]

    def _plan(self, cell: Cell, case: Case) -> tuple[int, int, int]:
        """Give the case a row in the cell unless it has one, and return what identifies it."""
        self._execute(
            "INSERT OR IGNORE INTO cases (id, kind, binary, suite, name) VALUES (?, ?, ?, ?, ?)",
            case.id,
            case.kind,
            case.binary,
            case.suite,
            case.name,
        )
        [[case_key]] = self._execute("SELECT case_key FROM cases WHERE id = ?", case.id)
        row = (self._run_key, self.cell_key(cell), case_key)
        self._execute(
            "INSERT OR IGNORE INTO results (run_key, cell_key, case_key) VALUES (?, ?, ?)", *row
        )
        return row

    def _write_result(self, result: Result) -> None:
        row = self._plan(result.cell, result.case)
        self._execute(
            """UPDATE results
            SET (outcome, seconds, cause, blame, flags, attempts, details, output)
                = (?, ?, ?, ?, ?, ?, ?, ?)
            WHERE (run_key, cell_key, case_key) = (?, ?, ?)""",
            result.outcome,
            result.seconds,
            result.cause,
            result.blame,
            " ".join(result.flags),
            _json([[each.device, each.outcome, each.seconds] for each in result.attempts]),
            _json(dict(result.details)),
            result.output,
            *row,
        )

    def _write_problem(self, problem: Problem) -> None:
        self._execute(
            """INSERT INTO problems (run_key, target, tflite, cause, message, device)
            VALUES (?, ?, ?, ?, ?, ?)""",
            self._run_key,
            problem.target,
            problem.tflite,
            problem.cause,
            problem.message,
            problem.device,
        )


def _unused_run_id(database: Database, started: datetime) -> str:
    run_id = second = f"{started:%Y%m%d-%H%M%S}"
    ordinal = 1
    while database.execute("SELECT 1 FROM runs WHERE id = ?", run_id):
        ordinal += 1
        run_id = f"{second}-{ordinal:03}"
    return run_id


_json = json.JSONEncoder(separators=(",", ":")).encode

"""Cells and cases, which all runs share. No other module knows which columns make up a cell."""

import json
from typing import Any

from msgspec import convert

from farm.core.cells import Case, Cell, Kind, Variant
from farm.store.columns import DAMAGE
from farm.store.database import Database

_COLUMNS = "target, tflite, backend, variant"


def cells_by_key(database: Database) -> dict[int, Cell]:
    """Every cell that any run has had. A lab has few, however long it has run."""
    rows = database.execute(f"SELECT cell_key, {_COLUMNS} FROM cells")
    return _by_key(database, rows)


def keys_by_cell(database: Database) -> dict[Cell, int]:
    return {cell: key for key, cell in cells_by_key(database).items()}


def add_cell(database: Database, cell: Cell) -> int:
    """Gives its key, whether it is new or not."""
    names = (cell.target, cell.tflite, cell.backend, dump_variant(cell.variant))
    database.execute(f"INSERT OR IGNORE INTO cells ({_COLUMNS}) VALUES (?, ?, ?, ?)", *names)
    [[key]] = database.execute(
        f"SELECT cell_key FROM cells WHERE ({_COLUMNS}) = (?, ?, ?, ?)", *names
    )
    return int(key)


def cells_of_run(database: Database, run_key: int) -> dict[int, Cell]:
    """By key, in the run's order."""
    rows = database.execute(
        f"""SELECT cell_key, {_COLUMNS} FROM run_cells JOIN cells USING (cell_key)
        WHERE run_key = ? ORDER BY position""",
        run_key,
    )
    return _by_key(database, rows)


def _by_key(database: Database, rows: list[list[Any]]) -> dict[int, Cell]:
    return {
        key: Cell(target, tflite, backend, load_variant(database, variant))
        for key, target, tflite, backend, variant in rows
    }


def dump_variant(variant: Variant) -> str:
    return json.dumps(dict(variant), sort_keys=True, separators=(",", ":"))


def load_variant(database: Database, column: str) -> Variant:
    """A damaged one equals no other, so that its results are not taken for another cell's."""
    try:
        return tuple(convert(json.loads(column), dict[str, str]).items())
    except DAMAGE:
        database.note_damage(f"The variant {column!r}")
        return (("damaged", str(column)),)


def cases_by_key(database: Database) -> dict[int, Case]:
    rows = database.execute("SELECT case_key, kind, id, binary, suite, name FROM cases")
    cases = {}
    for key, kind, *names in rows:
        try:
            cases[key] = Case(Kind(kind), *names)
        except ValueError:
            database.note_damage(f"The case {names[-1]}")
    return cases

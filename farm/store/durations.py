"""How long cases have taken, so that the longest can start first."""

from collections.abc import Sequence

from farm.core.cells import Cell
from farm.store.cells import keys_by_cell
from farm.store.database import Database

_RUNS_READ = 5


def last_durations(database: Database, cells: Sequence[Cell]) -> dict[Cell, dict[str, float]]:
    keys = keys_by_cell(database)
    return {cell: _in_cell(database, keys.get(cell)) for cell in cells}


def _in_cell(database: Database, cell_key: int | None) -> dict[str, float]:
    rows = database.execute(
        """SELECT id, seconds FROM results JOIN cases USING (case_key)
        WHERE outcome NOT IN ('skipped', 'not_run') AND seconds BETWEEN 0 AND 1e9
        AND (run_key, cell_key) IN (
            SELECT run_key, cell_key FROM run_cells WHERE cell_key = ?
            ORDER BY run_key DESC LIMIT ?)
        ORDER BY run_key""",
        cell_key,
        _RUNS_READ,
    )
    return {row[0]: row[1] for row in rows}

"""How long cases have taken, so that the longest can start first."""

from farm.core.cells import Cell
from farm.store.database import Database

_RUNS_READ = 5


def last_durations(database: Database, cell: Cell) -> dict[str, float]:
    rows = database.execute(
        """SELECT id, seconds FROM results JOIN cases USING (case_key)
        WHERE outcome NOT IN ('skipped', 'not_run') AND (run_key, cell_key) IN (
            SELECT run_key, cell_key FROM run_cells JOIN cells USING (cell_key)
            WHERE (target, tflite, backend) = (?, ?, ?) ORDER BY run_key DESC LIMIT ?)
        ORDER BY run_key""",
        cell.target,
        cell.tflite,
        cell.backend,
        _RUNS_READ,
    )
    return {row[0]: row[1] for row in rows}

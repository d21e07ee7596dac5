"""How long cases have taken, so that the longest can start first."""

import json
from collections.abc import Sequence

from farm.core.cells import Cell
from farm.store.cells import keys_by_cell
from farm.store.database import Database
from farm.store.series import all_runs, of_config

_RUNS_READ = 5


def last_durations(
    database: Database, cells: Sequence[Cell], label: str | None, config: str | None
) -> dict[Cell, dict[str, float]]:
    """Those of the series, and the config's for the cases that it lacks."""
    keys, runs = keys_by_cell(database), of_config(all_runs(database), config)
    of_all, of_series = [run.key for run in runs], [run.key for run in runs if run.label == label]
    durations = {cell: _in_cell(database, keys.get(cell), of_all) for cell in cells}
    if of_series != of_all:
        for cell in cells:
            durations[cell] |= _in_cell(database, keys.get(cell), of_series)
    return durations


def _in_cell(database: Database, cell_key: int | None, run_keys: Sequence[int]) -> dict[str, float]:
    rows = database.execute(
        """SELECT id, seconds FROM results JOIN cases USING (case_key)
        WHERE outcome NOT IN ('skipped', 'not_run') AND seconds BETWEEN 0 AND 1e9
        AND (run_key, cell_key) IN (
            SELECT run_key, cell_key FROM run_cells
            WHERE cell_key = ? AND run_key IN (SELECT value FROM json_each(?))
            ORDER BY run_key DESC LIMIT ?)
        ORDER BY run_key""",
        cell_key,
        json.dumps(run_keys),
        _RUNS_READ,
    )
    return {row[0]: row[1] for row in rows}

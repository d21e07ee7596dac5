"""What earlier runs tell a new one: how long its cases take, and which backends they enter."""

import json
from collections.abc import Sequence

from farm.core.cells import Cell
from farm.store.cells import cells_by_key, keys_by_cell
from farm.store.columns import DAMAGE, load_selection
from farm.store.database import Database
from farm.store.series import all_runs, of_config

_RUNS_FOR_DURATIONS = 5

_RUNS_FOR_PLACEMENTS = 30


def last_durations(
    database: Database, cells: Sequence[Cell], label: str | None, config: str | None
) -> dict[Cell, dict[str, float]]:
    """Those of the series, and the config's for the cases that it lacks."""
    keys, runs = keys_by_cell(database), of_config(all_runs(database), config)
    of_all, of_series = [run.key for run in runs], [run.key for run in runs if run.label == label]
    durations = {cell: _durations_in_cell(database, keys.get(cell), of_all) for cell in cells}
    if of_series != of_all:
        for cell in cells:
            durations[cell] |= _durations_in_cell(database, keys.get(cell), of_series)
    return durations


def _durations_in_cell(
    database: Database, cell_key: int | None, run_keys: Sequence[int]
) -> dict[str, float]:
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
        _RUNS_FOR_DURATIONS,
    )
    return {row[0]: row[1] for row in rows}


def last_placements(database: Database, common: Cell, bundle: str) -> dict[str, list[str]]:
    """By case id, the backends whose subcases it turned out to have."""
    cells = {key: cell for key, cell in cells_by_key(database).items() if cell.common == common}
    in_cells, keys = "cell_key IN (SELECT value FROM json_each(?))", json.dumps(list(cells))
    runs = database.execute(
        f"""SELECT run_key, (SELECT selection FROM runs WHERE run_key = run_cells.run_key)
        FROM run_cells WHERE {in_cells} GROUP BY run_key HAVING min(listed) AND max(bundle) = ?
        ORDER BY run_key DESC LIMIT ?""",
        *(keys, bundle, _RUNS_FOR_PLACEMENTS),
    )
    placements: dict[str, list[str]] = {}
    for run_key, selection_column in runs:
        try:
            selection = load_selection(selection_column)
        except DAMAGE:
            continue
        if selection.backends or selection.suites or selection.picked or not selection.wants_tests:
            continue
        rows = database.execute(
            f"""SELECT id, cell_key FROM results JOIN cases USING (case_key)
            WHERE run_key = ? AND {in_cells}""",
            *(run_key, keys),
        )
        found: dict[str, list[str]] = {}
        for case_id, key in rows:
            found.setdefault(case_id, []).append(cells[key].backend)
        placements = found | placements
        if not selection.cases:
            break
    return placements

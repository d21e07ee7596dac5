"""Which backends' subcases a bundle's cases turned out to have."""

from farm.core.cells import Cell
from farm.store.database import Database
from farm.store.loading import load_selection

_RUNS_READ = 30


def last_placements(database: Database, common: Cell, bundle: str) -> dict[str, list[str]]:
    column = "run_cells JOIN cells USING (cell_key) WHERE (target, tflite) = (?, ?)"
    runs = database.execute(
        f"""SELECT run_key, (SELECT selection FROM runs WHERE run_key = run_cells.run_key)
        FROM {column} GROUP BY run_key HAVING min(listed) AND max(bundle) = ?
        ORDER BY run_key DESC LIMIT ?""",
        *(common.target, common.tflite, bundle, _RUNS_READ),
    )
    placements: dict[str, list[str]] = {}
    for run_key, selection_column in runs:
        selection = load_selection(selection_column)
        if selection.backends or selection.suites or selection.picked or not selection.wants_tests:
            continue
        rows = database.execute(
            """SELECT id, backend FROM results JOIN cases USING (case_key)
            JOIN cells USING (cell_key) WHERE (run_key, target, tflite) = (?, ?, ?)""",
            *(run_key, common.target, common.tflite),
        )
        found: dict[str, list[str]] = {}
        for case_id, backend in rows:
            found.setdefault(case_id, []).append(backend)
        placements = found | placements
        if not selection.cases:
            break
    return placements

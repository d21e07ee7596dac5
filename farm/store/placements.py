"""Which backends' subcases a bundle's cases turned out to have."""

import json

from farm.core.cells import Cell
from farm.store.cells import cells_by_key
from farm.store.columns import DAMAGE, load_selection
from farm.store.database import Database

_RUNS_READ = 30


def last_placements(database: Database, common: Cell, bundle: str) -> dict[str, list[str]]:
    cells = {key: cell for key, cell in cells_by_key(database).items() if cell.common == common}
    in_cells, keys = "cell_key IN (SELECT value FROM json_each(?))", json.dumps(list(cells))
    runs = database.execute(
        f"""SELECT run_key, (SELECT selection FROM runs WHERE run_key = run_cells.run_key)
        FROM run_cells WHERE {in_cells} GROUP BY run_key HAVING min(listed) AND max(bundle) = ?
        ORDER BY run_key DESC LIMIT ?""",
        *(keys, bundle, _RUNS_READ),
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

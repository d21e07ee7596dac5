"""What a gate keeps in the store, and the history that it asks of its baseline."""

import json
from collections import defaultdict
from itertools import islice

from farm.analysis.history import FLAKINESS_WINDOW
from farm.core.cells import Case, Cell, Kind
from farm.core.gate import Gate
from farm.core.history import Past
from farm.core.results import Flag
from farm.core.runs import Run
from farm.store.cells import cells_by_key
from farm.store.criteria import dump_gate
from farm.store.database import Database
from farm.store.summaries import comparable_runs
from farm.store.visits import CellArchive


def write_gate(database: Database, run_id: str, gate: Gate) -> None:
    database.execute("UPDATE runs SET gate = ? WHERE id = ?", dump_gate(gate), run_id)


def troubled_cases(database: Database, run: Run) -> dict[Cell, Past]:
    ids = [run.id, *islice(comparable_runs(database, run), FLAKINESS_WINDOW - 1)]
    rows = database.execute(
        "SELECT run_key FROM runs WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids)
    )
    run_keys = sorted((key for [key] in rows), reverse=True)
    rows = database.execute(
        """SELECT DISTINCT cell_key, case_key, kind, id, binary, suite, name
        FROM results CROSS JOIN cases USING (case_key)
        WHERE run_key IN (SELECT value FROM json_each(?)) AND kind IN (?, ?) AND (
            outcome IN ('failed', 'crashed', 'timeout') OR instr(flags, ?) OR instr(flags, ?))""",
        *(json.dumps(run_keys), Kind.TEST, Kind.MODEL, Flag.FLAKY, Flag.ORDER_DEPENDENT),
    )
    cases: defaultdict[int, dict[int, Case]] = defaultdict(dict)
    for cell_key, case_key, kind, *names in rows:
        cases[cell_key][case_key] = Case(Kind(kind), *names)
    pasts = {}
    for cell_key, cell in cells_by_key(database).items():
        if cell_key in cases:
            archive = CellArchive(database, cell_key, run_keys)
            found = {case: archive.results(key, run_keys) for key, case in cases[cell_key].items()}
            pasts[cell] = Past([visit for _, visit in archive.visits()], found)
    return pasts

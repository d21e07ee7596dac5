"""Some cases through many runs: for `farm history`, and for telling a gate which are flaky."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from farm.analysis.history import FLAKINESS_WINDOW
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.errors import UsageError
from farm.core.history import Past, reaches
from farm.core.results import Flag
from farm.core.runs import Run
from farm.core.selection import Selection, matches
from farm.store.cells import cases_by_key, cells_by_key, keys_by_cell
from farm.store.database import Database
from farm.store.series import RunEntry, all_runs, configs_of, of_config
from farm.store.summaries import comparable_runs
from farm.store.visits import CellArchive

MOST_IN_A_HISTORY = 300_000


def past_of_cases(
    database: Database,
    globs: Sequence[str],
    where: Selection,
    label: str | None = None,
    config: str | None = None,
) -> dict[Cell, Past]:
    """Without a label, that of every series of the config."""
    runs = [run for run in of_config(all_runs(database), config) if label in (None, run.label)]
    cases = cases_matching(database, globs)
    if where.backends:  # A case may have begun in `common`.
        where = replace(where, backends=(*where.backends, COMMON))
    cells = {key: cell for cell, key in keys_by_cell(database).items() if reaches(where, cell)}
    verdicts = """SELECT cell_key, case_key FROM results
        WHERE case_key IN (SELECT value FROM json_each(?)) AND outcome != 'not_run'
            AND +cell_key IN (SELECT value FROM json_each(?))
            AND +run_key IN (SELECT value FROM json_each(?))"""
    groups = database.execute(
        f"SELECT cell_key, case_key, count(*) FROM ({verdicts} LIMIT ?) GROUP BY 1, 2",
        json.dumps(list(cases)),
        json.dumps(list(cells)),
        json.dumps([run.key for run in runs]),
        MOST_IN_A_HISTORY + 1,
    )
    if sum(count for _, _, count in groups) > MOST_IN_A_HISTORY:
        raise UsageError(
            f"That matches more than {MOST_IN_A_HISTORY:,} stored verdicts. "
            "Narrow the pattern, or add --label, --target, --tflite or --backend."
        )
    pasts = {}
    for cell_key in dict.fromkeys(row[0] for row in groups):
        archive = CellArchive(database, cell_key, _runs_in_cell(database, runs, cell_key))
        found = {cases[row[1]]: archive.verdicts(row[1]) for row in groups if row[0] == cell_key}
        found = {case: past_results for case, past_results in found.items() if past_results}
        pasts[cells[cell_key]] = Past([visit for _, visit in archive.visits()], found)
    return pasts


def cases_matching(database: Database, globs: Sequence[str]) -> dict[int, Case]:
    """By their keys, those whose name or suite matches."""
    return {
        key: case
        for key, case in cases_by_key(database).items()
        if any(matches(globs, name) for name in (case.name, case.suite, str(case)) if name)
    }


def _runs_in_cell(database: Database, runs: Sequence[RunEntry], cell_key: int) -> list[int]:
    """Of several configs' runs, those of the config that ran the cell last."""
    if len(configs_of(runs)) > 1:
        rows = database.execute("SELECT run_key FROM run_cells WHERE cell_key = ?", cell_key)
        visited = {key for [key] in rows}
        configs = configs_of([run for run in runs if run.key in visited])
        runs = of_config(runs, next(iter(configs), None))
    return [run.key for run in runs]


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

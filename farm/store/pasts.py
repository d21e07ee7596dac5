"""The earlier verdicts that a diff and a history are drawn from."""

import json
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from farm.analysis.changes import verdicts_needed
from farm.core.backends import has_left_common
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.errors import UsageError
from farm.core.history import Past, Sighting, Visit, reaches, visit_of
from farm.core.results import Result
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection, matches
from farm.store.cells import cells_by_key, keys_by_cell
from farm.store.database import Database
from farm.store.summaries import comparable_runs
from farm.store.visits import CellArchive

MOST_IN_A_HISTORY = 300_000
_VISITS_SEARCHED = 30
"""How far back to look for a case that was planned and has never run."""


def past_of(database: Database, run: Run) -> dict[Cell, Past]:
    [[run_key]] = database.execute("SELECT run_key FROM runs WHERE id = ?", run.id)
    cases, cell_keys = _cases(database), keys_by_cell(database)
    keys = {case.id: key for key, case in cases.items()}
    binaries = _binaries(cases)
    records = {record.cell: record for record in run.cells}
    for cell in _cells_of(database, next(comparable_runs(database, run), None)):
        records.setdefault(cell, CellRecord(cell, listed=False))
    pasts = {}
    for cell, record in records.items():
        archive = CellArchive(database, cell_keys[cell], run_key)
        found = {
            result.case: _before(archive, keys[result.case.id], result, run.imported)
            for result in record.results
            if result.case.id in keys
        }
        recent = _recent_runs(archive.visits, visit_of(run, record))
        for key in archive.case_keys(recent):
            if key in cases and cases[key] not in found:
                found[cases[key]] = archive.verdicts(key, 1) or archive.results(key, recent)
        for key in binaries:
            if cases[key] not in found and (crashes := archive.verdicts(key, 1, skips=False)):
                found[cases[key]] = crashes
        pasts[cell] = Past(list(archive.visits.values()), found)
    for common, moved in _newcomers(run, pasts).items():
        if common in cell_keys:
            archive = CellArchive(database, cell_keys[common], run_key)
            found = {r.case: _before(archive, keys[r.case.id], r, run.imported) for r in moved}
            known = pasts.get(common, Past()).cases
            pasts[common] = Past(list(archive.visits.values()), {**found, **known})
    return pasts


def _newcomers(run: Run, pasts: Mapping[Cell, Past]) -> dict[Cell, list[Result]]:
    """By the `common` cell that they may come from, those with no verdict yet in their own."""
    moved: dict[Cell, list[Result]] = {}
    for result in run.results:
        cell, case = result.cell, result.case
        if case not in pasts[cell].cases:  # Its row is damaged.
            continue
        judged = any(each.outcome.is_verdict for each in pasts[cell].cases[case])
        if not judged and has_left_common(cell, case):
            moved.setdefault(cell.common, []).append(result)
    return moved


def past_of_cases(database: Database, globs: Sequence[str], where: Selection) -> dict[Cell, Past]:
    cases = _cases(database)
    wanted = [
        key
        for key, case in cases.items()
        if any(matches(globs, name) for name in (case.name, case.suite, str(case)) if name)
    ]
    if where.backends:  # A case may have begun in `common`.
        where = replace(where, backends=(*where.backends, COMMON))
    cells = {key: cell for cell, key in keys_by_cell(database).items() if reaches(where, cell)}
    verdicts = """SELECT cell_key, case_key FROM results
        WHERE case_key IN (SELECT value FROM json_each(?)) AND outcome != 'not_run'
            AND +cell_key IN (SELECT value FROM json_each(?))"""
    groups = database.execute(
        f"SELECT cell_key, case_key, count(*) FROM ({verdicts} LIMIT ?) GROUP BY 1, 2",
        json.dumps(wanted),
        json.dumps(list(cells)),
        MOST_IN_A_HISTORY + 1,
    )
    if sum(count for _, _, count in groups) > MOST_IN_A_HISTORY:
        raise UsageError(
            f"That matches more than {MOST_IN_A_HISTORY:,} stored verdicts. "
            "Narrow the pattern, or add --target, --tflite or --backend."
        )
    [[end]] = database.execute("SELECT coalesce(max(run_key), 0) + 1 FROM runs")
    pasts = {}
    for cell_key in dict.fromkeys(row[0] for row in groups):
        archive = CellArchive(database, cell_key, end)
        found = {cases[row[1]]: archive.verdicts(row[1]) for row in groups if row[0] == cell_key}
        pasts[cells[cell_key]] = Past(list(archive.visits.values()), found)
    return pasts


def _before(archive: CellArchive, key: int, now: Result, imported: bool) -> list[Sighting]:
    if not now.outcome.is_verdict:
        return archive.verdicts(key, 1)
    # A log may be of any age and any board, so it never overrules what farm saw for itself.
    return (
        archive.verdicts(key, verdicts_needed(now), skips=False, imports=imported)
        or archive.verdicts(key, 1, skips=False)
        or archive.results(key, list(archive.visits)[:_VISITS_SEARCHED])
    )


def _recent_runs(visits: Mapping[int, Visit], now: Visit) -> list[int]:
    """Back to the last one that knew every case that should be there now."""
    own = {key: visit for key, visit in visits.items() if now.imported or not visit.imported}
    recent = []
    for key, visit in (own or visits).items():
        recent.append(key)
        if visit.names_all and visit.has_cases_of(now):
            break
    return recent


def _cases(database: Database) -> dict[int, Case]:
    rows = database.execute("SELECT case_key, kind, id, binary, suite, name FROM cases")
    cases = {}
    for key, kind, *names in rows:
        try:
            cases[key] = Case(Kind(kind), *names)
        except ValueError:
            database.note_damage(f"The case {names[-1]}")
    return cases


def _binaries(cases: Mapping[int, Case]) -> list[int]:
    return [key for key, case in cases.items() if case.kind is Kind.PROCESS]


def _cells_of(database: Database, run_id: str | None) -> list[Cell]:
    rows = database.execute(
        "SELECT cell_key FROM runs JOIN run_cells USING (run_key) WHERE id = ? ORDER BY position",
        run_id,
    )
    cells = cells_by_key(database)
    return [cells[key] for [key] in rows if key in cells]

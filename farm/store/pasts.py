"""The earlier verdicts that a run is compared with."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.changes import MODEL_VERDICTS_COMPARED, verdicts_needed
from farm.core.backends import has_left_common
from farm.core.cells import Case, Cell, Kind
from farm.core.history import Past, PastResult, Visit, visit_of
from farm.core.results import Result
from farm.core.runs import CellRecord, Run
from farm.store.cells import cases_by_key, cells_by_key, keys_by_cell
from farm.store.database import Database
from farm.store.series import runs_before
from farm.store.summaries import comparable_runs
from farm.store.visits import CellArchive

_VISITS_SEARCHED = 30
"""How far back to look for a case that was planned and has never run."""


class _Recent(Struct, frozen=True):
    """The latest visits to a cell. They tell which cases are new or gone, and how binaries exit."""

    archive: CellArchive
    visits: Mapping[int, Visit]
    runs: Sequence[int]
    """Back to the last one that knew every case that should be there now."""
    crashes: Mapping[int, list[PastResult]]
    """By the key of a binary, its last failure at exit."""
    is_complete: bool
    """Whether the visits knew all those cases, and saw the exits that are in question."""


def past_of(database: Database, run: Run) -> dict[Cell, Past]:
    """What its series knows, and where that is nothing, what its config does."""
    scopes = _scopes(database, run.id)
    cases, cell_keys = cases_by_key(database), keys_by_cell(database)
    keys = {case.id: key for key, case in cases.items()}
    binaries = _binaries(cases)
    records = {record.cell: record for record in run.cells}
    for cell in _cells_of(database, next(comparable_runs(database, run), None)):
        records.setdefault(cell, CellRecord(cell, listed=False))
    for cell in _replaced_cells(database, run, cell_keys, scopes):
        records.setdefault(cell, CellRecord(cell, listed=False))
    pasts = {}
    of_cells: dict[Cell, dict[Case, list[PastResult]]] = {}
    for cell, record in records.items():
        archives = [CellArchive(database, cell_keys[cell], scope) for scope in scopes]
        recent = _recent(archives, visit_of(run, record), record, binaries)
        found = of_cells[cell] = {
            result.case: _before(archives, recent, keys[result.case.id], result, run.imported)
            for result in record.results
            if result.case.id in keys
        }
        for key in recent.archive.case_keys(recent.runs):
            if key in cases and cases[key] not in found:
                verdicts = recent.archive.verdicts(key, 1)
                found[cases[key]] = verdicts or recent.archive.results(key, recent.runs)
        for key, crashes in recent.crashes.items():
            found.setdefault(cases[key], crashes)
        pasts[cell] = Past(list(recent.visits.values()), found)
    for common, moved in _newcomers(run, pasts, by_series=len(scopes) > 1).items():
        if common in cell_keys:
            archives = [CellArchive(database, cell_keys[common], scope) for scope in scopes]
            record = records.get(common, CellRecord(common, listed=False))
            recent = _recent(archives, visit_of(run, record), record, binaries)
            found = {
                each.case: _before(archives, recent, keys[each.case.id], each, run.imported)
                for each in moved
            }
            for each in moved:
                if _series_has_judged(run, found[each.case]):
                    # All that its new cell knows is from other series.
                    own = of_cells[each.cell][each.case]
                    of_cells[each.cell][each.case] = [s for s in own if s.visit.label == run.label]
            known = pasts.get(common, Past()).cases
            pasts[common] = Past(list(recent.visits.values()), {**known, **found})
    return pasts


def past_of_models(
    database: Database, run_id: str, cells: Sequence[Cell], models: Sequence[Case]
) -> dict[tuple[Cell, Case], list[PastResult]]:
    """What `past_of` will give for them, where they have a past."""
    scopes, cell_keys = _scopes(database, run_id), keys_by_cell(database)
    keys = dict(map(tuple, database.execute("SELECT id, case_key FROM cases WHERE kind = 'model'")))
    pasts = {}
    for cell in filter(cell_keys.__contains__, cells):
        archives = [CellArchive(database, cell_keys[cell], scope) for scope in scopes]
        for model in (each for each in models if each.id in keys):
            key, limit = keys[model.id], MODEL_VERDICTS_COMPARED
            found = (each.verdicts(key, limit, skips=False, imports=False) for each in archives)
            if past_results := next(filter(None, found), None):
                pasts[cell, model] = past_results
    return pasts


def _scopes(database: Database, run_id: str) -> list[list[int]]:
    """The keys of the runs before it: those of its series, and then those of its config."""
    of_series, of_all = runs_before(database, run_id)
    return [of_all] if of_series in ([], of_all) else [of_series, of_all]


def _replaced_cells(
    database: Database, run: Run, cell_keys: Mapping[Cell, int], scopes: Sequence[Sequence[int]]
) -> Iterator[Cell]:
    """The cells that stood in the place of the run's own, if the axes have changed since."""
    places: defaultdict[Cell, list[Cell]] = defaultdict(list)
    for cell in cell_keys:
        places[replace(cell, variant=())].append(cell)

    @cache
    def last_run(cell: Cell, scope: int) -> int:
        visits = CellArchive(database, cell_keys[cell], scopes[scope]).visits()
        return next((key for key, visit in visits if visit.some_ran), 0)

    for cell in (record.cell for record in run.cells):
        beside = places[replace(cell, variant=())]
        if not any(map(cell.replaces, beside)):
            continue
        for scope in range(len(scopes)):
            if last_run(cell, scope):
                break
            if latest := max(last_run(each, scope) for each in beside):
                yield from (c for c in beside if cell.replaces(c) and last_run(c, scope) == latest)
                break


def _newcomers(run: Run, pasts: Mapping[Cell, Past], by_series: bool) -> dict[Cell, list[Result]]:
    """By the `common` cell that they may come from, those with no verdict yet in their own."""
    moved: dict[Cell, list[Result]] = {}
    for result in run.results:
        cell, case = result.cell, result.case
        if case not in pasts[cell].cases:  # Its row is damaged.
            continue
        own = pasts[cell].cases[case]
        judged = _series_has_judged(run, own) if by_series else _has_verdict(own)
        if not judged and has_left_common(cell, case):
            moved.setdefault(cell.common, []).append(result)
    return moved


def _has_verdict(past_results: Iterable[PastResult]) -> bool:
    return any(each.outcome.is_verdict for each in past_results)


def _series_has_judged(run: Run, past_results: Iterable[PastResult]) -> bool:
    return _has_verdict(each for each in past_results if each.visit.label == run.label)


def _before(
    archives: Sequence[CellArchive], recent: _Recent, key: int, now: Result, imported: bool
) -> list[PastResult]:
    if now.case.kind is Kind.PROCESS and recent.is_complete:
        archives = [recent.archive]  # It holds a verdict, though a clean exit leaves no result.

    def verdicts(limit: int, *, skips: bool, imports: bool = True) -> list[PastResult]:
        found = (each.verdicts(key, limit, skips=skips, imports=imports) for each in archives)
        return next(filter(None, found), [])

    if not now.outcome.is_verdict:
        return verdicts(1, skips=True)
    # A log may be of any age and any board, so it never overrules what farm saw for itself.
    return (
        verdicts(verdicts_needed(now), skips=False, imports=imported)
        or verdicts(1, skips=False)
        or recent.archive.results(key, list(recent.visits)[:_VISITS_SEARCHED])
    )


def _recent(
    archives: Sequence[CellArchive], now: Visit, record: CellRecord, binaries: Sequence[int]
) -> _Recent:
    """From the series, unless it has no visit that is complete."""
    for archive in archives:
        recent = _recent_in(archive, now, record, binaries)
        if recent.is_complete:
            break
    return recent


def _recent_in(
    archive: CellArchive, now: Visit, record: CellRecord, binaries: Sequence[int]
) -> _Recent:
    crashes = {key: found for key in binaries if (found := archive.verdicts(key, 1, skips=False))}
    exits = [found[0].visit for found in crashes.values()]
    if any(result.case.kind is Kind.PROCESS for result in record.results):
        exits.append(now)
    visits, runs = {}, []
    knew_cases = knew_exits = False
    for key, visit in archive.visits():
        visits[key] = visit
        if now.imported or not visit.imported:
            if not knew_cases:
                runs.append(key)
                knew_cases = visit.names_all and visit.has_cases_of(now)
            knew_exits = knew_exits or all(map(visit.clears, exits))
        if knew_cases and knew_exits and len(visits) >= _VISITS_SEARCHED:
            break
    return _Recent(archive, visits, runs or list(visits), crashes, knew_cases and knew_exits)


def _binaries(cases: Mapping[int, Case]) -> list[int]:
    return [key for key, case in cases.items() if case.kind is Kind.PROCESS]


def _cells_of(database: Database, run_id: str | None) -> list[Cell]:
    rows = database.execute(
        "SELECT cell_key FROM runs JOIN run_cells USING (run_key) WHERE id = ? ORDER BY position",
        run_id,
    )
    cells = cells_by_key(database)
    return [cells[key] for [key] in rows if key in cells]

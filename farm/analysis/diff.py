"""A run against another, or against each case's last real verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from farm.analysis.causes import Causes
from farm.analysis.changes import Change, Turn, change_without_result, changes_in
from farm.analysis.groups import Group, group_failures
from farm.analysis.history import with_clean_exits
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.history import Past, Sighting, Visit, reaches, sightings_of, visit_of
from farm.core.results import Outcome, Result
from farm.core.runs import CellRecord, Run


class Diff(Struct, frozen=True):
    run: Run
    against: Run | None
    """None where each case was compared with its last real verdict."""
    sources: Mapping[str, int]
    """How many verdicts were compared with each earlier run, the most first."""
    changes: Mapping[Turn, Sequence[Change]]
    causes: Sequence[Group]
    """The regressions that are failures, by cause."""

    @property
    def regressed(self) -> bool:
        return bool(self.changes[Turn.REGRESSED])


def diff_runs(run: Run, baseline: Run | Mapping[Cell, Past]) -> Diff:
    """`baseline` is another run, or what `Store.past_of(run)` gives."""
    pasts = as_past(baseline) if isinstance(baseline, Run) else baseline
    in_series = not isinstance(baseline, Run)
    records = {record.cell: record for record in run.cells}
    places = {cell.common for cell in records}
    for cell in pasts:
        if not run.imported and reaches(run.selection, cell):
            records.setdefault(cell, CellRecord(cell, listed=True))
        elif run.imported and cell.common in places:
            # A console log leaves no trace of a backend on which nothing failed.
            records.setdefault(cell, CellRecord(cell, listed=False, unnamed={}))
    changes: dict[Turn, list[Change]] = {turn: [] for turn in Turn}
    sources: Counter[str] = Counter()
    for cell, record in records.items():
        found = list(_changes(run, record, pasts, sources, in_series))
        moved = () if all(change.now for change in found) else _tests_beside(cell, run)
        for change in found:
            if change.now or change.case not in moved:
                changes[change.turn].append(change)
    regressions = [each.now for each in changes[Turn.REGRESSED] if each.now and not each.setbacks]
    return Diff(
        run=run,
        against=baseline if isinstance(baseline, Run) else None,
        sources=dict(sources.most_common()),
        changes=changes,
        causes=group_failures(regressions, Causes(run.criteria.causes)),
    )


def _tests_beside(cell: Cell, run: Run) -> set[Case]:
    """A case that has moved into `common`, or out of it, is not missing."""
    return {
        result.case
        for record in run.cells
        if record.cell.common == cell.common and COMMON in (cell.backend, record.cell.backend)
        for result in record.results
        if result.case.kind is Kind.TEST
    }


def _changes(
    run: Run, record: CellRecord, pasts: Mapping[Cell, Past], sources: Counter[str], in_series: bool
) -> Iterator[Change]:
    visit, past = visit_of(run, record), pasts.get(record.cell, Past())

    def sightings_for(case: Case) -> Sequence[Sighting]:
        return with_clean_exits(case, sightings_of(pasts, record.cell, case), past.visits)

    for result in record.results:
        sightings = sightings_for(result.case)
        if result.case.kind is Kind.PROCESS and not any(s.outcome.is_verdict for s in sightings):
            sightings = [Sighting(v, Outcome.PASSED) for v in past.visits if v.clears(visit)]
        if result.outcome.is_verdict and sightings and sightings[0].outcome.is_verdict:
            sources[sightings[0].visit.run] += 1
        yield from changes_in(run, result, sightings, past.visits, in_series)
    present = {result.case for result in record.results}
    ran = {result.case.binary for result in record.results if result.outcome.is_verdict}
    for case in (case for case in past.cases if case not in present):
        sightings = sightings_for(case)
        if change := change_without_result(record.cell, case, visit, sightings, case.binary in ran):
            yield change


def as_past(run: Run) -> dict[Cell, Past]:
    pasts = {}
    for record in run.cells:
        visit = visit_of(run, record)
        cases = {each.case: [_sighting(visit, each)] for each in record.results}
        pasts[record.cell] = Past([visit], cases)
    return pasts


def _sighting(visit: Visit, result: Result) -> Sighting:
    details = result.details if result.case.kind is Kind.MODEL else {}
    return Sighting(visit, result.outcome, result.seconds, result.flags, result.cause, details)

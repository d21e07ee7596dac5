"""A run against another, or against each case's last real verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.changes import (
    AXES_CHANGED,
    Change,
    ChangeKind,
    change_in_verdict,
    change_without_result,
    changes_in,
)
from farm.analysis.groups import Group, group_failures
from farm.analysis.history import with_clean_exits
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.history import Past, PastResult, Visit, past_results_of, reaches, visit_of
from farm.core.results import Outcome, Result
from farm.core.runs import CellRecord, Run


class Diff(Struct, frozen=True):
    run: Run
    against: Run | None
    """None where each case was compared with its last real verdict."""
    sources: Mapping[str, int]
    """How many verdicts were compared with each earlier run, the most first."""
    changes: Mapping[ChangeKind, Sequence[Change]]
    causes: Sequence[Group]
    """The regressions that are failures, by cause."""

    @property
    def regressed(self) -> bool:
        return bool(self.changes[ChangeKind.REGRESSED])


def diff_runs(run: Run, baseline: Run | Mapping[Cell, Past]) -> Diff:
    """`baseline` is another run, or what `Store.past_of(run)` gives."""
    pasts = as_past(baseline) if isinstance(baseline, Run) else baseline
    in_series = not isinstance(baseline, Run)
    records = {record.cell: record for record in run.cells}
    places = {cell.common for cell in records}
    former = [cell for cell in pasts if cell not in records]
    for cell in pasts:
        if not run.imported and reaches(run.selection, cell):
            records.setdefault(cell, CellRecord(cell, listed=True))
        elif run.imported and cell.common in places:
            # A console log leaves no trace of a backend on which nothing failed.
            records.setdefault(cell, CellRecord(cell, listed=False, unnamed={}))
    changes: dict[ChangeKind, list[Change]] = {kind: [] for kind in ChangeKind}
    sources: Counter[str] = Counter()
    for cell, record in records.items():
        replaced = list(filter(cell.replaces, former)) if record.results else []
        found = list(_changes(run, record, pasts, replaced, sources, in_series))
        moved = () if all(change.now for change in found) else _cases_beside(cell, run)
        for change in found:
            if change.now or change.case not in moved:
                changes[change.kind].append(change)
    regressions = [
        each.now for each in changes[ChangeKind.REGRESSED] if each.now and not each.setbacks
    ]
    return Diff(
        run=run,
        against=baseline if isinstance(baseline, Run) else None,
        sources=dict(sources.most_common()),
        changes=changes,
        causes=group_failures(regressions, Causes(run.criteria.causes)),
    )


def _cases_beside(cell: Cell, run: Run) -> set[Case]:
    """A case is not missing if it has moved into `common`, out of it, or to other axes."""
    successors = [
        each for record in run.cells if record.cell.replaces(cell) for each in record.results
    ]
    return {each.case for each in successors if each.outcome is not Outcome.SKIPPED} | {
        result.case
        for record in run.cells
        if record.cell.common == cell.common and COMMON in (cell.backend, record.cell.backend)
        for result in record.results
        if result.case.kind is Kind.TEST
    }


def _changes(
    run: Run,
    record: CellRecord,
    pasts: Mapping[Cell, Past],
    replaced: Sequence[Cell],
    sources: Counter[str],
    in_series: bool,
) -> Iterator[Change]:
    visit, past = visit_of(run, record), pasts.get(record.cell, Past())

    for result in record.results:
        past_results = _past_results_before(result, record.cell, visit, pasts)
        if replaced and (change := _broken_since(replaced, run, result, visit, pasts)):
            sources.update([change.before.visit.run] if change.before else [])
            yield change
            continue
        if result.outcome.is_verdict and past_results and past_results[0].outcome.is_verdict:
            sources[past_results[0].visit.run] += 1
        yield from changes_in(run, result, past_results, past.visits, in_series)
    present = {result.case for result in record.results}
    ran = {result.case.binary for result in record.results if result.outcome.is_verdict}
    for case in (case for case in past.cases if case not in present):
        past_results = with_clean_exits(
            case, past_results_of(pasts, record.cell, case), past.visits
        )
        if change := change_without_result(
            record.cell, case, visit, past_results, case.binary in ran
        ):
            yield change


def _past_results_before(
    now: Result, cell: Cell, visit: Visit, pasts: Mapping[Cell, Past]
) -> Sequence[PastResult]:
    visits = pasts.get(cell, Past()).visits
    past_results = with_clean_exits(now.case, past_results_of(pasts, cell, now.case), visits)
    if now.case.kind is Kind.PROCESS and not any(each.outcome.is_verdict for each in past_results):
        return [PastResult(each, Outcome.PASSED) for each in visits if each.clears(visit)]
    return past_results


def _broken_since(
    replaced: Sequence[Cell], run: Run, now: Result, visit: Visit, pasts: Mapping[Cell, Past]
) -> Change | None:
    """A change of axes must not hide a regression. It may be another set-up, so it excuses none."""
    for cell in replaced:
        past_results = _past_results_before(now, cell, visit, pasts)
        change = change_in_verdict(run, now, past_results, pasts[cell].visits)
        if change and change.kind is ChangeKind.REGRESSED:
            return replace(change, why=", ".join(filter(None, [change.why, AXES_CHANGED])))
    return None


def as_past(run: Run) -> dict[Cell, Past]:
    pasts = {}
    for record in run.cells:
        visit = visit_of(run, record)
        cases = {each.case: [_past_result(visit, each)] for each in record.results}
        pasts[record.cell] = Past([visit], cases)
    return pasts


def _past_result(visit: Visit, result: Result) -> PastResult:
    details = result.details if result.case.kind is Kind.MODEL else {}
    return PastResult(visit, result.outcome, result.seconds, result.flags, result.cause, details)

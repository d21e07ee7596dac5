"""Putting together the cells of several runs of a binary."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from itertools import product

from msgspec.structs import replace

from farm.analysis.logged import Imported
from farm.core.cells import Cell, Kind
from farm.core.results import LOG_INCOMPLETE, Outcome
from farm.core.runs import CellRecord
from farm.core.selection import matches

Filters = dict[str, list[str]]


def one_log(processes: Iterable[Imported]) -> Imported:
    """Its runs add up where their command lines select different cases.

    They may be repetitions, as under --gtest_repeat. So no run makes up for an earlier one.
    """
    whole, garbled, cut_short = Imported(), [], []
    earlier: defaultdict[Cell, list[Filters]] = defaultdict(list)
    for process in processes:
        apart = set()
        for record in process.cells:
            if all(_are_apart(process.filters, other) for other in earlier[record.cell]):
                apart.add(record.cell)
            earlier[record.cell].append(process.filters)
        whole = _merged(whole, _keeping_failures(whole, process), apart, in_one_log=True)
        if process.lost_a_failure:
            garbled += process.cells
        if not process.cells:
            cut_short += process.problems
    for run in garbled:
        whole.cells = [_passes_shown_by(run, record) for record in whole.cells]
    if cut_short:  # It ended before it showed its cell, so that may be any of them.
        whole.cells = [replace(record, listed=False) for record in whole.cells]
        whole.problems = list(dict.fromkeys([*whole.problems, *cut_short]))
    return whole


def merged(earlier: Imported, later: Imported) -> Imported:
    """Two logs. The later one may be a rerun after a fix, or the whole of one that was cut."""
    return _merged(earlier, later, apart=(), in_one_log=False)


def _passes_shown_by(garbled: CellRecord, record: CellRecord) -> CellRecord:
    """The failure whose name a run lost may be that of any case which it does not name."""
    if garbled.cell != record.cell:
        return record
    named = {result.case for result in garbled.results}
    results = [
        replace(result, outcome=Outcome.NOT_RUN, cause=LOG_INCOMPLETE)
        if result.outcome is Outcome.PASSED and result.case not in named
        else result
        for result in record.results
    ]
    return replace(record, results=results)


def _keeping_failures(earlier: Imported, later: Imported) -> Imported:
    """The later run, with an earlier failure in place of each pass of the same case."""
    failures = {
        (result.cell, result.case): result
        for record in earlier.cells
        for result in record.results
        if result.outcome.is_failure
    }
    cells, warnings = [], list(later.warnings)
    for record in later.cells:
        results = []
        for result in record.results:
            failure = failures.get((result.cell, result.case))
            if failure and result.outcome is Outcome.PASSED:
                warnings.append(
                    f"{result.case} both fails and passes in one log, so it counts as failed."
                )
            results.append(failure if failure and not result.outcome.is_failure else result)
        cells.append(replace(record, results=results))
    return replace(later, cells=cells, warnings=warnings)


def _merged(
    earlier: Imported, later: Imported, apart: Container[Cell], in_one_log: bool
) -> Imported:
    """In the cells that are `apart`, the two have no case in common."""
    cells = {record.cell: record for record in earlier.cells}
    warnings = [*earlier.warnings, *later.warnings]
    for new in later.cells:
        old = cells.get(new.cell)
        cells[new.cell] = _merged_cell(old, new, new.cell in apart) if old else new
        if old and in_one_log:
            cells[new.cell] = replace(cells[new.cell], listed=old.listed and new.listed)
        if old and new.cell not in apart and (old.unnamed or new.unnamed) and _differ(old, new):
            warnings.append(
                f"{new.cell} is in more than one run of the binary. Passes without names "
                "cannot be added up, so it keeps every failure and the size of the largest run."
            )
    unfinished = [cell for cell in cells if not cells[cell].listed]
    problems = [
        problem
        for problem in dict.fromkeys([*earlier.problems, *later.problems])
        if any(map(problem.concerns, unfinished))
    ]
    return Imported(list(cells.values()), problems, list(dict.fromkeys(warnings)))


def _are_apart(ours: Filters, theirs: Filters) -> bool:
    return any(
        not any(
            matches([one], other) or matches([other], one)
            for one, other in product(ours[subject], theirs[subject])
        )
        for subject in ours.keys() & theirs.keys()
    )


def _merged_cell(old: CellRecord, new: CellRecord, apart: bool) -> CellRecord:
    """A later verdict on a case replaces an earlier one. Its absence never does."""
    by_case = {result.case: result for result in old.results}
    for result in new.results:
        if result.outcome is not Outcome.NOT_RUN or result.case not in by_case:
            by_case[result.case] = result
    loose = dict.fromkeys([*old.loose_output.splitlines(), *new.loose_output.splitlines()])
    both = replace(new, results=list(by_case.values()), unnamed=None, loose_output="\n".join(loose))

    if apart:
        unnamed, covering = Counter(old.unnamed) + Counter(new.unnamed), []
    else:
        size = max(map(_size, (old, new, both)))
        unnamed = _left_unnamed(both, size, old, new)
        covering = [each for each in (old, new) if each.listed and _size(each) == size]
    crashed = any(e.outcome is Outcome.CRASHED and e.case.kind is Kind.TEST for e in both.results)
    is_covered = bool(covering) and not crashed and not unnamed[Outcome.FAILED]
    all_named = not (old.partial or new.partial) or any(not each.partial for each in covering)
    return replace(
        both,
        listed=(old.listed and new.listed) or is_covered,
        unnamed=None if all_named else dict(unnamed),
    )


def _left_unnamed(named: CellRecord, size: int, *runs: CellRecord) -> Counter[Outcome]:
    room = size - _size(named)
    counted = (_failures(each) for each in runs if (each.unnamed or {}).get(Outcome.FAILED))
    failed = min(max(max(counted, default=0) - _failures(named), 0), room)
    return +Counter({Outcome.PASSED: room - failed, Outcome.FAILED: failed})


def _size(record: CellRecord) -> int:
    return record.counts.total() - sum(each.case.kind is Kind.PROCESS for each in record.results)


def _failures(record: CellRecord) -> int:
    named = sum(each.outcome.is_failure and each.case.kind is Kind.TEST for each in record.results)
    return named + (record.unnamed or {}).get(Outcome.FAILED, 0)


def _differ(old: CellRecord, new: CellRecord) -> bool:
    cases = [{result.case for result in record.results} for record in (old, new)]
    return old.counts != new.counts or cases[0] != cases[1]

"""Adding a log's cells to those that a run already has."""

from collections import Counter
from dataclasses import replace

from farm.analysis.logged import Imported
from farm.core.cells import Kind
from farm.core.results import Outcome
from farm.core.runs import CellRecord


def merged(earlier: Imported, later: Imported) -> Imported:
    cells = {record.cell: record for record in earlier.cells}
    warnings = [*earlier.warnings, *later.warnings]
    for record in later.cells:
        old = cells.get(record.cell)
        cells[record.cell] = _merged_cell(old, record) if old else record
        if old and (old.unnamed or record.unnamed) and _verdicts(old) != _verdicts(record):
            warnings.append(
                f"{record.cell} is in more than one run of the binary. Passes without names "
                "cannot be added up, so it keeps every failure and the size of the largest run."
            )
    unfinished = {(cell.target, cell.tflite) for cell in cells if not cells[cell].listed}
    problems = [
        problem
        for problem in dict.fromkeys([*earlier.problems, *later.problems])
        if (problem.target, problem.tflite) in unfinished
    ]
    return Imported(list(cells.values()), problems, list(dict.fromkeys(warnings)))


def _merged_cell(old: CellRecord, new: CellRecord) -> CellRecord:
    """A later verdict on a case replaces an earlier one. Its absence never does."""
    by_case = {result.case: result for result in old.results}
    for result in new.results:
        if result.outcome is not Outcome.NOT_RUN or result.case not in by_case:
            by_case[result.case] = result
    tests = [result for result in by_case.values() if result.case.kind is Kind.TEST]
    size = max(len(tests), _size(old), _size(new))
    most_failures = max(_failures(old), _failures(new))
    named_failures = sum(result.outcome.is_failure for result in tests)
    failed = min(max(most_failures - named_failures, 0), size - len(tests))
    if not any((each.unnamed or {}).get(Outcome.FAILED) for each in (old, new)):
        failed = 0
    unnamed = +Counter({Outcome.PASSED: size - len(tests) - failed, Outcome.FAILED: failed})

    whole = [each for each in (old, new) if each.listed and _size(each) == size]
    unsettled = failed or any(result.outcome is Outcome.CRASHED for result in tests)
    all_named = not (old.partial or new.partial) or any(not each.partial for each in whole)
    loose = dict.fromkeys([*old.loose_output.splitlines(), *new.loose_output.splitlines()])
    return replace(
        new,
        listed=(old.listed and new.listed) or (bool(whole) and not unsettled),
        results=list(by_case.values()),
        unnamed=None if all_named else dict(unnamed),
        loose_output="\n".join(loose),
    )


def _size(record: CellRecord) -> int:
    return record.counts.total() - sum(each.case.kind is Kind.PROCESS for each in record.results)


def _failures(record: CellRecord) -> int:
    named = sum(each.outcome.is_failure and each.case.kind is Kind.TEST for each in record.results)
    return named + (record.unnamed or {}).get(Outcome.FAILED, 0)


def _verdicts(record: CellRecord) -> object:
    return {result.case: result.outcome for result in record.results}, record.counts

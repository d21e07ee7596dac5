"""Known failures: which results they excuse, and which entries have outlived their use."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.history import needed_retry
from farm.core.backends import has_left_common
from farm.core.cells import Cell
from farm.core.criteria import Expectation
from farm.core.results import Flag, Outcome, Result
from farm.core.runs import Run
from farm.core.selection import matches


class Stale(Struct, frozen=True):
    expectation: Expectation
    why: str


def with_expectation(result: Result, expectations: Sequence[Expectation]) -> Result:
    about = [each for each in expectations if is_about(each, result)]
    if result.outcome is Outcome.PASSED:
        # An entry for `common` never said which of a case's backends it fails on.
        about = [each for each in about if each.reaches(result.cell)]
        # A pass on a retry began with the failure that was expected.
        if not about or needed_retry(result.flags):
            return result
        return _flagged(result, Flag.UNEXPECTED_PASS, about[0])
    excuse = next((each for each in about if _excuses(each, result)), None)
    return _flagged(result, Flag.EXPECTED, excuse) if excuse else result


def stale_expectations(run: Run) -> list[Stale]:
    """Those that excused nothing, though all that they could concern in this run has run."""
    stale = []
    for expectation in run.criteria.expectations:
        records = [record for record in run.cells if may_concern(expectation, record.cell)]
        named = [r for record in records for r in record.results if is_about(expectation, r)]
        cells = {result.cell for result in named}
        records = [r for r in records if expectation.reaches(r.cell) or r.cell in cells]
        if any(record.partial or record.status.is_unfinished for record in records):
            continue
        if why := _why_stale(expectation, named, run):
            stale.append(Stale(expectation, why))
    return stale


def may_concern(expectation: Expectation, cell: Cell) -> bool:
    """An entry for `common` follows its cases into the backends."""
    return expectation.reaches(cell) or expectation.reaches(cell.common)


def is_about(expectation: Expectation, result: Result) -> bool:
    """An entry for `common` follows a case that has moved out of there."""
    cell, case = result.cell, result.case
    if not (expectation.names(case) and may_concern(expectation, cell)):
        return False
    return expectation.reaches(cell) or has_left_common(cell, case)


def _why_stale(expectation: Expectation, named: Sequence[Result], run: Run) -> str | None:
    if not named:
        return "it names no case" if run.selection.is_everything and not run.imported else None
    ran = [result for result in named if result.outcome is not Outcome.SKIPPED]
    if not ran or any(_excuses(expectation, result) for result in ran):
        return None
    if any(result.outcome.is_failure for result in ran):
        return "its cases now fail in another way"
    if not any(needed_retry(result.flags) for result in ran):
        return "its cases passed" + ("" if run.selection.is_everything else " in this selection")
    return None


def _excuses(expectation: Expectation, result: Result) -> bool:
    causes = (result.cause or "", result.details.get("because", ""))
    return (
        result.outcome.is_failure
        and (not expectation.outcomes or result.outcome in expectation.outcomes)
        and any(matches(expectation.causes, cause) for cause in causes)
    )


def _flagged(result: Result, flag: Flag, expectation: Expectation) -> Result:
    details = {**result.details, "known": expectation.reason}
    return replace(result, flags=(*result.flags, flag), details=details)

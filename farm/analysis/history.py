"""One case in one cell over time: since when it fails, and how flaky it is."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.history import Past, PastResult, Visit, past_results_of, reaches
from farm.core.results import Flag, Outcome
from farm.core.selection import EVERYTHING, Selection

FLAKINESS_WINDOW = 30


class Flakiness(Struct, frozen=True):
    """Counted over the latest verdicts, so that a case which was mended stops being flaky."""

    verdicts: int
    retried: int
    """Passes that began with a failure."""
    flips: int
    """Changes between passing and failing while the bundle stayed the same."""

    @property
    def is_flaky(self) -> bool:
        # One flip is a lasting change outside the bundle, such as a new driver.
        return self.retried > 0 or self.flips > 1


class History(Struct, frozen=True):
    cell: Cell
    case: Case
    past_results: Sequence[PastResult]
    """Newest first, with skips."""
    failures: Sequence[PastResult]
    """Those since its last pass, newest first."""
    last_good: PastResult | None
    flakiness: Flakiness


def histories(pasts: Mapping[Cell, Past], where: Selection = EVERYTHING) -> list[History]:
    """A case's cells stay together. Failing cases come first, and then flaky ones."""
    by_case: dict[Case, list[History]] = {}
    for cell, past in pasts.items():
        for case in past.cases:
            past_results = with_clean_exits(case, past_results_of(pasts, cell, case), past.visits)
            if reaches(where, cell) and not _goes_on_elsewhere(pasts, cell, case):
                by_case.setdefault(case, []).append(_history(cell, case, past_results))

    def urgency(cells: Sequence[History]) -> tuple[bool, bool, str]:
        failing = any(each.failures for each in cells)
        return not failing, not any(each.flakiness.is_flaky for each in cells), str(cells[0].case)

    return [each for cells in sorted(by_case.values(), key=urgency) for each in cells]


def with_clean_exits(
    case: Case, past_results: Sequence[PastResult], visits: Sequence[Visit]
) -> Sequence[PastResult]:
    """A binary that exits well leaves no result. Give it the passes that it has earned."""
    crashes = [each.visit for each in past_results if each.outcome.is_failure]
    if case.kind is not Kind.PROCESS or not crashes:
        return past_results
    by_run = {each.visit.run: each for each in past_results}
    crash, filled = crashes[-1], []
    for visit in reversed(visits):
        if seen := by_run.get(visit.run):
            filled.append(seen)
            crash = visit if seen.outcome.is_failure else crash
        elif visit.clears(crash):
            filled.append(PastResult(visit, Outcome.PASSED))
    return filled[::-1]


def needed_retry(flags: Sequence[Flag]) -> bool:
    return Flag.FLAKY in flags or Flag.ORDER_DEPENDENT in flags


def _goes_on_elsewhere(pasts: Mapping[Cell, Past], cell: Cell, case: Case) -> bool:
    """Whether all of its time in `common` is told as the start of a backend's history."""
    latest = pasts[cell].cases[case][:1]
    return cell.backend == COMMON and any(
        other != cell and case in past.cases and latest[0] in past_results_of(pasts, other, case)
        for other, past in pasts.items()
        if latest and other.common == cell
    )


def _history(cell: Cell, case: Case, past_results: Sequence[PastResult]) -> History:
    # As in a diff, a log speaks only where farm has seen nothing for itself.
    if any(each.outcome.is_verdict and not each.visit.imported for each in past_results):
        past_results = [each for each in past_results if not each.visit.imported]
    verdicts = [each for each in past_results if each.outcome.is_verdict]
    failures = list(takewhile(lambda each: each.outcome.is_failure, verdicts))
    last_good = next(iter(verdicts[len(failures) :]), None)
    recent = verdicts[:FLAKINESS_WINDOW]
    flips = sum(
        new.outcome.is_failure != old.outcome.is_failure
        and new.visit.bundle == old.visit.bundle
        and not new.visit.imported
        for new, old in pairwise(recent)
    )
    flakiness = Flakiness(len(recent), sum(needed_retry(each.flags) for each in recent), flips)
    return History(cell, case, past_results, failures, last_good, flakiness)

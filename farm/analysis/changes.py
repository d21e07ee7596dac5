"""What has become of one case, given what was known of it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

from farm.analysis.history import needed_retry
from farm.analysis.setbacks import Setback, setbacks_of
from farm.core.cells import Case, Cell, Kind
from farm.core.history import PastResult, Visit
from farm.core.results import SETBACKS, Flag, Outcome, Result
from farm.core.runs import Run

SLOWER_BY_FACTOR = 2
SLOWER_BY_SECONDS = 1.0
TIMES_COMPARED = 5
MODEL_VERDICTS_COMPARED = 30
AXES_CHANGED = "the axes have changed"


class ChangeKind(StrEnum):
    """The values are keys of the JSON."""

    REGRESSED = "regressions"
    FIXED = "fixed"
    FLAKY = "flaky"
    CHANGED = "changed"
    SLOWER = "slower"
    LESS_DELEGATED = "less_delegated"
    NEW = "new"
    MISSING = "missing"
    NO_VERDICT = "no_verdict"
    UNCOMPARED = "uncompared"
    STILL_FAILING = "still_failing"


class Change(Struct, frozen=True):
    kind: ChangeKind
    cell: Cell
    case: Case
    now: Result | None
    before: PastResult | None
    why: str = ""
    """What the two outcomes do not say by themselves."""
    setbacks: Sequence[Setback] = ()
    """Where the news is in a model's figures, and not in its outcome."""


def verdicts_needed(now: Result) -> int:
    """A quick test cannot be a slowdown, so its last verdict is enough."""
    if now.case.kind is Kind.MODEL:
        return MODEL_VERDICTS_COMPARED
    return TIMES_COMPARED if now.seconds >= SLOWER_BY_SECONDS else 1


def changes_in(
    run: Run,
    now: Result,
    past_results: Sequence[PastResult],
    visits: Sequence[Visit],
    in_series: bool,
) -> Iterator[Change]:
    """For a case that has a result. It has at most one change of each kind."""
    change = change_in_verdict(run, now, past_results, visits)
    setbacks = list(setbacks_of(now, past_results, in_series))
    changes = {change.kind: change} if change else {}
    for setback in setbacks:
        kind = ChangeKind(setback.flag.value)
        changes[kind] = _set_back(kind, now, [setback])
    if failing := [each for each in setbacks if each.flag in run.criteria.fail_on]:
        changes.setdefault(ChangeKind.REGRESSED, _set_back(ChangeKind.REGRESSED, now, failing))
    yield from changes.values()


def _set_back(kind: ChangeKind, now: Result, setbacks: Sequence[Setback]) -> Change:
    why = "; ".join(each.words for each in setbacks)
    return Change(kind, now.cell, now.case, now, setbacks[0].before, why, setbacks)


def change_in_verdict(
    run: Run, now: Result, past_results: Sequence[PastResult], visits: Sequence[Visit]
) -> Change | None:
    verdicts = [each for each in past_results if each.outcome.is_verdict]
    before = verdicts[0] if verdicts else None
    why = ""
    kind: ChangeKind | None
    if now.outcome is Outcome.NOT_RUN:
        kind, why = ChangeKind.NO_VERDICT, f"not run ({now.cause})" if now.cause else "not run"
    elif now.outcome is Outcome.SKIPPED:
        kind, why = ChangeKind.NO_VERDICT if before else None, "skipped"
    elif before is None:
        kind, why = _first_verdict(run, now, past_results, visits)
    elif now.outcome.is_failure:
        kind = _failure(now, before)
    else:
        kind = _pass(run, now, before)
        if kind is None and (slowest := _outlasted(run, now, verdicts)):
            kind, before = ChangeKind.SLOWER, slowest
    return Change(kind, now.cell, now.case, now, before, why) if kind else None


def change_without_result(
    cell: Cell, case: Case, now: Visit, past_results: Sequence[PastResult], binary_ran: bool
) -> Change | None:
    """For a case that was there before."""
    if not past_results or not now.selects(cell, case):
        return None
    before = past_results[0]
    if case.kind is Kind.PROCESS:
        if not before.outcome.is_failure or not now.has_tests_of(before.visit):
            return None
        if binary_ran and now.clears(before.visit):
            return Change(ChangeKind.FIXED, cell, case, None, before, "exits cleanly")
        if binary_ran or not now.names_all or now.some_not_run:
            return Change(ChangeKind.NO_VERDICT, cell, case, None, before, "not run to its end")
        return None
    if now.names_all:
        return Change(ChangeKind.MISSING, cell, case, None, before)
    if before.outcome is Outcome.SKIPPED:
        return None
    why = "not listed" if now.unnamed is None else "not named in the log"
    return Change(ChangeKind.NO_VERDICT, cell, case, None, before, why)


def _first_verdict(
    run: Run, now: Result, past_results: Sequence[PastResult], visits: Sequence[Visit]
) -> tuple[ChangeKind, str]:
    if any(each.outcome is Outcome.SKIPPED for each in past_results):
        return ChangeKind.UNCOMPARED, "was skipped"
    planned = {each.visit.run for each in past_results}
    without = (v for v in visits if v.run not in planned and v.selects(now.cell, now.case))
    conclusive = [each for each in without if each.names_failures]
    if now.case.kind is not Kind.PROCESS and any(each.names_all for each in conclusive):
        return ChangeKind.REGRESSED if run.is_failed_by(now) else ChangeKind.NEW, "a new case"
    if now.is_unexpected_failure and any(each.unnamed is not None for each in conclusive):
        return ChangeKind.REGRESSED, "was not among the log's failures"
    return ChangeKind.UNCOMPARED, ""


def _failure(now: Result, before: PastResult) -> ChangeKind:
    known, was_known = Flag.EXPECTED in now.flags, Flag.EXPECTED in before.flags
    if not before.outcome.is_failure:
        return ChangeKind.CHANGED if known else ChangeKind.REGRESSED
    alike = (now.outcome, now.cause) == (before.outcome, before.cause)
    if alike:
        return ChangeKind.STILL_FAILING if known == was_known else ChangeKind.CHANGED
    worse = before.outcome is Outcome.FAILED and now.outcome is not Outcome.FAILED
    return ChangeKind.REGRESSED if not known and (worse or was_known) else ChangeKind.CHANGED


def _pass(run: Run, now: Result, before: PastResult) -> ChangeKind | None:
    if before.outcome.is_failure:
        return ChangeKind.FLAKY if needed_retry(now.flags) else ChangeKind.FIXED
    gained = set(now.flags) - set(before.flags) - {Flag.UNEXPECTED_PASS, *SETBACKS}
    if gained.intersection(run.criteria.fail_on):
        return ChangeKind.REGRESSED
    if needed_retry(now.flags):
        return ChangeKind.FLAKY
    return ChangeKind.CHANGED if gained else None


def _outlasted(run: Run, now: Result, verdicts: Sequence[PastResult]) -> PastResult | None:
    """The slowest of its earlier passes, if it now takes far longer than even that."""
    # A log's times may be another machine's, and are 0 where it gives none.
    passes = [
        each
        for each in verdicts[:TIMES_COMPARED]
        if each.outcome is Outcome.PASSED
        and each.visit.imported == run.imported
        and (each.seconds or not run.imported)
    ]
    if not passes:
        return None
    slowest = max(passes, key=lambda each: each.seconds)
    bound = max(SLOWER_BY_FACTOR * slowest.seconds, slowest.seconds + SLOWER_BY_SECONDS)
    return slowest if now.seconds >= bound else None

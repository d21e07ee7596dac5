"""What has become of one case, given what was known of it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

from farm.analysis.history import needed_retry
from farm.analysis.setbacks import Setback, setbacks_of
from farm.core.cells import Case, Cell, Kind
from farm.core.history import Sighting, Visit
from farm.core.results import SETBACKS, Flag, Outcome, Result
from farm.core.runs import Run

SLOWER_BY_FACTOR = 2
SLOWER_BY_SECONDS = 1.0
TIMES_COMPARED = 5
MODEL_VERDICTS_COMPARED = 30
AXES_CHANGED = "the axes have changed"


class Turn(StrEnum):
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
    turn: Turn
    cell: Cell
    case: Case
    now: Result | None
    before: Sighting | None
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
    run: Run, now: Result, sightings: Sequence[Sighting], visits: Sequence[Visit], in_series: bool
) -> Iterator[Change]:
    """For a case that has a result. It has at most one change of each turn."""
    change = change_in_verdict(run, now, sightings, visits)
    setbacks = list(setbacks_of(now, sightings, in_series))
    changes = {change.turn: change} if change else {}
    for setback in setbacks:
        turn = Turn(setback.flag.value)
        changes[turn] = _set_back(turn, now, [setback])
    if failing := [each for each in setbacks if each.flag in run.criteria.fail_on]:
        changes.setdefault(Turn.REGRESSED, _set_back(Turn.REGRESSED, now, failing))
    yield from changes.values()


def _set_back(turn: Turn, now: Result, setbacks: Sequence[Setback]) -> Change:
    why = "; ".join(each.words for each in setbacks)
    return Change(turn, now.cell, now.case, now, setbacks[0].before, why, setbacks)


def change_in_verdict(
    run: Run, now: Result, sightings: Sequence[Sighting], visits: Sequence[Visit]
) -> Change | None:
    verdicts = [each for each in sightings if each.outcome.is_verdict]
    before = verdicts[0] if verdicts else None
    why = ""
    turn: Turn | None
    if now.outcome is Outcome.NOT_RUN:
        turn, why = Turn.NO_VERDICT, f"not run ({now.cause})" if now.cause else "not run"
    elif now.outcome is Outcome.SKIPPED:
        turn, why = Turn.NO_VERDICT if before else None, "skipped"
    elif before is None:
        turn, why = _first_verdict(run, now, sightings, visits)
    elif now.outcome.is_failure:
        turn = _failure(now, before)
    elif (turn := _pass(run, now, before)) is None and (slowest := _outlasted(run, now, verdicts)):
        turn, before = Turn.SLOWER, slowest
    return Change(turn, now.cell, now.case, now, before, why) if turn else None


def change_without_result(
    cell: Cell, case: Case, now: Visit, sightings: Sequence[Sighting], binary_ran: bool
) -> Change | None:
    """For a case that was there before."""
    if not sightings or not now.selects(cell, case):
        return None
    before = sightings[0]
    if case.kind is Kind.PROCESS:
        if not before.outcome.is_failure or not now.has_tests_of(before.visit):
            return None
        if binary_ran and now.clears(before.visit):
            return Change(Turn.FIXED, cell, case, None, before, "exits cleanly")
        if binary_ran or not now.names_all or now.some_not_run:
            return Change(Turn.NO_VERDICT, cell, case, None, before, "not run to its end")
        return None
    if now.names_all:
        return Change(Turn.MISSING, cell, case, None, before)
    if before.outcome is Outcome.SKIPPED:
        return None
    why = "not listed" if now.unnamed is None else "not named in the log"
    return Change(Turn.NO_VERDICT, cell, case, None, before, why)


def _first_verdict(
    run: Run, now: Result, sightings: Sequence[Sighting], visits: Sequence[Visit]
) -> tuple[Turn, str]:
    if any(each.outcome is Outcome.SKIPPED for each in sightings):
        return Turn.UNCOMPARED, "was skipped"
    planned = {each.visit.run for each in sightings}
    without = (v for v in visits if v.run not in planned and v.selects(now.cell, now.case))
    witnesses = [each for each in without if each.names_failures]
    if now.case.kind is not Kind.PROCESS and any(each.names_all for each in witnesses):
        return Turn.REGRESSED if run.is_failed_by(now) else Turn.NEW, "a new case"
    if now.is_unexpected_failure and any(each.unnamed is not None for each in witnesses):
        return Turn.REGRESSED, "was not among the log's failures"
    return Turn.UNCOMPARED, ""


def _failure(now: Result, before: Sighting) -> Turn:
    known, was_known = Flag.EXPECTED in now.flags, Flag.EXPECTED in before.flags
    if not before.outcome.is_failure:
        return Turn.CHANGED if known else Turn.REGRESSED
    alike = (now.outcome, now.cause) == (before.outcome, before.cause)
    if alike:
        return Turn.STILL_FAILING if known == was_known else Turn.CHANGED
    worse = before.outcome is Outcome.FAILED and now.outcome is not Outcome.FAILED
    return Turn.REGRESSED if not known and (worse or was_known) else Turn.CHANGED


def _pass(run: Run, now: Result, before: Sighting) -> Turn | None:
    if before.outcome.is_failure:
        return Turn.FLAKY if needed_retry(now.flags) else Turn.FIXED
    gained = set(now.flags) - set(before.flags) - {Flag.UNEXPECTED_PASS, *SETBACKS}
    if gained.intersection(run.criteria.fail_on):
        return Turn.REGRESSED
    if needed_retry(now.flags):
        return Turn.FLAKY
    return Turn.CHANGED if gained else None


def _outlasted(run: Run, now: Result, verdicts: Sequence[Sighting]) -> Sighting | None:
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

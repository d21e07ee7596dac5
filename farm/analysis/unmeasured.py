"""The models whose speed or coverage a gate was asked to hold, and cannot."""

from collections.abc import Iterator

from farm.analysis.coverage import has_coverage, is_same_model
from farm.analysis.slowdowns import describe, unconfirmed
from farm.core.cells import Kind
from farm.core.results import Flag, Outcome, Result
from farm.core.runs import Run
from farm.core.speed import stored_speed


def unmeasured(run: Run, baseline: Run | None) -> Iterator[tuple[Result, str]]:
    """Each with the reason. A model that fails is judged by its verdict alone."""
    fail_on = run.criteria.fail_on
    earlier = {(each.cell, each.case): each for each in _models(baseline)} if baseline else {}
    passes = [each for each in _models(run) if each.outcome is Outcome.PASSED]
    times_any = any(stored_speed(each.details) for each in passes)
    for now in passes:
        before = earlier.get((now.cell, now.case))
        why = None
        if Flag.SLOWER in fail_on:
            why = _speed_unknown(now, before, times_any)
        if Flag.LESS_DELEGATED in fail_on and before:
            why = why or _coverage_unknown(now, before)
        if why:
            yield now, why


def _models(run: Run) -> list[Result]:
    return [each for each in run.results if each.case.kind is Kind.MODEL]


def _speed_unknown(now: Result, before: Result | None, times_any: bool) -> str | None:
    ours, theirs = stored_speed(now.details), before and stored_speed(before.details)
    if not ours:
        if failure := now.details.get("not_timed"):
            return f"its latency is not known: {failure}"
        # A model is exempt where neither run times it, unless that leaves nothing to check.
        if theirs or not times_any:
            return "it was not timed, as with `timing: 0` or in a run that was killed"
        return None
    doubt = unconfirmed(now)
    if doubt and (not theirs or doubt.bundle == theirs.measured.bundle_hash):
        return describe(doubt)
    if before and before.outcome is Outcome.NOT_RUN:
        return "it did not run in the baseline"
    if not (before and before.outcome is Outcome.PASSED):
        return None
    if not is_same_model(now.details, before.details):
        return None
    if not theirs:
        return "the baseline did not time it"
    if ours.setup != theirs.setup:
        return "the baseline timed it with other inputs, options, env, launcher or runtime"
    return None


def _coverage_unknown(now: Result, before: Result) -> str | None:
    if not has_coverage(now.details):
        return "its operators were not counted" if has_coverage(before.details) else None
    return "it did not run in the baseline" if before.outcome is Outcome.NOT_RUN else None

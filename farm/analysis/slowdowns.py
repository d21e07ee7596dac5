"""Which earlier latencies a model is held to, and what the stored evidence says in a diff."""

from collections.abc import Sequence
from math import prod
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.estimates import (
    LEAST_CHANGE,
    MARGIN,
    compare_by_spread,
    noise_bound,
    ratio_of,
)
from farm.core.history import PastResult
from farm.core.results import Flag, Result
from farm.core.speed import (
    Comparison,
    Level,
    Measurement,
    Method,
    Speed,
    SpeedChange,
    SpeedFinding,
    stored_speed,
)

_RUNS_AVERAGED = 5
_CALM_ROUNDS = 6
_ERROR_OF_FEW_ROUNDS = 2.0
"""A vast change is confirmed before there are rounds enough to bound it."""


class Precedent(Struct, frozen=True):
    """An earlier measurement, with what the series knows of the device that is now in use."""

    measured: Measurement
    neighbours: Sequence[Measurement]
    """On that device with no confirmed change between, itself included, the nearest first."""
    bound: float
    """The greatest ratio that the device's noise explains."""

    def looks_unlike(self, now: Measurement) -> bool:
        """Whether a closer look is worth its time, as it is where the device has no figures."""
        if not self.neighbours:
            return True
        usual, reference = self._latency, self._reference
        own = [self.measured.latency] if self.measured.device == now.device else []
        ratio = ratio_of(now.latency, min([usual, *own]))
        # A device that has become faster would hide a delegate that has become slower.
        relative = ratio_of(now.latency, usual) / (_ratio_if_known(now.reference, reference) or 1)
        return not 1 / LEAST_CHANGE < ratio < MARGIN or relative >= LEAST_CHANGE

    def is_settled_by(self, again: Sequence[Measurement]) -> bool:
        """Noise only adds time, so one quick measurement is enough to clear a model."""
        best = ratio_of(min(each.latency for each in again), self._latency)
        return 1 / LEAST_CHANGE < best < LEAST_CHANGE or self._was_often_calm(again)

    def by_spread(self, again: Sequence[Measurement], note: str) -> Comparison:
        """`again` are this run's measurements. The quickest counts."""
        before, old_reference = self._latency, self._reference
        now = min(each.latency for each in again)
        references = [each.reference for each in again if each.reference is not None]
        # A device that is seldom calm may have been so for the reference alone.
        summarise = min if self._was_often_calm(again) else median
        reference = summarise(references) if references else None
        reference_ratio = _ratio_if_known(reference, old_reference)
        estimate = compare_by_spread(ratio_of(now, before), reference_ratio, self.bound)
        throttled = any(each.throttled for each in again)
        return Comparison(
            finding=SpeedFinding.UNSURE if throttled else estimate.finding,
            way=Method.SPREAD,
            run=self.measured.run,
            bundle=self.measured.bundle_hash,
            ratio=estimate.ratio,
            before=before,
            now=now,
            samples=len(self.neighbours),
            bound=self.bound,
            reference_ratio=reference_ratio,
            note=f"{note}, and the device throttled" if throttled else note,
        )

    def unanswered(self, now: Measurement, note: str) -> Comparison:
        return Comparison(
            finding=SpeedFinding.UNSURE,
            way=Method.SPREAD,
            run=self.measured.run,
            bundle=self.measured.bundle_hash,
            ratio=ratio_of(now.latency, self.measured.latency),
            before=self.measured.latency,
            now=now.latency,
            note=note,
        )

    @property
    def _latency(self) -> float:
        """A low one, since noise only adds time, but none from before the latest creep."""
        latencies = [each.latency for each in self.neighbours]
        return max(_lower_quartile(latencies), min(latencies[:2]))

    @property
    def _reference(self) -> float | None:
        known = [each.reference for each in self.neighbours if each.reference is not None]
        return _lower_quartile(known) if known else None

    def _was_often_calm(self, again: Sequence[Measurement]) -> bool:
        """Whether the reference had its usual latency in enough of them."""
        ratios = (_ratio_if_known(each.reference, self._reference) or 1 for each in again)
        return sum(ratio < LEAST_CHANGE for ratio in ratios) >= _CALM_ROUNDS


def precedents(now: Measurement, earlier: Sequence[Speed], counts_creep: bool) -> list[Precedent]:
    """The last run, and then the first of its level. `earlier` have this setup, newest first.

    The same bundle is left out: if that takes longer, it is the device that has changed.
    """
    if not earlier:
        return []
    last = earlier[0]
    was_left_open = any(each.finding is SpeedFinding.UNSURE for each in last.comparisons)
    if now.has_bundle(last.measured.bundle_hash) and not was_left_open:
        return []
    here = [s for s in earlier if s.measured.device == now.device and not s.measured.throttled]
    bound = noise_bound([each.measured.latency for each in here])
    level = [each.measured for each in here if each.level.first.run == last.level.first.run]
    found = [Precedent(last.measured, level[:_RUNS_AVERAGED], bound)]
    first = last.level.first
    if counts_creep and first != last.measured and not first.has_bundle(last.measured.bundle_hash):
        found.append(Precedent(first, level[::-1][:_RUNS_AVERAGED], bound))
    return [each for each in found if not now.has_bundle(each.measured.bundle_hash)]


def level_after(now: Measurement, earlier: Sequence[Speed], made: Sequence[Comparison]) -> Level:
    """A confirmed change begins a new one, so it is reported only once."""
    if not earlier:
        return Level(now, now.run)
    level = earlier[0].level
    if not (found := next((each for each in made if each.finding.is_change), None)):
        return level
    change = SpeedChange(now.run, found.ratio, _error_of(found))
    return Level(now, level.origin, (*level.changes, change))


def slowdown(
    result: Result, past_results: Sequence[PastResult], counts_creep: bool
) -> tuple[PastResult, Comparison] | None:
    """Against the latest of these that was timed alike. Creep counts in a series."""
    if not (now := stored_speed(result.details)):
        return None
    for past_result in past_results:
        if (before := stored_speed(past_result.details)) and before.setup == now.setup:
            found = _evidence(now, before, counts_creep)
            return (past_result, found) if found and found.finding is SpeedFinding.SLOWER else None
    return None


def unconfirmed(result: Result) -> Comparison | None:
    """A slowdown that its run suspected, and could neither confirm nor rule out."""
    speed = stored_speed(result.details)
    if not speed or Flag.SLOWER in result.flags:
        return None
    left_open = (each for each in speed.comparisons if each.finding is SpeedFinding.UNSURE)
    return next((each for each in left_open if each.ratio >= LEAST_CHANGE), None)


def _evidence(now: Speed, before: Speed, counts_creep: bool) -> Comparison | None:
    direct = _comparison_with(before.measured, now)
    creep = _comparison_with(before.level.first, now) if counts_creep else None
    if creep and creep.finding is SpeedFinding.SLOWER and not (direct and direct.finding.is_change):
        return creep
    return direct or _from_other_runs(now, before)


def _comparison_with(before: Measurement, now: Speed) -> Comparison | None:
    made = (c for c in now.comparisons if c.run == before.run or before.has_bundle(c.bundle))
    return next(made, None)


def _from_other_runs(now: Speed, before: Speed) -> Comparison | None:
    """The changes confirmed between the two must show in their own figures too."""
    ours, theirs = now.measured, before.measured
    if now.level.origin != before.level.origin or ours.has_bundle(theirs.bundle_hash):
        return None
    seen = ratio_of(ours.latency, theirs.latency)
    if ours.device != theirs.device:
        seen /= _ratio_if_known(ours.reference, theirs.reference) or 1
    changes = _changes_between(before.level, now.level)
    net = prod(each.ratio for each in changes)
    # Changes that cancel out leave their errors, which may be far more than 10%.
    is_sure = all(each.ratio > 1 for each in changes) or net > prod(each.error for each in changes)
    ratio = min(seen, net)
    return Comparison(
        finding=SpeedFinding.SLOWER if is_sure and ratio >= LEAST_CHANGE else SpeedFinding.SAME,
        way=Method.OTHER_RUNS,
        run=theirs.run,
        bundle=theirs.bundle_hash,
        ratio=ratio,
        before=theirs.latency,
        now=ours.latency,
    )


def _changes_between(before: Level, now: Level) -> list[SpeedChange]:
    """Those that only `before` has are undone first, as for two branches of one baseline."""
    undone = (each for each in before.changes if each not in now.changes)
    return [
        *(replace(each, ratio=1 / each.ratio) for each in undone),
        *(each for each in now.changes if each not in before.changes),
    ]


def _error_of(change: Comparison) -> float:
    if change.bound is None:
        return _ERROR_OF_FEW_ROUNDS
    return change.ratio / change.bound if change.way is Method.IN_TURN else change.bound


def describe(found: Comparison) -> str:
    """Such as "1.25 times as slow as in RUN: 8 ms, now 10 ms. Confirmed by ..."."""
    figures = f"{_time(found.before)}, now {_time(found.now)}"
    lead = f"{_figure(found.ratio)} times as slow as in {found.run}: {figures}"
    if found.finding is SpeedFinding.UNSURE:
        return f"perhaps {lead}. Not confirmed: {found.note}"
    match found.way:
        case Method.IN_TURN:
            least = f" (at least {_figure(found.bound)} times)" if found.bound else ""
            how = f"running both bundles in turn, {found.samples} times each{least}"
        case Method.SPREAD:
            how = f"the series' spread (noise explains up to {_figure(found.bound or 1)} times)"
            if found.reference_ratio:
                how += f" and the reference's latency ({_figure(found.reference_ratio)} times)"
            how += f", since {found.note}"
        case Method.OTHER_RUNS:
            how = "the comparisons that other runs made"
    return f"{lead}. Confirmed by {how}"


def _lower_quartile(times: Sequence[float]) -> float:
    return sorted(times)[len(times) // 4]


def _ratio_if_known(now: float | None, before: float | None) -> float | None:
    return None if now is None or before is None else ratio_of(now, before)


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _time(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"

"""Whether latencies really differ. It is arithmetic alone, and errs towards saying nothing."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

from msgspec import Struct

from farm.core.speed import SpeedFinding

LEAST_CHANGE = 1.1
"""A smaller ratio is no news, however sure it is."""
MARGIN = 1.05
"""A ratio must surely be above this, since even one build differs a little from its own copy."""
ROUNDS_TO_CONFIRM = 8
"""Fewer cannot be as sure as an alarm has to be, unless the change is vast."""
MOST_ROUNDS = 40
"""What is unsure after so many is left so."""

_RISK_OF_ALARM = 0.005
_RISK_OF_CLEARING = 0.07
_VAST, _ROUNDS_IF_VAST = 3.0, 3
_RUNS_FOR_A_SPREAD = 5
_BOUND_WITHOUT_SPREAD = 1.5
_DEVIATIONS = 3
_DEVIATIONS_PER_MAD = 1.4826  # For a normal distribution.
_TICK = 1e-9
"""Stands in for the 0 that a coarse clock gives."""


class Estimate(Struct, frozen=True):
    finding: SpeedFinding
    ratio: float
    """New over old."""
    least: float | None = None
    """What the ratio is surely above. It is known only with enough rounds."""


def compare_in_turn(old: Sequence[float], new: Sequence[float]) -> Estimate:
    """Each round gives one latency of each, from a process of its own. Add rounds while unsure.

    Only the ratio within a round counts, so a device may warm up meanwhile. The estimate is the
    median of those ratios, and its bounds are a sign test's, so a disturbed round has one vote
    however far out it is.
    """
    ratios = sorted(ratio_of(now, before) for before, now in zip(old, new, strict=True))
    ratio = median(ratios)
    if bounds := _bounds(ratios, _RISK_OF_ALARM):
        least, most = bounds
        if ratio >= LEAST_CHANGE and least > MARGIN:
            return Estimate(SpeedFinding.SLOWER, ratio, least)
        if ratio <= 1 / LEAST_CHANGE and most < 1 / MARGIN:
            return Estimate(SpeedFinding.FASTER, ratio, least)
    elif len(ratios) >= _ROUNDS_IF_VAST:
        if ratio_of(min(new), max(old)) >= _VAST:
            return Estimate(SpeedFinding.SLOWER, ratio)
        if ratio_of(min(old), max(new)) >= _VAST:
            return Estimate(SpeedFinding.FASTER, ratio)
    likely = _bounds(ratios, _RISK_OF_CLEARING)
    is_same = likely and likely[0] > 1 / LEAST_CHANGE and likely[1] < LEAST_CHANGE
    return Estimate(SpeedFinding.SAME if is_same else SpeedFinding.UNSURE, ratio)


def noise_bound(latencies: Sequence[float]) -> float:
    """The greatest ratio that noise explains, in a series that had these one after another.

    It goes by the steps between neighbours, so neither creep nor a past change passes for noise.
    """
    if len(latencies) < _RUNS_FOR_A_SPREAD:
        return _BOUND_WITHOUT_SPREAD
    steps = [math.log(ratio_of(a, b)) for a, b in pairwise(latencies)]
    trend = median(steps)
    deviation = _DEVIATIONS_PER_MAD * median(abs(step - trend) for step in steps) / math.sqrt(2)
    return max(LEAST_CHANGE, math.exp(_DEVIATIONS * deviation))


def compare_by_spread(ratio: float, reference_ratio: float | None, bound: float) -> Estimate:
    """What the reference did too is the device's doing, and is taken out of the ratio."""
    own = ratio / (reference_ratio or 1)
    if min(ratio, own) >= bound:
        return Estimate(SpeedFinding.SLOWER, min(ratio, own))
    if max(ratio, own) <= 1 / bound:
        return Estimate(SpeedFinding.FASTER, max(ratio, own))
    return Estimate(
        SpeedFinding.UNSURE if min(ratio, own) >= LEAST_CHANGE else SpeedFinding.SAME, own
    )


def ratio_of(now: float, before: float) -> float:
    return max(now, _TICK) / max(before, _TICK)


def _bounds(ratios: Sequence[float], risk: float) -> tuple[float, float] | None:
    """The true median is below the first with no more than that risk, and so above the second."""
    rounds = len(ratios)
    ways = accumulate(math.comb(rounds, below) for below in range(rounds))
    outside = sum(count / 2**rounds <= risk for count in ways)
    return (ratios[outside - 1], ratios[-outside]) if outside else None

"""Measuring a model's latency. It has processes of its own, and so no say in any verdict."""

import statistics
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from farm.core.timing import Conditions, Timing
from farm.models.bundle import ModelBundle
from farm.models.execution import Execution, Failure, Side, Stage, Stalled, Trial
from farm.models.precompiled import lacking_operator

_MOST_INVOCATIONS = 126
"""The first, 25 to warm up, and 100 repeats."""
_WARM_UP_SHARE = 0.2
_OLD_RUNNERS_BUDGET = 1.0
_DEVIATIONS_PER_MAD = 1.4826  # For a normal distribution.


class NotTimed(Exception):
    """A model could not be timed. That is no verdict on it, and no fault of the run's."""

    def __init__(self, why: str, failure: Failure | None = None) -> None:
        super().__init__(why)
        self.failure = failure


def timing_trial(model: ModelBundle, budget: float) -> Trial:
    return Trial(model.graph.data, model.inputs, budget=budget, invocations=_MOST_INVOCATIONS)


def time_model(model: ModelBundle, side: Side, budget: float, device: str = "") -> Timing:
    """In one new process. The caller sees to it that nothing else runs on the machine.

    Raises NotTimed, or the executor's Fault.
    """
    trial = timing_trial(model, budget)
    try:
        [run] = side([trial])
        if _has_run_out(run):
            [run] = side([replace(trial, invocations=len(run.times))])
    except Stalled as stall:
        raise NotTimed("the device or its link stood still") from stall
    if run.failure:
        raise NotTimed(run.failure.reason.partition("\n")[0], run.failure)
    first, *later = run.times
    warm_up = round(len(later) * _WARM_UP_SHARE)
    repeats = later[warm_up:] or [first]
    median = statistics.median(repeats)
    deviation = statistics.median(abs(each - median) for each in repeats)
    return Timing(
        median=median,
        spread=deviation * _DEVIATIONS_PER_MAD,
        fastest=min(repeats),
        first=first,
        warm_up=warm_up,
        repeats=len(repeats),
        budget=budget if run.kept_budget else _OLD_RUNNERS_BUDGET,
        peak_memory=run.peak_memory,
        conditions=run.conditions or Conditions(),
        device=device,
    )


def timing_details(
    model: ModelBundle, delegated: Side | None, reference: Side, budget: float, device: str
) -> dict[str, Any]:
    """What timing adds to a result's details."""
    details: dict[str, Any] = {}
    for prefix, who, side in (
        ("", "the delegate", delegated),
        ("reference_", "TFLite alone", reference),
    ):
        if side is None:
            continue
        try:
            timing = time_model(model, side, budget, device)
        except NotTimed as why:
            if not lacking_operator(why.failure):  # Such a model has no reference to time.
                details.setdefault("not_timed", f"with {who}, {why}")
        else:
            details |= {f"{prefix}latency": timing.median, f"{prefix}timing": to_builtins(timing)}
    return details


def _has_run_out(run: Execution) -> bool:
    """A model with state, such as a cache that fills, may allow only so many invocations."""
    failure = run.failure
    return bool(failure and failure.stage is Stage.INVOKE and len(run.times) > 1)

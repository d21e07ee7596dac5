"""How fast each model ran, and how much faster than in plain TFLite."""

from msgspec import Struct

from farm.core.history import PastResult
from farm.core.results import Result
from farm.core.timing import reference_timing_of, throttling_of, timing_of


class Latencies(Struct, frozen=True):
    latency: float | None
    """None where the run has no delegate."""
    reference_latency: float | None
    """None where only the delegate can run the model."""
    measured: bool
    """Otherwise a latency is a rough figure, from the invocations that judged the model."""
    throttled: str | None

    @property
    def speed_up(self) -> float | None:
        if not (self.latency and self.reference_latency):
            return None
        return self.reference_latency / self.latency


def latencies_of(result: Result | PastResult) -> Latencies | None:
    """A model that failed has none, since a wrong answer may well be a quick one."""
    if result.outcome.is_failure:
        return None
    details = result.details
    ours, theirs = details.get("latency"), details.get("reference_latency")
    sides = ((ours, timing_of(details)), (theirs, reference_timing_of(details)))
    timings = [timing for latency, timing in sides if latency is not None]
    if not timings:
        return None
    return Latencies(ours, theirs, None not in timings, throttling_of(details))

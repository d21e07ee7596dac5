"""Whether a delegate leaves more of a model to TFLite than it did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from farm.analysis.operators import refusal_reasons
from farm.core.history import PastResult
from farm.core.results import Result


class Fallback(Struct, frozen=True):
    operator: str
    count: int
    """How many more of them run in TFLite."""
    reason: str | None
    """The delegate's own words."""

    def __str__(self) -> str:
        return f"{self.operator} ({self.count}{f': {self.reason}' if self.reason else ''})"


class CoverageLoss(Struct, frozen=True):
    run: str
    """The run that it is compared with."""
    delegated_before: int
    delegated_now: int
    total: int
    fell_back: Sequence[Fallback]

    def __str__(self) -> str:
        return (
            f"delegated {self.delegated_before} of {self.total} operators in {self.run}, "
            f"now {self.delegated_now}. Fell back: {', '.join(map(str, self.fell_back))}"
        )


def last_coverage(now: Result, past_results: Sequence[PastResult]) -> PastResult | None:
    """The latest that counted its operators, as a crash does not. None if the model has changed."""
    last = next((each for each in past_results if has_coverage(each.details)), None)
    return last if last and is_same_model(now.details, last.details) else None


def coverage_loss(now: Result, before: PastResult) -> CoverageLoss | None:
    """Gaining one operator does not make up for losing another, which may cost far more."""
    if not has_coverage(now.details):
        return None
    lost = Counter(now.details["fallback_ops"]) - Counter(before.details["fallback_ops"])
    if not lost:
        return None
    reasons = refusal_reasons(now.output, lost)
    return CoverageLoss(
        run=before.visit.run,
        delegated_before=before.details["delegated_ops"],
        delegated_now=now.details["delegated_ops"],
        total=now.details["total_ops"],
        fell_back=[Fallback(name, count, reasons.get(name)) for name, count in lost.most_common()],
    )


def is_same_model(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    """Given two results' details. Those stored without a hash have only their size to go by."""
    key = "model_hash" if "model_hash" in ours and "model_hash" in theirs else "total_ops"
    return ours.get(key) == theirs.get(key)


def has_coverage(details: Mapping[str, Any]) -> bool:
    return details.keys() >= {"total_ops", "delegated_ops", "fallback_ops"}

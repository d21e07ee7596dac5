"""How long a model takes, as measured with its machine to itself."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert

DEFAULT_TIMING = 1.0
"""Seconds for a model's warm-up and repeats, with the delegate and again without."""


class Conditions(Struct, frozen=True):
    """What the device told of itself around a measurement. None is what it does not tell."""

    governor: str | None = None
    """Several are joined by commas."""
    frequency: int | None = None
    """Of the fastest core, in hertz, as the measurement ended."""
    temperature: float | None = None
    """The highest before or after, in degrees Celsius."""
    throttled: str | None = None
    """The sign that the device was holding itself back, in words."""


class Timing(Struct, frozen=True):
    """One model's invocations in one process. Times are in seconds."""

    median: float
    spread: float
    """The repeats' standard deviation, estimated from their median absolute deviation."""
    fastest: float
    first: float
    """The first invocation, which also packs weights and compiles kernels."""
    warm_up: int
    """How many invocations after the first were left out."""
    repeats: int
    """How many invocations the median is of."""
    budget: float
    peak_memory: int | None = None
    """The most bytes that the runner's process had resident, its runtime included."""
    conditions: Conditions = Conditions()
    device: str = ""


def timing_of(details: Mapping[str, Any]) -> Timing | None:
    """With the delegate. Where a result has none, its `latency` is only a rough figure."""
    return _read(details.get("timing"))


def reference_timing_of(details: Mapping[str, Any]) -> Timing | None:
    return _read(details.get("reference_timing"))


def throttling_of(details: Mapping[str, Any]) -> str | None:
    """The sign of it in either of a result's measurements."""
    timings = filter(None, (timing_of(details), reference_timing_of(details)))
    return next(filter(None, (each.conditions.throttled for each in timings)), None)


def _read(stored: object) -> Timing | None:
    return None if stored is None else convert(stored, Timing)

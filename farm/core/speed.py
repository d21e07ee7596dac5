"""A model's latency, as one run compares it with another's. It is stored as `details.speed`."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct, ValidationError, convert

from farm.core.builds import BUNDLE_HASH
from farm.core.cells import Cell


class SpeedFinding(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    UNSURE = "unsure"

    @property
    def is_change(self) -> bool:
        return self in (SpeedFinding.SLOWER, SpeedFinding.FASTER)


class Method(StrEnum):
    IN_TURN = "in_turn"
    """The two bundles ran in turn on one device."""
    SPREAD = "spread"
    """By the series' own spread and the reference's latency."""
    OTHER_RUNS = "other_runs"
    """Only in a diff of two runs: from the changes that were confirmed between them."""


class TimedBundle(Struct, frozen=True):
    """What it takes to run a bundle again, once a later build has taken its place on the host."""

    hash: str
    path: str
    library_dirs: tuple[str, ...]
    delegate: str | None
    """None for one of TFLite's own."""


class Measurement(Struct, frozen=True):
    """Times are in seconds."""

    run: str
    device: str
    bundle: TimedBundle | None
    latency: float
    """Where the model was timed again and was quicker then, it is that figure."""
    reference: float | None = None
    throttled: bool = False

    def has_bundle(self, bundle_hash: str | None) -> bool:
        return self.bundle is not None and self.bundle.hash == bundle_hash

    @property
    def bundle_hash(self) -> str | None:
        return self.bundle.hash if self.bundle else None


class SpeedChange(Struct, frozen=True):
    """One that a run has confirmed."""

    run: str
    ratio: float
    error: float
    """The factor by which the ratio may be out."""


class Level(Struct, frozen=True):
    """A stretch of runs with no confirmed change. Each hands it on, so that creep adds up."""

    first: Measurement
    origin: str
    """The run that began the first of these stretches."""
    changes: tuple[SpeedChange, ...] = ()
    """All since then, oldest first."""


class Comparison(Struct, frozen=True, kw_only=True):
    finding: SpeedFinding
    way: Method
    run: str
    """The earlier run. The evidence says nothing of a run with another bundle."""
    bundle: str | None
    ratio: float
    before: float
    now: float
    samples: int = 0
    """Rounds in turn, or the earlier runs that `before` is drawn from."""
    bound: float | None = None
    """In turn, the least that the ratio may be. By spread, the most that noise explains."""
    reference_ratio: float | None = None
    note: str | None = None
    """Why the bundles did not run in turn, or why there is no answer."""


class Speed(Struct, frozen=True):
    setup: str
    """A hash of all but the bundle and the device that decides the latency."""
    measured: Measurement
    level: Level
    comparisons: tuple[Comparison, ...] = ()
    """None are made where the latency looks unchanged."""

    @property
    def bundles(self) -> set[str]:
        """The hashes of those that the next run may have to run again."""
        return {each.bundle.hash for each in (self.measured, self.level.first) if each.bundle}


class EarlierSpeeds(Struct, frozen=True):
    """What a model's latency in one cell is to be compared with."""

    cell: Cell
    case_id: str
    speeds: tuple[Speed, ...]
    """Newest first."""
    is_baseline: bool = False
    """If so the first is the baseline's, and the rest only show the noise."""

    def timed_with(self, setup: str) -> list[Speed]:
        if self.is_baseline and self.speeds[0].setup != setup:
            return []
        return [each for each in self.speeds if each.setup == setup]


def stored_speed(details: Mapping[str, Any]) -> Speed | None:
    """None too where it is damaged, or of a later farm's making."""
    try:
        speed = convert(details.get("speed"), Speed)
    except ValidationError:
        return None
    # A hash becomes a path on a device.
    return speed if all(map(BUNDLE_HASH.fullmatch, speed.bundles)) else None

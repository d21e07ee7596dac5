"""Looking into a latency that seems to have changed, while the machine is still quiet."""

import posixpath
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.estimates import MOST_ROUNDS, ROUNDS_TO_CONFIRM, compare_in_turn
from farm.analysis.slowdowns import Precedent, level_after, precedents
from farm.bundles import Bundle
from farm.core.errors import BundleFault, DeviceFault, RuntimeFault
from farm.core.speed import (
    Comparison,
    EarlierSpeeds,
    Measurement,
    Method,
    Speed,
    SpeedFinding,
    TimedBundle,
)
from farm.core.timing import reference_timing_of, timing_of
from farm.engine.leasing import LeasedDevice
from farm.models.bundle import ModelBundle
from farm.models.running.executor import DeviceExecutor
from farm.models.timing import NotTimed, time_model, timing_details
from farm.targets.deploy.kept import kept_root

ROUND_BUDGET = 0.25
"""Seconds for each process. It is short, since processes differ more than invocations do."""
_PATIENCE = 120.0
"""Seconds after which no round begins, once there are enough to confirm a change."""
_MOST_ROUNDS_BY_SPREAD = 20


class SpeedCheck(Struct, frozen=True, kw_only=True):
    """One model in one cell, on the device that has just timed it."""

    run: str
    model: ModelBundle
    setup: str
    bundle: TimedBundle | None
    earlier: EarlierSpeeds | None
    load_earlier: Callable[[TimedBundle], Bundle]
    device: LeasedDevice
    executor: DeviceExecutor
    budget: float
    progress: Callable[[str], None]

    def speed(self, timed: Mapping[str, Any]) -> Speed | None:
        """`timed` is what timing has added to the result's details."""
        if not (now := self._measurement(timed)):
            return None
        made = []
        for precedent in self._precedents(now):
            if precedent.looks_unlike(now):
                self.progress(f"comparing its latency with that in {precedent.measured.run}")
                made.append(self._compare(now, precedent))
                now = replace(now, latency=min(now.latency, made[-1].now))
                if made[-1].finding.is_change:
                    break
        return Speed(self.setup, now, level_after(now, self._earlier_speeds, made), tuple(made))

    def needs_device(self, timed: Mapping[str, Any]) -> bool:
        """Whether `speed` will look into it."""
        now = self._measurement(timed)
        return now is not None and any(each.looks_unlike(now) for each in self._precedents(now))

    @property
    def _earlier_speeds(self) -> Sequence[Speed]:
        return self.earlier.timed_with(self.setup) if self.earlier else []

    def _precedents(self, now: Measurement) -> Iterable[Precedent]:
        counts_creep = not (self.earlier and self.earlier.is_baseline)
        return precedents(now, self._earlier_speeds, counts_creep)

    def _compare(self, now: Measurement, precedent: Precedent) -> Comparison:
        then = precedent.measured
        if not (then.bundle and self.bundle):
            why = "there is no bundle to run in turn"
        elif root := self._root_of(then.bundle):
            try:
                return self._in_turn(self._executor_for(then.bundle, root), then)
            except (NotTimed, RuntimeFault) as error:
                why = f"the bundles could not run in turn ({str(error).splitlines()[0]})"
        else:
            why = "that run's bundle can no longer be had"
        if not precedent.neighbours:
            return precedent.unanswered(now, f"{why}, and {now.device} has no latency to go by")
        return self._by_spread(now, precedent, why)

    def _by_spread(self, now: Measurement, precedent: Precedent, why: str) -> Comparison:
        sides, again = (self.executor.delegated, self.executor.reference), [now]
        for _ in _rounds(_MOST_ROUNDS_BY_SPREAD):
            if precedent.is_settled_by(again):
                break
            # With the whole budget, as the series' own figures were made.
            timed = timing_details(self.model, *sides, self.budget, self.device.name)
            if not (measured := self._measurement(timed)):
                return precedent.unanswered(now, f"{why}, and it could not be timed again")
            again.append(measured)
        return precedent.by_spread(again, why)

    def _in_turn(self, earlier: DeviceExecutor, then: Measurement) -> Comparison:
        old: list[float] = []
        new: list[float] = []
        sides = [(old, earlier.delegated), (new, self.executor.delegated)]
        for _ in _rounds(MOST_ROUNDS):
            for latencies, side in sides:
                latencies.append(time_model(self.model, side, self._round_budget).median)
            sides.reverse()  # Whichever runs second finds the device warmer.
            estimate = compare_in_turn(old, new)
            if estimate.finding is not SpeedFinding.UNSURE:
                break
        is_unsure = estimate.finding is SpeedFinding.UNSURE
        return Comparison(
            finding=estimate.finding,
            way=Method.IN_TURN,
            run=then.run,
            bundle=then.bundle_hash,
            ratio=estimate.ratio,
            before=median(old),
            now=median(new),
            samples=len(new),
            bound=estimate.least,
            note=f"{len(new)} rounds in turn left it open" if is_unsure else None,
        )

    def _measurement(self, timed: Mapping[str, Any]) -> Measurement | None:
        if not (timing := timing_of(timed)):
            return None
        reference = reference_timing_of(timed)
        return Measurement(
            run=self.run,
            device=self.device.name,
            bundle=self.bundle,
            latency=timing.median,
            reference=reference.median if reference else None,
            throttled=any(each.conditions.throttled for each in (timing, reference) if each),
        )

    def _root_of(self, old: TimedBundle) -> str | None:
        """On the device, or sent there from the host if no build has overwritten it."""
        shell = self.executor.shell
        if root := kept_root(shell, self.device.session.workdir, old.hash):
            return root
        try:
            with suppress(BundleFault):
                if (bundle := self.load_earlier(old)).hash == old.hash:
                    return self.device.deploy(shell, bundle, "the earlier bundle").root
        except DeviceFault as fault:
            if fault.cause != "disk-full":
                raise
        return None

    def _executor_for(self, old: TimedBundle, root: str) -> DeviceExecutor:
        """With all that comes from the bundle, its TFLite included, taken from the old one."""
        new = self.executor
        of_the_runtime = filter(posixpath.isabs, new.site.library_dirs)
        return replace(
            new,
            site=replace(new.site, root=root, library_dirs=(*old.library_dirs, *of_the_runtime)),
            command=[word.replace(new.site.root, root) for word in new.command],
            delegate=posixpath.join(root, old.delegate) if old.delegate else new.delegate,
        )

    @property
    def _round_budget(self) -> float:
        return min(self.budget, ROUND_BUDGET)


def _rounds(most: int) -> Iterator[int]:
    end = time.monotonic() + _PATIENCE
    for made in range(most):
        if made >= ROUNDS_TO_CONFIRM and time.monotonic() > end:
            return
        yield made

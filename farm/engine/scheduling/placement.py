"""Which cells one case belongs to, where its backends may be subcases.

doctest cannot list subcases. So such a case is *probed* once for each backend, with the other
backends' subcases shut out. It belongs to each backend that it enters, and else to `common`.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from farm.core.cells import COMMON, Cell
from farm.core.results import Outcome, Verdict
from farm.engine.work import Predecessors

_NO_BACKEND = Verdict(Outcome.SKIPPED, output="The target has none of the backends that it is for.")


class Miss(Struct, frozen=True):
    """A probe that entered no backend."""

    device: str
    verdict: Verdict
    after: Predecessors = Predecessors()

    @property
    def ended_early(self) -> bool:
        """Whether it may have failed before it came to its backends."""
        return self.verdict.outcome.is_failure and not self.verdict.subcases.refused


class Placement(Struct):
    """One case's probes. That for `common` shuts out every backend."""

    common: Cell
    wanted: Sequence[str]
    """The backends in which it is to have a result, perhaps with `common`."""
    spare: list[str]
    """The target's other backends. They are probed only to learn whether it belongs to `common`."""
    withheld: Mapping[str, Verdict]
    """Backends that must not be probed, with the verdict that stands in."""
    like_common: Sequence[str]
    """Those whose settings are `common`'s, so that a miss can stand as the verdict there."""
    due: set[str] = set()
    entered: set[str] = set()
    guessed: Sequence[str] = ()
    """Where the run that is resumed has it as `not_run`, though it may not belong there."""
    misses: dict[str, Miss] = {}
    shown: Verdict | None = None
    """What `common` has been given so far."""
    failed_in_common: bool = False
    """In the run that is being resumed."""

    @property
    def is_shown_in_common(self) -> bool:
        """Whether a failure before any backend is entered will be seen."""
        return COMMON in self.wanted or self.failed_in_common

    @property
    def is_learned(self) -> bool:
        """Whether the probes so far are enough, though their processes may not have ended."""
        return self.due <= {*self.entered, *self.misses} and self.next_probe() is None

    def next_probe(self) -> str | None:
        """What is still needed once those that are due are in."""
        if COMMON in self.misses:
            return None
        wants_common = COMMON in self.wanted and COMMON not in self.withheld
        if self.entered:
            # A case may also fail just because it was given no backend. Then it will do so again.
            return COMMON if wants_common and self._early_ending() else None
        if COMMON in self.wanted and self.spare:
            return self.spare[0]
        unjudged = wants_common and not self._misses_like_common()
        return COMMON if unjudged or not (self.misses or COMMON in self.withheld) else None

    def stand_ins(self) -> dict[str, Verdict]:
        """For a case that has backends, nobody knows whether it has those that were withheld."""
        withheld = {b: v for b, v in self.withheld.items() if b in self.wanted and b != COMMON}
        misses = [miss.verdict.subcases for miss in self.misses.values()]
        if self.entered or any(each.refused for each in misses):
            return withheld
        if misses and all(each.checked_nothing for each in misses):
            # All its work may lie in a backend that cannot run now, and a resumed run must look.
            return {b: v for b, v in withheld.items() if v.outcome is Outcome.NOT_RUN}
        return {}

    def in_common(self) -> Miss | None:
        """What `common` is to show for it."""
        if COMMON not in self.wanted:
            return None
        if self.entered and COMMON in self.withheld:
            return None
        if self.entered:
            early, control = self._early_ending(), self.misses.get(COMMON)
            if early and control and control.ended_early:
                return None if control.verdict.outcome is early.verdict.outcome else early
            return early
        if COMMON in self.withheld:
            return None if self.stand_ins() else Miss("", self.withheld[COMMON])
        for miss in self.misses.values():
            if miss.verdict.outcome is Outcome.NOT_RUN:
                return miss
        misses = self._misses_like_common()
        for miss in misses:
            if miss.ended_early or miss.verdict.subcases.failed_checks:
                return miss
        if any(miss.verdict.subcases.refused for miss in misses):
            # It has backends, so one that ended early under its own settings may be among them.
            return self._early_ending() or (None if self.stand_ins() else Miss("", _NO_BACKEND))
        return None if self.stand_ins() else misses[0]

    def unreported_endings(self) -> list[str]:
        """The backends whose probe ended early, where the selection leaves `common` out."""
        if self.is_shown_in_common:
            return []
        return [b for b in self.wanted if b in self.misses and self.misses[b].ended_early]

    def _early_ending(self) -> Miss | None:
        probes = (miss for backend, miss in self.misses.items() if backend != COMMON)
        return next((miss for miss in probes if miss.ended_early), None)

    def _misses_like_common(self) -> list[Miss]:
        return [self.misses[b] for b in (*self.like_common, COMMON) if b in self.misses]

"""The cases of one workload that have yet to run, and cutting them into batches. No I/O."""

from collections import deque
from collections.abc import Mapping
from statistics import median

from msgspec import Struct, field
from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.engine.workloads.work import Batch

Durations = Mapping[Cell, Mapping[str, float]]
"""By case id, the seconds that each took in an earlier run."""

_LEAST_SECONDS = 0.001
_UNKNOWN_SECONDS = 1.0


class _Waiting(Struct, eq=False):
    batch: Batch
    cases: deque[tuple[float, int]]
    """The seconds and the position in `batch` of those that are left, the longest first."""


class Backlog(Struct):
    durations: Durations
    running: int = 0
    """Batches that are out, and may bring cases back."""
    suspects: deque[Batch] = field(default_factory=deque)
    """Each is one case that may have brought a device down, and is to have one to itself."""
    culprits: set[Case] = set()
    _waiting: deque[_Waiting] = field(default_factory=deque)
    _seconds: float = 0.0

    @property
    def has_batches(self) -> bool:
        return bool(self._waiting)

    @property
    def is_done(self) -> bool:
        return not (self._waiting or self.suspects or self.running)

    def add(self, batch: Batch) -> None:
        """It may be split, but is never joined to another, so a retry keeps its own process."""
        if not batch.cases:
            return
        known = self.durations.get(batch.cell, {})
        times = [known.get(case.id) for case in batch.cases]
        usual = median([each for each in times if each is not None] or [_UNKNOWN_SECONDS])
        seconds = [max(usual if each is None else each, _LEAST_SECONDS) for each in times]
        longest_first = sorted(zip(seconds, range(len(seconds)), strict=True), key=_rank)
        self._waiting.append(_Waiting(batch, deque(longest_first)))
        self._seconds += sum(seconds)

    def drop(self, cell: Cell) -> list[Case]:
        """Remove a cell's waiting cases, and give them."""
        dropped = [
            each for each in self._waiting if each.batch.cell == cell and not each.batch.is_probe
        ]
        for waiting in dropped:
            self._waiting.remove(waiting)
            self._seconds -= sum(seconds for seconds, _ in waiting.cases)
        return [each.batch.cases[position] for each in dropped for _, position in each.cases]

    def take(self, workers: int) -> Batch:
        """Half of a fair share: few processes at first, and small ones that end together.

        This run's timing has no say, since the cases that share a process can decide a verdict.
        """
        share = self._seconds / (2 * workers) if workers > 1 else float("inf")
        waiting = self._waiting[0]
        if workers > 1:
            waiting = min(self._waiting, key=lambda each: _rank(each.cases[0])[0])
        taken: list[int] = []
        seconds = 0.0
        while waiting.cases and (not taken or seconds < share):
            duration, position = waiting.cases.popleft()
            taken.append(position)
            seconds += duration
        if not waiting.cases:
            self._waiting.remove(waiting)
        self._seconds -= seconds
        return replace(waiting.batch, cases=tuple(waiting.batch.cases[at] for at in sorted(taken)))


def _rank(case: tuple[float, int]) -> tuple[int, int]:
    """Cases within a factor of two keep their order, so that jitter does not shuffle them."""
    seconds, position = case
    return -int(seconds * 10).bit_length(), position

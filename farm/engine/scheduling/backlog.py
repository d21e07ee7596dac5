"""The cases of one workload that have yet to run, and cutting them into batches."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from heapq import heapify, heappop, heappush
from itertools import count
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Cell
from farm.engine.work import Batch

_LEAST_SECONDS = 0.001
_UNKNOWN_SECONDS = 1.0


class _Waiting(Struct, eq=False):
    batch: Batch
    cases: list[tuple[float, int]]
    """The seconds and the position in `batch` of those that are left, the longest last."""


class Backlog:
    def __init__(self, durations: Mapping[Cell, Mapping[str, float]], is_shared: bool) -> None:
        """Where several workers share it, the longest cases go first. Else all keep their order."""
        self.suspects: deque[Batch] = deque()
        """Each is one case that may have brought a machine down, and is to have one to itself."""
        self._durations = durations
        self._is_shared = is_shared
        self._heap: list[tuple[int, int, _Waiting]] = []
        self._arrivals = count()
        self._seconds = 0.0

    @property
    def has_batches(self) -> bool:
        return bool(self._heap)

    def has_any(self, suits: Callable[[Batch], bool]) -> bool:
        return any(suits(waiting.batch) for _, _, waiting in self._heap)

    def add(self, batch: Batch) -> None:
        """It may be split, but is never joined to another, so a retry keeps its own process."""
        if not batch.cases:
            return
        known = self._durations.get(batch.cell, {})
        times = [known.get(case.id) for case in batch.cases]
        usual = median([each for each in times if each is not None] or [_UNKNOWN_SECONDS])
        seconds = [max(usual if each is None else each, _LEAST_SECONDS) for each in times]
        cases = sorted(zip(seconds, range(len(seconds)), strict=True), key=_rank, reverse=True)
        self._push(next(self._arrivals), _Waiting(batch, cases))
        self._seconds += sum(seconds)

    def extend(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.add(batch)

    def drop(self, cell: Cell) -> list[Batch]:
        """Remove what is waiting in a cell, and give it."""
        dropped = [waiting for _, _, waiting in self._heap if waiting.batch.cell == cell]
        self._heap = [entry for entry in self._heap if entry[2].batch.cell != cell]
        heapify(self._heap)
        return [self._cut(waiting, float("inf")) for waiting in dropped]

    def take(self, workers: int, suits: Callable[[Batch], bool] = lambda batch: True) -> Batch:
        """Half of a fair share: few processes at first, and small ones that end together.

        This run's timing has no say, since the cases that share a process can decide a verdict.
        """
        passed_over = []
        while not suits(self._heap[0][2].batch):
            passed_over.append(heappop(self._heap))
        _, arrival, waiting = heappop(self._heap)
        for entry in passed_over:
            heappush(self._heap, entry)
        batch = self._cut(waiting, self._seconds / (2 * workers) if workers > 1 else float("inf"))
        if waiting.cases:
            self._push(arrival, waiting)
        return batch

    def _push(self, arrival: int, waiting: _Waiting) -> None:
        urgency = _rank(waiting.cases[-1])[0] if self._is_shared else 0
        heappush(self._heap, (urgency, arrival, waiting))

    def _cut(self, waiting: _Waiting, share: float) -> Batch:
        taken: list[int] = []
        seconds = 0.0
        while waiting.cases and (not taken or seconds < share):
            duration, position = waiting.cases.pop()
            taken.append(position)
            seconds += duration
        self._seconds -= seconds
        return replace(waiting.batch, cases=tuple(waiting.batch.cases[at] for at in sorted(taken)))


def _rank(case: tuple[float, int]) -> tuple[int, int]:
    """Cases within a factor of two keep their order, so that jitter does not shuffle them."""
    seconds, position = case
    return -int(seconds * 10).bit_length(), position

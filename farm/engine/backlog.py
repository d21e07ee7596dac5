"""The cases of one workload that have yet to run, and cutting them into batches. No I/O."""

from collections import deque
from dataclasses import replace
from math import ceil

from farm.engine.work import Batch


class Backlog:
    def __init__(self) -> None:
        self._batches: deque[Batch] = deque()
        self._cases = 0

    def __bool__(self) -> bool:
        return bool(self._batches)

    def add(self, batch: Batch) -> None:
        """It may be split, but is never joined to another, so a retry keeps its own process."""
        if batch.cases:
            self._batches.append(batch)
            self._cases += len(batch.cases)

    def take(self, workers: int) -> Batch:
        """Half of a fair share: few processes at first, and small ones that end together."""
        size = ceil(self._cases / (2 * workers)) if workers > 1 else self._cases
        batch = self._batches.popleft()
        if rest := batch.cases[size:]:
            self._batches.appendleft(replace(batch, cases=rest))
            batch = replace(batch, cases=batch.cases[:size])
        self._cases -= len(batch.cases)
        return batch

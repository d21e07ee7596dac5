"""Putting cases that have the same settings into batches."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from farm.config import CaseSettings, Config
from farm.core.cells import COMMON, Case, Cell
from farm.engine.work import BackendSubcases, Batch
from farm.suites.framework import SubcaseFilter


class BatchMaker:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.subcases = BackendSubcases()

    def learn(self, subcases: BackendSubcases) -> None:
        candidates = {**self.subcases.candidates, **subcases.candidates}
        self.subcases = replace(subcases, candidates=candidates)

    def batches(self, cases: Iterable[tuple[Cell, Case]], *, probe: bool = False) -> list[Batch]:
        groups: dict[tuple[Cell, CaseSettings, bool], list[Case]] = {}
        for cell, case in cases:
            settings = replace(self.config.settings(cell, case), retries=0)
            is_subcase = probe or (cell.backend != COMMON and case in self.subcases.candidates)
            groups.setdefault((cell, settings, is_subcase), []).append(case)
        return [
            Batch(
                cell,
                tuple(members),
                settings.timeout,
                settings.env,
                self._filter(cell, is_subcase),
                is_probe=probe,
            )
            for (cell, settings, is_subcase), members in groups.items()
        ]

    def exit_checks(self, cases: Iterable[tuple[Cell, Case]]) -> Iterator[Batch]:
        """A case that was probed enters no backend but its cell's, and so in `common` none."""
        for batch in self.batches(cases):
            was_probed = any(case in self.subcases.candidates for case in batch.cases)
            yield replace(batch, subcases=self._filter(batch.cell, was_probed), is_exit_check=True)

    def _filter(self, cell: Cell, is_subcase: bool) -> SubcaseFilter:
        """No case enters a backend that its target lacks."""
        listed = self.config.target(cell.target).backends
        return self.subcases.allowing([cell.backend] if is_subcase else listed)


def in_growing_parts(batch: Batch) -> Iterator[Batch]:
    """Of 1, 2, 4 ... cases, to close in on one near the front that keeps ending the batch."""
    start = 0
    while start < len(batch.cases):
        yield replace(batch, cases=batch.cases[start : 2 * start + 1])
        start = 2 * start + 1

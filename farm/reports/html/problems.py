"""Leading from a cell or a result that did not run to the problem that is the reason."""

from collections.abc import Sequence
from typing import NamedTuple

from farm.core.runs import CellRecord, Run
from farm.reports.content.causes import ProblemEntry
from farm.reports.html.links import anchor_of, unique_keys


class ProblemLink(NamedTuple):
    cause: str
    heading: str
    anchor: str


class ProblemLinks:
    def __init__(self, run: Run, entries: Sequence[ProblemEntry]) -> None:
        keys = unique_keys(entry.heading.replace(":", "").replace(" ", "-") for entry in entries)
        self.anchors = [anchor_of("problem", key) for key in keys]
        self._by_cell = {
            record.cell: [
                ProblemLink(entry.problems[0].cause, entry.heading, anchor)
                for entry, anchor in zip(entries, self.anchors, strict=True)
                if any(problem.concerns(record.cell) for problem in entry.problems)
            ]
            for record in run.cells
            if record.status.is_unfinished
        }

    def of(self, record: CellRecord) -> Sequence[ProblemLink]:
        return self._by_cell.get(record.cell, ())

    def instead_of(self, record: CellRecord) -> ProblemLink | None:
        """The first one of a cell that has no verdict to show."""
        if any(result.outcome.is_verdict for result in record.results):
            return None
        return next(iter(self.of(record)), None)

"""How far a run has come, kept up from its events at a constant cost for each."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from farm.core.cells import Cell
from farm.core.events import CaseFinished, CaseRemoved, CasesPlanned, CellListed, Event
from farm.core.results import DEVICE_SICK, EXIT_UNSEEN, Result
from farm.reports.wording import Category, category_of


class _CellProgress(Struct):
    listed: bool = False
    waiting: set[str] = set()
    finished: dict[str, Category] = {}

    @property
    def is_done(self) -> bool:
        return self.listed and not self.waiting


class Progress:
    def __init__(self, cells: Sequence[Cell]) -> None:
        self._cells = {cell: _CellProgress() for cell in cells}
        self.planned = 0
        self.counts: Counter[Category] = Counter()
        self.cells_done = 0

    @property
    def cell_count(self) -> int:
        return len(self._cells)

    @property
    def is_fully_listed(self) -> bool:
        """Until then `planned` can still grow."""
        return all(state.listed for state in self._cells.values())

    def counts_of(self, cell: Cell) -> Counter[Category]:
        return Counter(self._cells[cell].finished.values())

    def update(self, event: Event) -> Cell | None:
        """Take an event into account, and return the cell that it completes, if any."""
        match event:
            case (
                CasesPlanned(cell)
                | CaseRemoved(cell)
                | CellListed(cell)
                | CaseFinished(Result(cell))
            ):
                state = self._cells.get(cell) or self._cells.setdefault(cell, _CellProgress())
            case _:
                return None

        was_done = state.is_done
        match event:
            case CasesPlanned(_, cases):
                for case in cases:
                    self._plan(state, case.id)
            case CaseRemoved(_, case):
                self._remove(state, case.id)
            case CellListed():
                state.listed = True
            case CaseFinished(result) if result.cause == EXIT_UNSEEN:
                self._plan(state, result.case.id)  # It is removed once that exit is seen.
            case CaseFinished(result) if result.cause == DEVICE_SICK:
                self._remove(state, result.case.id)  # It is to run again, on a sibling.
                self._plan(state, result.case.id)
            case CaseFinished(result):
                self._finish(state, result)
        self.cells_done += state.is_done - was_done
        return cell if state.is_done and not was_done else None

    def _plan(self, state: _CellProgress, case_id: str) -> None:
        if case_id not in state.waiting and case_id not in state.finished:
            state.waiting.add(case_id)
            self.planned += 1

    def _remove(self, state: _CellProgress, case_id: str) -> None:
        if case_id in state.waiting or case_id in state.finished:
            self.planned -= 1
        state.waiting.discard(case_id)
        if category := state.finished.pop(case_id, None):
            self.counts[category] -= 1

    def _finish(self, state: _CellProgress, result: Result) -> None:
        case_id = result.case.id
        self._plan(state, case_id)
        state.waiting.discard(case_id)
        if replaced := state.finished.get(case_id):
            self.counts[replaced] -= 1
        state.finished[case_id] = category = category_of(result)
        self.counts[category] += 1

"""Keeping a cell from being green until its binary has been seen to exit after every case.

Where a process is cut off, its cases keep their verdicts but run once more, for the exit alone.
Meanwhile the cell has a `process` result that is `not_run`, which also tells a resumed run.
"""

from collections.abc import Iterable

from farm.core.cells import Case, Cell, Kind
from farm.core.events import CaseRemoved
from farm.core.results import EXIT_UNSEEN, Outcome, Result
from farm.engine.scheduling.publisher import Publisher

_WHY = "The binary was not seen to exit after some cases, so a crash there cannot be ruled out."


class ExitChecks:
    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._owed: dict[Cell, set[str]] = {}
        """The ids of the cases that no exit has been seen after."""
        self._failed: set[Cell] = set()

    def restore(self, earlier: Result) -> set[str]:
        """From a `process` result of the run that is resumed. Gives the ids that are owed."""
        if earlier.outcome.is_failure:
            self._failed.add(earlier.cell)
            return set()
        return set(earlier.details.get("cases", ()))

    def is_needed(self, cell: Cell) -> bool:
        """A cell has one `process` result, so a second failure at exit would tell nothing."""
        return cell not in self._failed

    def owe(self, cell: Cell, cases: Iterable[Case]) -> None:
        owed = self._owed.get(cell, set())
        if self.is_needed(cell) and (new := [case for case in cases if case.id not in owed]):
            self._owed[cell] = owed | {case.id for case in new}
            details = {"cases": sorted(self._owed[cell])}
            process = _process_of(new[0])
            self._publisher.finished(
                Result(cell, process, Outcome.NOT_RUN, 0, _WHY, EXIT_UNSEEN, details=details)
            )

    def seen(self, cell: Cell, cases: Iterable[Case]) -> None:
        for case in cases if cell in self._owed else ():
            self._owed[cell].discard(case.id)
            if not self._owed[cell]:
                del self._owed[cell]
                self._publisher.emit(CaseRemoved(cell, _process_of(case)))
                return

    def failed(self, cell: Cell) -> None:
        self._failed.add(cell)
        self._owed.pop(cell, None)


def _process_of(case: Case) -> Case:
    return Case.named(Kind.PROCESS, case.binary, binary=case.binary)

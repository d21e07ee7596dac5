"""What is one worker's to fetch, to carry out and to report on in a run."""

from collections.abc import Iterable
from typing import assert_never

from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    CellListed,
    CellObserved,
    DeviceBusy,
    Event,
    Heartbeat,
    IncidentNoted,
    ModelsRead,
    ProblemFound,
)
from farm.core.results import Problem, Result
from farm.core.runs import Run
from farm.engine.scheduling.timings import STOPPED_FIRST, can_be_timed
from farm.lab.orders import Order, with_cells

_MOST_NAMESAKES = 100_000


class Part:
    def __init__(self, share: Order) -> None:
        self.order = share
        self.files = share.files.keys()
        self.targets = dict.fromkeys(cell.target for cell in share.cells).keys()
        self._cells = frozenset(share.cells)
        self._sound_cases: set[Case] = set()

    def rest(self, stored: Run, *, was_interrupted: bool) -> Order:
        """As `--resume` would ask. Whether a failure is due a retry is left to the worker.

        A model whose timing an interruption cost runs again, or a slowdown would pass unseen.
        """
        results = [r for each in stored.cells for r in (*each.results, *each.unseen_exits)]
        untimed = {(r.cell, r.case) for r in results if was_interrupted and self._awaits_timing(r)}
        earlier = tuple(r for r in results if (r.cell, r.case) not in untimed)
        columns = {
            *(record.cell.common for record in stored.cells if record.status.is_unfinished),
            *(result.cell.common for result in results if result.outcome.is_failure),
            *(cell.common for cell, _ in untimed),
        }
        cells = tuple(cell for cell in self.order.cells if cell.common in columns)
        return with_cells(replace(self.order, earlier=earlier), cells)

    def foreign_in(self, event: Event) -> str | None:
        """What the event is about, if that is not this worker's."""
        match event:
            case CaseFinished(Result(cell, case)):
                return self._foreign(cell, [case])
            case CasesPlanned(cell, cases):
                return self._foreign(cell, cases)
            case CaseRemoved(cell) | CellListed(cell) | CellObserved(cell):
                return self._foreign(cell, ())
            case (
                DeviceBusy(target) | ProblemFound(Problem(target)) | IncidentNoted(Problem(target))
            ):
                return None if target in self.targets else f"The target {target!r}"
            case ModelsRead():
                return None if self.order.models else "A model"
            case Heartbeat():
                return None
            case _:
                assert_never(event)

    def _awaits_timing(self, result: Result) -> bool:
        settings = self.order.settings
        is_timed = settings.timing > 0 or any("timing" in it.changed for it in settings.overrides)
        return (
            is_timed
            and can_be_timed(result)
            and "speed" not in result.details
            and result.details.get("not_timed", STOPPED_FIRST) == STOPPED_FIRST
        )

    def _foreign(self, cell: Cell, cases: Iterable[Case]) -> str | None:
        if cell not in self._cells:
            return f"The cell {cell}"
        for case in cases:
            # All runs share the row of a case, so a borrowed id would rename the results of others.
            if case not in self._sound_cases and not _has_its_own_id(case):
                return f"The case with the id {case.id!r}"
            self._sound_cases.add(case)
        return None


def _has_its_own_id(case: Case) -> bool:
    return any(
        Case.named(case.kind, case.name, binary=case.binary, suite=case.suite, repeat=repeat)
        == case
        for repeat in range(_MOST_NAMESAKES)
    )

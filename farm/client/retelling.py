"""A server that has restarted retells a run from its start. A display needs only what is new."""

from collections import defaultdict
from collections.abc import Iterator

from farm.core.cells import Case, Cell
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    DeviceBusy,
    Event,
    IncidentNoted,
    ProblemFound,
)
from farm.core.results import Problem
from farm.lab.protocol import Progress


class News:
    def __init__(self) -> None:
        self._cases: defaultdict[Cell, dict[Case, object]] = defaultdict(dict)
        """Those that the display has, each with how it ended."""
        self._problems: set[Problem] = set()
        self._activities: dict[tuple[str, str], DeviceBusy] = {}

    def of(self, progress: Progress) -> Iterator[Event]:
        for event in progress.events:
            if progress.from_start and isinstance(event, CasesPlanned):
                yield from self._removed_meanwhile(event)
            if self._note(event) or not progress.from_start:
                yield event

    def _removed_meanwhile(self, planned: CasesPlanned) -> Iterator[Event]:
        cases = self._cases[planned.cell]
        for case in cases.keys() - planned.cases:
            del cases[case]
            yield CaseRemoved(planned.cell, case)

    def _note(self, event: Event) -> bool:
        """Gives whether it is new."""
        is_new = True
        match event:
            case CasesPlanned(cell, cases):
                for case in cases:
                    self._cases[cell].setdefault(case)
            case CaseRemoved(cell, case):
                self._cases[cell].pop(case, None)
            case CaseFinished(result):
                ending = (result.outcome, result.cause, frozenset(result.flags))
                is_new = self._cases[result.cell].get(result.case) != ending
                self._cases[result.cell][result.case] = ending
            case ProblemFound(problem) | IncidentNoted(problem):
                is_new = problem not in self._problems
                self._problems.add(problem)
            case DeviceBusy(target, device):
                is_new = self._activities.get((target, device)) != event
                self._activities[target, device] = event
        return is_new

"""A run's events as a `Run`, at far less cost than through SQLite."""

from datetime import UTC, datetime

from farm.core.events import CaseFinished, CaseRemoved, CasesPlanned, CellListed, ProblemFound
from farm.core.results import EXIT_UNSEEN, Outcome, Result
from farm.core.runs import CellRecord, ExitStatus, Run

SOME_TIME = datetime(2025, 1, 1, tzinfo=UTC)


class Stored:
    """What the store would hold. A test compares the two."""

    def __init__(self, request):
        self.events = []
        self.problems = []
        self._selection = request.selection
        self._criteria = request.config.criteria
        self._results = {cell: {} for cell in request.cells}
        self._listed = set()

    def write(self, event):
        self.events.append(event)
        match event:
            case CaseFinished(result):
                self._results[result.cell][result.case] = result
            case CasesPlanned(cell, cases):
                for case in cases:
                    self._results[cell].setdefault(case, Result(cell, case, Outcome.NOT_RUN))
            case CaseRemoved(cell, case):
                self._results[cell].pop(case, None)
            case CellListed(cell):
                self._listed.add(cell)
            case ProblemFound(problem):
                self.problems.append(problem)

    def load(self, farm):
        return Run(
            "run",
            SOME_TIME,
            None if farm.is_killed else SOME_TIME,
            self._selection,
            [self._record(cell) for cell in self._results],
            tuple(self.problems),
            ExitStatus.SIGINT if farm.stop.is_set else None,
            criteria=self._criteria,
        )

    def _record(self, cell):
        results = list(self._results[cell].values())
        exits = [each for each in results if each.cause == EXIT_UNSEEN]
        others = [each for each in results if each.cause != EXIT_UNSEEN]
        if any(each.outcome is Outcome.NOT_RUN for each in others):
            return CellRecord(cell, cell in self._listed, others, unseen_exits=exits)
        return CellRecord(cell, cell in self._listed, results)

"""The scheduler's way out: what it has learned, as the run's events."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.config import Config
from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    CellListed,
    Event,
    Listener,
    ProblemFound,
)
from farm.core.results import Problem, Result, Verdict
from farm.core.stacks import stack_of, why_no_stack
from farm.engine.request import Request
from farm.engine.scheduling.attempts import result_of
from farm.engine.scheduling.picks import Picks

_GONE = Fault(
    "case-gone",
    "Cases that were to run are not there: the binary or the config has changed since they were "
    "chosen. Start a new run.",
)


class Crash(Struct, frozen=True):
    undiagnosed: Result
    published: Result


class Publisher:
    def __init__(self, request: Request, emit: Listener) -> None:
        self._emit = emit
        self.picks = Picks(request)
        self.crashes: dict[tuple[Cell, Case], Crash] = {}
        """The latest results that are crashes or hangs, until they are amended."""
        self.with_failures: dict[tuple[Cell, Case], Result] = {}
        """The latest results that have a failed attempt, on targets that have several devices."""
        self._annotations: dict[tuple[Cell, Case], Mapping[str, Any]] = {}
        self._shared = {each.name for each in request.config.targets if len(each.devices) > 1}
        self._config = request.config
        self._criteria = request.config.criteria
        self._unlisted: Counter[Cell] = Counter()
        self._problems: set[Problem] = set()
        for result in request.earlier:
            self._keep(result)

    def emit(self, event: Event) -> None:
        if isinstance(event, CaseRemoved):
            self.with_failures.pop((event.cell, event.case), None)
        elif isinstance(event, CaseFinished):
            result = event.result
            self._keep(result)
            if details := self._annotations.get((result.cell, result.case)):
                event = CaseFinished(replace(result, details={**result.details, **details}))
        self._emit(event)

    def _keep(self, result: Result) -> None:
        if result.cell.target not in self._shared:
            return
        if any(each.outcome.is_failure for each in result.attempts):
            self.with_failures[result.cell, result.case] = result
        else:
            self.with_failures.pop((result.cell, result.case), None)

    def annotate(self, result: Result, details: Mapping[str, Any]) -> None:
        """Publish it again with these details, which the case's later results have too."""
        self._annotations[result.cell, result.case] = details
        self.emit(CaseFinished(result))

    def withdraw(self, result: Result, fault: Fault) -> None:
        """It is `not_run` again, because of this fault."""
        self._annotations.pop((result.cell, result.case), None)
        self.finished(result_of(result.cell, result.case, Verdict.kept_by(fault)))

    def await_listing(self, cells: Iterable[Cell]) -> None:
        """Each of these may still gain cases, until a `listed` for it follows."""
        self._unlisted.update(cells)

    def listed(self, cell: Cell) -> None:
        self._unlisted[cell] -= 1
        if self._unlisted[cell]:
            return
        # These come first, so that the cell is at no moment stored as complete without them.
        for case in self.picks.missing_in(cell):
            self.finished(result_of(cell, case, Verdict.kept_by(_GONE)))
            self.problem(cell, _GONE)
        self.emit(CellListed(cell))

    def planned(self, cell: Cell, cases: Sequence[Case], *, provisional: bool = False) -> None:
        self.picks.found(cell, cases)
        self.emit(CasesPlanned(cell, tuple(cases), provisional))

    def finished(self, result: Result) -> Result:
        """Gives it with its cause and its flags."""
        self.picks.found(result.cell, [result.case])
        published = diagnose(result, self._criteria)
        self.emit(CaseFinished(published))
        if is_due_a_stack(result, self._config):
            self.crashes[result.cell, result.case] = Crash(result, published)
        elif self.crashes:
            self.crashes.pop((result.cell, result.case), None)
        return published

    def amend(self, crash: Result, details: Mapping[str, Any]) -> None:
        """Publish one of `crashes` again with more details, which may say whose fault it is."""
        result = self.crashes.pop((crash.cell, crash.case)).undiagnosed
        result = replace(result, details={**result.details, **details})
        self.emit(CaseFinished(diagnose(result, self._criteria)))

    def problem(self, place: Cell | str, fault: Fault, device: str | None = None) -> None:
        """Once, however many devices have it."""
        problem = Problem.of(place, fault)
        if problem not in self._problems:
            self._problems.add(problem)
            self.emit(ProblemFound(replace(problem, device=device)))


def is_due_a_stack(result: Result, config: Config) -> bool:
    """Whether it will be published again, with a stack or with why it has none."""
    is_amended = stack_of(result.details) or why_no_stack(result.details)
    return config.backtraces > 0 and _is_crash(result) and not is_amended


def _is_crash(result: Result) -> bool:
    """A model whose reference crashes or hangs has only failed."""
    ended_badly = "signal" in result.details or "timeout" in result.details
    return result.outcome.ends_its_process or (result.outcome.is_failure and ended_badly)

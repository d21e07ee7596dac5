"""What one run of the selection showed, and what that says of a failure that is searched for."""

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum, auto

from msgspec import Struct

from farm.bisecting.evidence import Evidence, Judgement
from farm.core.availability import OUT_ON_PURPOSE
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import DeviceFault
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    CellListed,
    Event,
    ProblemFound,
)
from farm.core.results import Blame, Flag, Outcome, Problem, Result, blame_for

Focus = Collection[tuple[Cell, Case]] | None
"""The cases to run. None is the whole selection."""


class Symptom(Struct, frozen=True):
    """One case failing in one way."""

    cell: Cell
    case: Case
    outcome: Outcome
    cause: str | None = None
    """For a case that passed, the flag that `fail_on` names."""

    @property
    def way(self) -> str:
        if self.outcome is Outcome.PASSED:
            return f"was flagged {self.cause}"
        verb = "timed out" if self.outcome is Outcome.TIMEOUT else self.outcome.value
        return f"{verb} ({self.cause})" if self.cause else verb

    def __str__(self) -> str:
        return f"{self.case} {self.way} on {self.cell}"


class Reading(Enum):
    SHOWN = auto()
    PASSED = auto()
    ABSENT = auto()
    """The build has no such case, or skips it."""
    HIDDEN = auto()
    """The case did not run, or failed in another way."""


class Obstacle(Struct, frozen=True):
    summary: str
    cause: str | None
    output: str = ""

    @classmethod
    def of(cls, cause: str, message: str) -> "Obstacle":
        return cls(message.partition("\n")[0], cause, message)

    def as_evidence(self, runs: int = 0) -> Evidence:
        return Evidence(Judgement.NO_EVIDENCE, self.summary, runs, 0, self.cause, self.output)


class Observation(Struct, frozen=True):
    outcomes: Mapping[tuple[Cell, Case], Outcome]
    symptoms: Mapping[Symptom, str]
    """Each with its output."""
    listed: Collection[Cell]
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, events: Iterable[Event], fail_on: Collection[Flag] = ()) -> "Observation":
        results: dict[tuple[Cell, Case], Result] = {}
        listed, problems = set(), []
        for event in events:
            match event:
                case CasesPlanned(cell, cases):
                    for case in cases:
                        results.setdefault((cell, case), Result(cell, case, Outcome.NOT_RUN))
                case CaseFinished(result):
                    results[result.cell, result.case] = result
                case CaseRemoved(cell, case):
                    results.pop((cell, case), None)
                case CellListed(cell):
                    listed.add(cell)
                case ProblemFound(problem):
                    problems.append(problem)
        problems = _without_spared_devices(problems, results.values(), listed)
        symptoms = {}
        for each in results.values():
            flags = [flag.value for flag in each.flags if flag in fail_on]
            for cause in [each.cause] if each.outcome.is_failure else flags:
                symptoms[Symptom(each.cell, each.case, each.outcome, cause)] = each.output
        outcomes = {place: each.outcome for place, each in results.items()}
        return cls(outcomes, symptoms, listed, tuple(problems))

    @property
    def has_verdicts(self) -> bool:
        return any(outcome.is_verdict for outcome in self.outcomes.values())

    @property
    def selects_nothing(self) -> bool:
        return bool(self.listed) and not (self.outcomes or self.problems)

    @property
    def all_failed(self) -> bool:
        return Outcome.PASSED not in self.outcomes.values()

    @property
    def is_complete(self) -> bool:
        all_listed = all(any(map(each.concerns, self.listed)) for each in self.problems)
        return self.has_verdicts and all_listed and Outcome.NOT_RUN not in self.outcomes.values()

    @property
    def device_problem(self) -> Problem | None:
        """Where it was the device that kept everything from running."""
        blamed = [
            each
            for each in self.problems
            if each.cause in OUT_ON_PURPOSE or blame_for(each.cause) is Blame.DEVICE
        ]
        return None if self.has_verdicts or len(blamed) < len(self.problems) else _last(blamed)

    def reading(self, symptom: Symptom) -> Reading:
        if symptom in self.symptoms:
            return Reading.SHOWN
        cell, case = symptom.cell, symptom.case
        outcome = self.outcomes.get((cell, case))
        if outcome is None and case.kind is Kind.PROCESS:
            outcome = self._exit_of(cell, case.binary)
        if outcome is None:
            return Reading.ABSENT if cell in self.listed else Reading.HIDDEN
        if outcome is Outcome.SKIPPED:
            return Reading.ABSENT
        return Reading.PASSED if outcome is Outcome.PASSED else Reading.HIDDEN

    def obstacle(self, symptom: Symptom | None = None) -> Obstacle:
        """Why this run says nothing of the symptom, or with none why it is not complete."""
        if symptom:
            for other, output in self.symptoms.items():
                if _hides(other, symptom):
                    summary = f"{other.case} {other.way}, which is not how it fails at the bad end"
                    return Obstacle(summary, other.cause, output)
            if self.reading(symptom) is Reading.ABSENT:
                return Obstacle(f"{symptom.case} is missing or skipped", "case-gone")
        problems = [each for each in self.problems if not symptom or each.concerns(symptom.cell)]
        if problem := _last(problems):
            return Obstacle.of(problem.cause, problem.message)
        return Obstacle(f"{symptom.case} did not run" if symptom else "no selected case ran", None)

    def _exit_of(self, cell: Cell, binary: str) -> Outcome | None:
        """A binary that exits well has no result of its own, so its cases tell."""
        its = [
            outcome
            for (its_cell, case), outcome in self.outcomes.items()
            if its_cell == cell and case.binary == binary and outcome is not Outcome.SKIPPED
        ]
        if any(each.ends_its_process or each is Outcome.NOT_RUN for each in its):
            return Outcome.NOT_RUN
        return Outcome.PASSED if its else None


def despite_losses(judge: Callable[[], Evidence], run_good_end: Callable[[], object]) -> Evidence:
    """A lost device counts against a candidate only if it twice goes on to run the good end.

    Raises DeviceFault if it cannot.
    """
    for _ in range(2):
        try:
            return judge()
        except DeviceFault as fault:
            obstacle = Obstacle.of(fault.cause, str(fault))
        run_good_end()
    return obstacle.as_evidence()


def _hides(other: Symptom, symptom: Symptom) -> bool:
    ends_the_binary = other.case.binary == symptom.case.binary and other.outcome.ends_its_process
    hides_exit = symptom.case.kind is Kind.PROCESS and ends_the_binary
    return other.cell == symptom.cell and (other.case == symptom.case or hides_exit)


def _last(problems: list[Problem]) -> Problem | None:
    return problems[-1] if problems else None


def _without_spared_devices(
    problems: Collection[Problem], results: Collection[Result], listed: Collection[Cell]
) -> list[Problem]:
    """A device that is out on purpose says nothing of a build that its siblings have tried."""
    tried = {each.cell.target for each in results if each.outcome is not Outcome.NOT_RUN}
    tried |= {each.target for each in problems if each.cause not in OUT_ON_PURPOSE}
    # Models are listed without a device, so only an empty listing shows that one was asked.
    tried |= {cell.target for cell in listed} - {each.cell.target for each in results}
    return [it for it in problems if not (it.cause in OUT_ON_PURPOSE and it.target in tried)]

"""The smallest model that fails as a given one does, checked by running it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from farm.config import Tolerance
from farm.core.errors import UsageError
from farm.core.results import Blame
from farm.models.bundle import ModelBundle
from farm.models.execution import Array, Executor, Later, Stage, Trial
from farm.models.findings import Findings
from farm.models.graph import Graph
from farm.models.judging import Examiner
from farm.models.locating.cutting import working_operators
from farm.models.locating.part_runner import PartRunner, Stopped
from farm.models.locating.symptoms import SameFailure, WrongOutput, alike
from farm.models.repro.anonymising import anonymise
from farm.models.repro.shrinking import first_unrunnable, shrink
from farm.models.subject import Subject

_DRAWS = 8
_NAMES_SHOWN = 8


class Reproducer(Struct, frozen=True, eq=False):
    model: bytes
    inputs: Sequence[Array]
    expected: Sequence[Array]
    """The reference's outputs. There are none where it is the reference that fails."""
    tolerance: Tolerance | None
    summary: str
    later: Later = ()
    """The inputs of the later invocations that it takes to fail."""


def reproduce(
    model: ModelBundle,
    executor: Executor,
    *,
    delegate: str,
    tolerance: Tolerance | None,
    budget: float,
    anonymous: bool,
    progress: Callable[[str], None],
) -> Reproducer:
    """Locating, shrinking and anonymising have `budget` seconds each. Raises UsageError."""
    examiner, subject = Examiner(executor, delegate, progress), Subject.of(model, tolerance)
    findings = examiner.examine(subject, budget)
    _check_worth_cutting(findings)
    search = _Search(examiner, subject, findings, budget)

    progress("cutting the model down")
    smallest = search.first_failing(search.parts())
    if smallest is None:
        raise UsageError(f"it failed once, but not when it ran again. {findings.lines[0]}")
    if not anonymous:
        return smallest
    progress("trying random weights and inputs")
    if disguised := search.first_failing(search.disguises(smallest)):
        return disguised
    raise UsageError(
        "with random weights and inputs it no longer fails in the same way. "
        "Without --anonymous it keeps its own."
    )


def _check_worth_cutting(findings: Findings) -> None:
    if findings.cause is None:
        raise UsageError("it passes there.")
    if findings.cause == "not-delegated" or findings.blame is Blame.TEST:
        raise UsageError(f"nothing in it goes wrong. {' '.join(findings.lines)}")
    if findings.wrong and (findings.delegated is None or "no_reference" in findings.details):
        raise UsageError(f"{findings.lines[0]} There are none for a part of the model.")


class _Search(Struct, frozen=True):
    examiner: Examiner
    subject: Subject
    findings: Findings
    budget: float

    def parts(self) -> Iterator[Trial]:
        """The smallest first."""
        graph, inputs, later = self.subject.graph, self.subject.inputs, self.findings.later
        part_runner = PartRunner(graph, inputs, self.examiner.executor, self.budget, later)
        with suppress(Stopped):
            if smallest := self._smallest(part_runner):
                yield smallest
        whole = part_runner.cutter.part(tensor.index for tensor in graph.outputs)
        if part_runner.cutter.can_run(whole):
            yield part_runner.trial(whole)
        yield Trial(graph.data, inputs, later=later)

    def disguises(self, reproducer: Reproducer) -> Iterator[Trial]:
        graph, deadline = Graph(reproducer.model), time.monotonic() + self.budget
        for seed in range(_DRAWS):
            yield anonymise(graph, reproducer.inputs, seed, reproducer.later)
            if time.monotonic() >= deadline:
                return

    def first_failing(self, trials: Iterator[Trial]) -> Reproducer | None:
        # One operator's error can be within the room that a tolerance left for the whole model.
        tolerances = dict.fromkeys([*(each.tolerance for each in self.findings.wrong), None])
        # Only wrong numbers need locating again, to tell them from drift.
        budget = self.budget if self.findings.wrong else 0
        for trial in trials:
            graph = Graph(trial.model)
            for tolerance in tolerances:
                each_output = [tolerance] * len(graph.outputs)
                subject = Subject(graph, trial.inputs, each_output, later=trial.later)
                found = self.examiner.examine(subject, budget)
                if self._is_the_same(found):
                    expected, summary = found.reference.outputs, self._summary(graph, found)
                    later = found.later
                    return Reproducer(
                        trial.model, trial.inputs, expected, tolerance, summary, later
                    )
        return None

    def _smallest(self, part_runner: PartRunner) -> Trial | None:
        failure, culprit = self.findings.failure, self.findings.culprit
        operators = working_operators(part_runner.graph)
        if culprit and failure:
            return shrink(part_runner, culprit.part, SameFailure(failure))
        if culprit:
            return shrink(part_runner, culprit.part, WrongOutput(culprit.tolerance))
        if operators and self.findings.reference.failure:
            return first_unrunnable(part_runner)
        if operators and failure and failure.stage is Stage.CREATE:  # Any operator will do.
            parts = (part_runner.cutter.around(operator, 1) for operator in operators)
            if part := next(filter(part_runner.cutter.can_run, parts), None):
                return shrink(part_runner, part, SameFailure(failure))
        return None

    def _is_the_same(self, found: Findings) -> bool:
        wanted = self.findings
        if found.cause != wanted.cause:
            return False
        if found.failure and wanted.failure:
            return alike(found.failure, wanted.failure)
        if wanted.culprit is None:
            return True
        return bool(found.culprit and found.culprit.operator.name == wanted.culprit.operator.name)

    def _summary(self, graph: Graph, found: Findings) -> str:
        """From the reproducer's own run, so that it names nothing that the reproducer lacks."""
        names = [operator.name for operator in working_operators(graph)]
        listed = ", ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            listed += ", ..."
        total = self.findings.details["total_ops"]
        return f"{len(names)} of {total} operators ({listed}): {found.cause}.\n{found.lines[0]}"

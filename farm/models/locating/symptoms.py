"""What locating looks for in the parts of a model."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Protocol

from msgspec import Struct

from farm.config import Tolerance
from farm.models.compare import Difference
from farm.models.execution import Array, Execution, Failure
from farm.models.graph import Graph, OperatorInfo
from farm.models.locating.cutting import Part, Values
from farm.models.locating.part_runner import PartRunner, with_outputs
from farm.models.rounding import operator_error
from farm.models.second_opinion import Dispute, Excuse, second_opinions

_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


class Culprit(Struct, frozen=True):
    part: Part
    operator: OperatorInfo
    """The part's last, or one that writes the state which that reads."""
    evidence: str
    tolerance: Tolerance | None = None
    """What it was held to, where its numbers are wrong."""
    invocation: int = 1


class Symptom(Protocol):
    def first_in(self, parts: Sequence[Part], part_runner: PartRunner) -> Culprit | None:
        """Raises Stopped."""


def cause_of(failure: Failure) -> str:
    if failure.ending is None:
        return "delegate-refused"
    return "delegate-crashed" if failure.ending.timeout is None else "delegate-hung"


def alike(part: Failure, whole: Failure) -> bool:
    """A part may be refused for a reason of its own, such as a shape that is no longer fixed."""
    if (cause_of(part), part.stage) != (cause_of(whole), whole.stage):
        return False
    # Not line for line, since TFLite's Python wrapper runs several complaints together.
    said = _complaints(whole)
    return part.ending is not None or all(line in said for line in _complaints(part).splitlines())


def _complaints(failure: Failure) -> str:
    """Without numbers, since cutting renumbers nodes and tensors."""
    return _NUMBER.sub("", failure.reason)


class SameFailure(Struct, frozen=True):
    failure: Failure

    def first_in(self, parts: Sequence[Part], part_runner: PartRunner) -> Culprit | None:
        values = part_runner.values(parts)
        while found := self._next(parts, part_runner, values):
            # Outside the budget, which the hang that was just found may have used up.
            [reference] = part_runner.executor.reference(
                [part_runner.cutter.trial(found.part, *values)]
            )
            if not reference.failure:  # Or else the cut is at fault.
                return found
            parts = parts[parts.index(found.part) + 1 :]
        return None

    def _next(
        self, parts: Sequence[Part], part_runner: PartRunner, values: Sequence[Values]
    ) -> Culprit | None:
        # It stops at the first, since each crash costs a process and each hang a whole timeout.
        jobs = ((part, values) for part in parts)
        with closing(part_runner.run(part_runner.executor.delegated, jobs)) as runs:
            for part, run in zip(parts, runs, strict=True):
                if run.failure and alike(run.failure, self.failure):
                    # In the whole model's words, since its cause is read from them.
                    operator = _answering(part_runner, part, run)
                    return Culprit(part, operator, self.failure.reason)
        return None


class WrongOutput(Struct, frozen=True):
    tolerance: Tolerance | None
    checked: set[int] = set()
    """The operators whose results the delegate has given so far."""
    inexact: set[OperatorInfo] = set()
    """Those of them at which the delegate is nearer than TFLite to the result in floats."""

    def first_in(self, parts: Sequence[Part], part_runner: PartRunner) -> Culprit | None:
        values = part_runner.values(parts)
        runs = part_runner.run(part_runner.executor.delegated, ((part, values) for part in parts))
        astray = {}
        for part, run in zip(parts, runs, strict=True):
            if (run.partitions or part.calls) and not run.failure:
                self.checked.update(each.index for each in _alone(part_runner, part))
                wanted = [[each[tensor] for tensor in part.outputs] for each in values]
                if self._culprit(part_runner, part, run, wanted):
                    astray[part] = run

        # A last operator answers only for what it adds to the rounding before it. So the reference
        # repeats it on what the delegate fed it.
        fed = dict(_as_fed(list(astray), part_runner, values))
        cutter = part_runner.cutter
        jobs = ((cutter.around(part.last, 1), given) for part, given in fed.items())
        repeats = list(part_runner.run(part_runner.executor.reference, jobs))
        disputes = {}
        for part, repeat in zip(fed, repeats, strict=True):
            if repeat.failure:
                self.checked.discard(part.last.index)
            elif culprit := self._culprit(part_runner, part, astray[part], repeat.sequence):
                trial = cutter.trial(cutter.around(part.last, 1), *fed[part])
                got = astray[part].sequence
                disputes[culprit] = Dispute(trial, got, repeat.sequence, self.tolerance)

        excuses = second_opinions(list(disputes.values()), part_runner.executor)
        for culprit, excuse in zip(disputes, excuses, strict=True):
            if excuse is None:
                return culprit
            if excuse is Excuse.INEXACT_REFERENCE:
                self.inexact.add(culprit.part.last)
        return None

    def _culprit(
        self, part_runner: PartRunner, part: Part, run: Execution, wanted: Sequence[Sequence[Array]]
    ) -> Culprit | None:
        """At the first invocation whose outputs are wrong."""
        for invocation, pair in enumerate(zip(run.sequence, wanted, strict=False), 1):
            for tensor, got, want in zip(part.outputs, *pair, strict=True):
                error = operator_error(got, want, part_runner.graph.tensors[tensor], self.tolerance)
                if error and not self._adds_up_in_state(part_runner, part, error, invocation):
                    when = f"at invocation {invocation}, " if invocation > 1 else ""
                    operator = _answering(part_runner, part, run)
                    return Culprit(part, operator, f"{when}{error}", self.tolerance, invocation)
        return None

    def _adds_up_in_state(
        self, part_runner: PartRunner, part: Part, error: Difference, invocation: int
    ) -> bool:
        """An operator such as an LSTM feeds on its own rounding, a step for each invocation."""
        if error.unit != "steps" or (self.tolerance and self.tolerance.steps == 0):
            return False
        has_state = any(part_runner.graph.tensors[t].variable for t in part.last.inputs)
        return has_state and error.max_error <= invocation


def _alone(part_runner: PartRunner, part: Part) -> list[OperatorInfo]:
    """The part's last operator, and those that it cannot be parted from."""
    cutter = part_runner.cutter
    alone = cutter.around(part.last, 1).operators
    return [each for each in alone if each.index in cutter.working]


def _answering(part_runner: PartRunner, part: Part, run: Execution) -> OperatorInfo:
    """The last operator, unless the delegate left that to TFLite and took a writer of its state."""
    sharing = part_runner.cutter.state.sharing(part.last)
    if len(sharing) < 2:
        return part.last
    inside = Graph(part_runner.cutter.model(part)).delegated(run.partitions)
    taken = [part.operators[place] for place in sorted(inside)]
    if part.last in taken:
        return part.last
    return next((each for each in taken if each in sharing), part.last)


def _as_fed(
    parts: Sequence[Part], part_runner: PartRunner, values: Sequence[Values]
) -> Iterator[tuple[Part, Sequence[Values]]]:
    """Each part, with what reaches its last operator under the delegate."""
    heads = {part: part_runner.cutter.before_last(part) for part in parts}
    runnable = list(dict.fromkeys(filter(part_runner.cutter.can_run, heads.values())))
    runs = part_runner.run(part_runner.executor.delegated, ((head, values) for head in runnable))
    ran = dict(zip(runnable, runs, strict=True))
    for part, head in heads.items():
        if not head.operators:
            yield part, values
        elif head in ran and not ran[head].failure:
            yield part, with_outputs(values, head, ran[head])

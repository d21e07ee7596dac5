"""Whether outputs that differ from TFLite's are a fault, and which operator's."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.core.results import Blame, Flag
from farm.core.words import first_few
from farm.models.discrete import is_discrete
from farm.models.execution import Execution, Executor
from farm.models.findings import Comparison, Findings, named
from farm.models.graph import OperatorInfo
from farm.models.inflows import Pieces, judge_around
from farm.models.locating.part_runner import PartRunner
from farm.models.locating.search import Location, locate
from farm.models.locating.symptoms import WrongOutput
from farm.models.rounding import is_gross
from farm.models.sequences import LEAST_INVOCATIONS, last_to_check
from farm.models.state import State
from farm.models.subject import Subject

# Before an error counts as drift, each operator is tried alone and with those that feed it.
_DRIFT_DEPTH = 2
_NAMES_SHOWN = 3


class Inquiry(Struct, frozen=True):
    subject: Subject
    run: Execution
    """The delegate's, of the whole model."""
    taken: set[int]
    executor: Executor
    blame: Blame
    budget: float
    progress: Callable[[str], None]

    def settle(self, findings: Findings) -> Findings:
        """`findings` has the outputs' comparisons, and no cause yet."""
        discrete = self._discrete_operators()
        if findings.wrong:
            self._explain_outputs(findings, discrete)
        elif discrete and self.budget:
            return self._look_behind(findings, discrete)
        return findings

    def _discrete_operators(self) -> list[OperatorInfo]:
        """Those that the outputs depend on, and that depend on the delegate."""
        graph, state = self.subject.graph, State(self.subject.graph)
        return [
            operator
            for operator in state.ancestors(tensor.index for tensor in graph.outputs)
            if is_discrete(operator, graph)
            and any(each.index in self.taken for each in state.ancestors(operator.outputs))
        ]

    def _explain_outputs(self, findings: Findings, discrete: Sequence[OperatorInfo]) -> None:
        example = findings.wrong_from(1)[0]
        last = max(each.invocation for each in findings.wrong)
        pieces = self._judge_around(discrete, last) if discrete else None
        if pieces is None:
            self._explain(findings, discrete)
            return
        _note_pieces(findings, discrete, pieces)
        if findings.wrong:
            self._explain(findings, discrete, pieces.mistakes)
        else:
            findings.flags.append(Flag.DRIFT)
            ties = "That is within tolerance, and near ties account for the rest."
            findings.lines[:0] = [str(example), f"{findings.lines.pop()} {ties}"]

    def _look_behind(self, findings: Findings, discrete: Sequence[OperatorInfo]) -> Findings:
        """A right label says little of the scores. Only a proven fault outweighs it, though."""
        pieces = self._judge_around(discrete, min(LEAST_INVOCATIONS, len(self.run.sequence)))
        if pieces is None:
            return findings
        behind = replace(
            findings,
            flags=list(findings.flags),
            lines=list(findings.lines),
            details=copy.deepcopy(findings.details),
        )
        _note_pieces(behind, discrete, pieces)
        if not behind.wrong:
            return behind
        self._explain(behind, discrete, pieces.mistakes)
        return behind if behind.culprit else findings

    def _judge_around(self, operators: Sequence[OperatorInfo], last: int) -> Pieces | None:
        """It is part of comparing, so the budget for locating does not bind it."""
        self.progress(f"comparing what flows into {_listed(operators)}")
        return judge_around(operators, self.subject, self.run, self._part_runner(math.inf, last))

    def _explain(
        self,
        findings: Findings,
        discrete: Sequence[OperatorInfo],
        mistakes: Sequence[Comparison] = (),
    ) -> None:
        """`mistakes` are those of the wrong results that cannot be drift, however small."""
        graph, wrong = self.subject.graph, findings.wrong
        gross = [each.invocation for each in (*self._gross(wrong), *mistakes)]
        last = min(gross) if gross else last_to_check(graph, wrong)
        findings.later = self.subject.later[: last - 1]
        part_runner = self._part_runner(self.budget, last)
        symptom = WrongOutput(None)
        location = self._locate(part_runner, symptom, wrong, None if gross else _DRIFT_DEPTH)
        findings.note_location(location, part_runner.trials)
        findings.details["locating"]["checked_ops"] = len(symptom.checked)
        inexact = sorted(symptom.inexact, key=lambda operator: operator.index)
        if inexact:
            findings.details["inexact_reference"] = _described(inexact)
            findings.lines.append(
                f"At {_listed(inexact)} the delegate is nearer than TFLite to the result in floats."
            )

        shown = findings.wrong_from(
            location.culprit.invocation if location.culprit else min(gross, default=1)
        )
        suspects = part_runner.cutter.state.ancestors(each.tensor.index for each in wrong)
        doubtful = (self.taken & part_runner.cutter.working) - symptom.checked
        unchecked = next((each for each in suspects if each.index in doubtful), None)
        if location == Location():
            if unchecked:
                findings.lines.append(
                    f"{named(unchecked)} could not be checked apart from the model."
                )
            elif gross and not (inexact and self._is_due_to([*discrete, *inexact], wrong)):
                findings.lines.append("No one operator is wrong, but this is more than rounding.")
            else:
                findings.flags.append(Flag.DRIFT)
                why = findings.lines.pop() if inexact else "Their rounding adds up."
                right = f"All {len(symptom.checked)} operators checked are right."
                if len(symptom.checked) == 1:
                    right = "The one operator checked is right."
                findings.lines[:0] = [*map(str, shown), f"{right} {why}"]
                return
        findings.details["first_bad_invocation"] = shown[0].invocation
        findings.fail("wrong-output", self.blame, *map(str, shown))

    def _is_due_to(self, operators: Sequence[OperatorInfo], wrong: Sequence[Comparison]) -> bool:
        """Whether only rounding is left, once the reference is given these operators' results."""
        pieces = self._judge_around(operators, max(each.invocation for each in wrong))
        return pieces is not None and not (pieces.mistakes or self._gross(pieces.comparisons))

    def _gross(self, comparisons: Iterable[Comparison]) -> list[Comparison]:
        wrong = (each for each in comparisons if not each.difference.within)
        return [
            each for each in wrong if is_gross(each.difference, each.tensor, self.subject.graph)
        ]

    def _part_runner(self, budget: float, last: int) -> PartRunner:
        subject = self.subject
        later = subject.later[: last - 1]
        return PartRunner(subject.graph, subject.inputs, self.executor, budget, later)

    def _locate(
        self,
        part_runner: PartRunner,
        symptom: WrongOutput,
        wrong: Sequence[Comparison],
        deepest: int | None,
    ) -> Location:
        """Each operator is held to the tolerance of the wrong outputs that it leads to."""
        for tolerance in dict.fromkeys(each.tolerance for each in wrong):
            outputs = (each.tensor.index for each in wrong if each.tolerance == tolerance)
            location = locate(
                part_runner,
                replace(symptom, tolerance=tolerance),
                part_runner.cutter.state.ancestors(outputs),
                deepest=deepest,
                progress=self.progress,
            )
            if location != Location():
                return location
        return Location()


def _note_pieces(findings: Findings, discrete: Sequence[OperatorInfo], pieces: Pieces) -> None:
    findings.note_comparisons([*pieces.comparisons, *pieces.mistakes])
    findings.details["judged_before"] = _described(discrete)
    findings.lines.append(
        f"Rounding can tip {_listed(discrete)} either way, so farm judged what flows in."
    )


def _described(operators: Sequence[OperatorInfo]) -> list[dict[str, object]]:
    return [{"index": each.index, "name": each.name} for each in operators]


def _listed(operators: Sequence[OperatorInfo]) -> str:
    return first_few([named(each) for each in operators], _NAMES_SHOWN)

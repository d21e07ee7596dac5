"""Whether a delegate computes what TFLite does, and whose fault it is if not."""

import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.config import Tolerance
from farm.core.results import Blame, Flag, Verdict
from farm.models.bundle import ModelBundle
from farm.models.compare import compare, only_nans
from farm.models.execution import Array, Execution, Executor, Failure, Later, Stage, Trial
from farm.models.findings import Comparison, Findings
from farm.models.graph import Graph
from farm.models.locating.cutting import working_operators
from farm.models.locating.part_runner import PartRunner
from farm.models.locating.search import Location, locate
from farm.models.locating.symptoms import SameFailure, WrongOutput, cause_of
from farm.models.rounding import is_gross
from farm.models.sequences import LEAST_INVOCATIONS, last_to_check, later_until, sequence_length
from farm.models.xnnpack import applies_no_xnnpack

_DOING = {
    Stage.LOAD: "loading the model",
    Stage.CREATE: "creating the delegate",
    Stage.PREPARE: "preparing the graph",
    Stage.INVOKE: "running the model",
    Stage.CLOSE: "shutting down",
}
# Before an error counts as drift, each operator is tried alone and with those that feed it.
_DRIFT_DEPTH = 2
_ONLY_NANS = (
    "TFLite alone, with no delegate, gives nothing but NaN, so there is nothing to compare. "
    "Give the inputs a `range` or a `file` in model.yaml."
)


class Subject(Struct, frozen=True, eq=False):
    """A model, and what is asked of it. Outputs go by their position."""

    graph: Graph
    inputs: Sequence[Array]
    tolerances: Sequence[Tolerance | None]
    expected: Mapping[int, Array] = {}
    min_delegated: float = 0.0
    later: Later = ()
    required: int | None = None
    """How many invocations were asked for, by default all. The rest are of farm's own choosing."""

    @classmethod
    def of(cls, model: ModelBundle, tolerance: Tolerance | None) -> "Subject":
        positions = range(len(model.graph.outputs))
        tolerances = [model.tolerances.get(position, tolerance) for position in positions]
        required = model.given_invocations
        later = model.later_inputs(max(required, sequence_length(model.graph)))
        graph, share = model.graph, model.min_delegated
        return cls(graph, model.inputs, tolerances, model.expected, share, later, required)

    def compare(
        self, run: Execution, wanted: Mapping[int, Array], name: str, invocation: int = 1
    ) -> list[Comparison]:
        outputs = run.sequence[invocation - 1]
        comparisons = []
        for position, want in wanted.items():
            tensor, tolerance = self.graph.outputs[position], self.tolerances[position]
            difference = compare(outputs[position], want, tensor, tolerance)
            comparisons.append(
                Comparison(position, tensor, tolerance, difference, name, invocation)
            )
        return comparisons

    def compare_sequences(self, run: Execution, reference: Execution) -> list[Comparison]:
        """Every invocation that both made."""
        comparisons = []
        for invocation, wanted in enumerate(reference.sequence[: len(run.sequence)], 1):
            comparisons += self.compare(run, dict(enumerate(wanted)), "TFLite's own", invocation)
        return comparisons


def judge(
    model: ModelBundle,
    executor: Executor,
    *,
    delegate: str,
    tolerance: Tolerance | None,
    budget: float,
    progress: Callable[[str], None],
) -> Verdict:
    """`budget` is the seconds that locating may take. The model's own tolerance wins."""
    started = time.monotonic()
    findings = Examiner(executor, delegate, progress).examine(Subject.of(model, tolerance), budget)
    return findings.verdict(time.monotonic() - started)


class Examiner(Struct, frozen=True):
    executor: Executor
    delegate: str
    progress: Callable[[str], None]

    def examine(self, subject: Subject, budget: float) -> Findings:
        later = () if self.delegate == "none" else subject.later
        least = subject.required and max(subject.required, LEAST_INVOCATIONS)
        trial = Trial(subject.graph.data, subject.inputs, timed=True, later=later, least=least)
        findings = self._run_reference(subject, trial)
        if findings.cause or self.delegate == "none":
            return findings

        self.progress("running the delegate")
        trial = replace(trial, later=later[: len(findings.reference.later)])
        [run] = self.executor.delegated([trial])
        findings.delegated = run
        if run.failure:
            self._explain_failure(
                replace(subject, later=trial.later), findings, run.failure, budget
            )
            return findings

        taken = subject.graph.delegated(run.partitions)
        findings.details["latency"] = run.latency
        findings.note_coverage(subject.graph, taken, len(run.partitions))
        findings.note_invocations(len(run.sequence))
        findings.note_comparisons(
            subject.compare_sequences(run, findings.reference)
            + subject.compare(run, subject.expected, "the expected one")
        )
        callers = {operator.index for operator in subject.graph.operators if operator.calls}
        if findings.wrong and (findings.details["delegated_ops"] or callers):
            self._explain_error(subject, findings, taken | callers, budget)
        if not findings.cause:
            self._check_share(subject, findings)
        return findings

    @property
    def _blame(self) -> Blame:
        return Blame.TFLITE if self.delegate == "xnnpack" else Blame.DELEGATE

    def _run_reference(self, subject: Subject, trial: Trial) -> Findings:
        self.progress("running the reference")
        [run] = self.executor.reference([trial])
        details: dict[str, object] = {"total_ops": len(working_operators(subject.graph))}
        if (failure := run.failure) and _is_past_the_required(failure, subject):
            # The model may not be made for farm's own inputs, or for so long a sequence.
            details["sequence_ended"] = {"invocation": failure.invocation, "reason": failure.reason}
            shorter = replace(trial, later=trial.later[: failure.invocation - 2])
            [run] = self.executor.reference([shorter])
        findings = Findings(run, details=details)
        if run.failure:
            line = f"TFLite alone, with no delegate, failed {_describe(run.failure)}"
            findings.later = later_until(run.failure.invocation, subject.inputs, trial.later)
            findings.note_failure(run.failure)
            findings.fail("reference-failed", Blame.TFLITE, line)
            return findings
        findings.details["reference_latency"] = run.latency
        findings.note_comparisons(subject.compare(run, subject.expected, "the expected one"))
        if findings.wrong:
            line = "TFLite alone, with no delegate, does not give the expected outputs."
            findings.fail("wrong-output", Blame.TFLITE, line, *map(str, findings.wrong))
        elif self.delegate != "none" and not subject.expected and only_nans(run.outputs):
            findings.fail("reference-failed", Blame.TEST, _ONLY_NANS)
        return findings

    def _explain_failure(
        self, subject: Subject, findings: Findings, failure: Failure, budget: float
    ) -> None:
        cause = cause_of(failure)
        verb = {"delegate-crashed": "crashed", "delegate-hung": "hung"}.get(cause, "gave up")
        findings.note_failure(failure)
        findings.fail(cause, self._blame, f"The delegate {verb} {_describe(failure)}")
        if failure.stage in (Stage.LOAD, Stage.CREATE):  # It has seen no operator yet.
            return
        last = failure.invocation
        if failure.stage is Stage.CLOSE:
            last = min(last, LEAST_INVOCATIONS)
        findings.later = later_until(last, subject.inputs, subject.later)
        part_runner = self._part_runner(subject, findings, budget)
        if failure.ending and failure.ending.timeout:  # The guilty part will hang as long.
            part_runner.allow(failure.ending.timeout)
        suspects = subject.graph.operators
        location = locate(part_runner, SameFailure(failure), suspects, progress=self.progress)
        findings.note_location(location, part_runner.trials)
        if location == Location():
            findings.lines.append("No part of the model fails like that on its own.")

    def _explain_error(
        self, subject: Subject, findings: Findings, taken: set[int], budget: float
    ) -> None:
        wrong = findings.wrong
        gross = [c.invocation for c in wrong if is_gross(c.difference, c.tensor, subject.graph)]
        last = min(gross) if gross else last_to_check(subject.graph, wrong)
        findings.later = subject.later[: last - 1]
        part_runner = self._part_runner(subject, findings, budget)
        location, checked = self._locate_error(part_runner, wrong, None if gross else _DRIFT_DEPTH)
        findings.note_location(location, part_runner.trials)
        findings.details["locating"]["checked_ops"] = len(checked)

        shown = findings.wrong_from(
            location.culprit.invocation if location.culprit else min(gross, default=1)
        )
        suspects = part_runner.cutter.state.ancestors(each.tensor.index for each in wrong)
        doubtful = (taken & part_runner.cutter.working) - checked
        unchecked = next((each for each in suspects if each.index in doubtful), None)
        if location == Location():
            if unchecked:
                name = f"{unchecked.name} #{unchecked.index}"
                findings.lines.append(f"{name} could not be checked apart from the model.")
            elif gross:
                findings.lines.append("No one operator is wrong, but this is more than rounding.")
            else:
                findings.flags.append(Flag.DRIFT)
                drift = f"All {len(checked)} operators checked are right. Their rounding adds up."
                findings.lines[:0] = [*map(str, shown), drift]
                return
        findings.details["first_bad_invocation"] = shown[0].invocation
        findings.fail("wrong-output", self._blame, *map(str, shown))

    def _part_runner(self, subject: Subject, findings: Findings, budget: float) -> PartRunner:
        return PartRunner(subject.graph, subject.inputs, self.executor, budget, findings.later)

    def _locate_error(
        self, part_runner: PartRunner, wrong: Sequence[Comparison], deepest: int | None
    ) -> tuple[Location, set[int]]:
        """Each operator is held to the tolerance of the wrong outputs that it leads to."""
        location, checked = Location(), set[int]()
        for tolerance in dict.fromkeys(each.tolerance for each in wrong):
            outputs = (each.tensor.index for each in wrong if each.tolerance == tolerance)
            symptom, suspects = (
                WrongOutput(tolerance, checked),
                part_runner.cutter.state.ancestors(outputs),
            )
            location = locate(
                part_runner, symptom, suspects, deepest=deepest, progress=self.progress
            )
            if location != Location():
                break
        return location, checked

    def _check_share(self, subject: Subject, findings: Findings) -> None:
        delegated, total = findings.details["delegated_ops"], findings.details["total_ops"]
        if not total:
            line = "The model computes nothing from its inputs, so there is nothing to delegate."
            findings.fail("not-delegated", Blame.TEST, line)
        elif not delegated:
            findings.fail("not-delegated", self._blame, self._why_not_delegated(subject.graph))
        elif delegated / total < subject.min_delegated:
            line = f"model.yaml asks for {subject.min_delegated * 100:g}% to be delegated."
            findings.fail("not-delegated", self._blame, line)

    def _why_not_delegated(self, graph: Graph) -> str:
        if self.delegate == "xnnpack" and applies_no_xnnpack(self.executor):
            return "This runtime applies no XNNPACK by default, so every operator ran in TFLite."
        if any(operator.calls for operator in graph.operators):
            return "Every operator of the main subgraph ran in TFLite, and farm counts no others."
        return "Every operator ran in TFLite, so this run proves nothing about the delegate."


def _is_past_the_required(failure: Failure, subject: Subject) -> bool:
    if failure.stage is not Stage.INVOKE or subject.required is None:
        return False
    return subject.required < failure.invocation <= 1 + len(subject.later)


def _describe(failure: Failure) -> str:
    is_later = failure.stage is Stage.INVOKE and failure.invocation > 1
    when = f", at invocation {failure.invocation}" if is_later else ""
    return f"while {_DOING[failure.stage]}{when}: {failure.reason}"

"""Whether a delegate computes what TFLite does, and whose fault it is if not."""

import time
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from farm.config import Tolerance
from farm.config.delegates import BUILT_IN_DELEGATES
from farm.core.results import NOTHING_COMPARED, Blame, Outcome, Verdict
from farm.models.builder import Operator, Tensor, build_model
from farm.models.bundle import ModelBundle
from farm.models.compare import only_nans
from farm.models.execution import Execution, Executor, Failure, Stage, Stalled, Trial
from farm.models.findings import Findings
from farm.models.graph import Graph
from farm.models.locating.cutting import working_operators
from farm.models.locating.part_runner import PartRunner
from farm.models.locating.search import Location, locate
from farm.models.locating.symptoms import SameFailure, cause_of
from farm.models.precompiled import is_left_to_tflite, lacking_operator, wrong_delegate
from farm.models.sequences import LEAST_INVOCATIONS, later_until
from farm.models.subject import Subject
from farm.models.wrong_outputs import Inquiry
from farm.suites.sanitizers import failed_if_reported

_DOING = {
    Stage.LOAD: "loading the model",
    Stage.CREATE: "creating the delegate",
    Stage.PREPARE: "preparing the graph",
    Stage.INVOKE: "running the model",
    Stage.CLOSE: "shutting down",
}
_ONLY_NANS = (
    "TFLite alone, with no delegate, gives nothing but NaN, so there is nothing to compare. "
    "Give the inputs a `range` or a `file` in model.yaml."
)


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
    examiner = Examiner(executor, delegate, progress)
    try:
        findings = examiner.examine(Subject.of(model, tolerance), budget)
    except Stalled as stall:
        return Verdict(Outcome.NOT_RUN, time.monotonic() - started, str(stall), stall.cause)
    return failed_if_reported(findings.verdict(time.monotonic() - started))


def first_trial(subject: Subject, delegate: str) -> Trial:
    """The whole model, as it is run to be judged."""
    later = () if delegate == "none" else subject.later
    least = subject.required and max(subject.required, LEAST_INVOCATIONS)
    return Trial(subject.graph.data, subject.inputs, timed=True, later=later, least=least)


class Examiner(Struct, frozen=True):
    executor: Executor
    delegate: str
    progress: Callable[[str], None]

    def examine(self, subject: Subject, budget: float) -> Findings:
        trial = first_trial(subject, self.delegate)
        findings = self._run_reference(subject, trial)
        lacking = lacking_operator(findings.reference.failure)
        if lacking and self.delegate not in BUILT_IN_DELEGATES:
            return self._without_reference(subject, lacking, findings)
        if findings.cause or self.delegate == "none":
            return findings

        self.progress("running the delegate")
        trial = replace(trial, later=trial.later[: len(findings.reference.later)])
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
        if findings.details["delegated_ops"] or callers:
            inquiry = Inquiry(
                subject, run, taken | callers, self.executor, self._blame, budget, self.progress
            )
            findings = inquiry.settle(findings)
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

    def _without_reference(self, subject: Subject, operator: str, refused: Findings) -> Findings:
        """`refused` says that TFLite lacks the operator. It stands if nobody has that."""
        self.progress("running the delegate")
        later = subject.later[: subject.required - 1] if subject.required else subject.later
        trial = Trial(subject.graph.data, subject.inputs, timed=True, later=later)
        [run] = self.executor.delegated([trial])
        details = {"total_ops": refused.details["total_ops"], "no_reference": [operator]}
        # TFLite's complaint is left out, or it would be taken for the cause.
        findings = Findings(Execution(single=run.single), details=details)
        if is_left_to_tflite(operator, run.failure):
            # The delegate may have taken this one, and left another.
            line = wrong_delegate(lacking_operator(run.failure) or operator)
            if line is None:
                return refused
            findings.fail("not-delegated", Blame.TEST, line)
            return findings

        findings.delegated = run
        only = f"Only the delegate can run {operator}"
        if run.failure:
            self._note_failure(findings, run.failure)
            findings.later = later_until(run.failure.invocation, subject.inputs, later)
            return findings
        findings.details["latency"] = run.latency
        taken = subject.graph.delegated(run.partitions)
        findings.note_coverage(subject.graph, taken, len(run.partitions))
        findings.note_comparisons(subject.compare(run, subject.expected, "the expected one"))
        if subject.expected:
            count = f"{len(subject.expected)} of {len(subject.graph.outputs)}"
            line = f"{only}, so only the expected outputs were compared ({count}), and only once."
            findings.details["unchecked"] = [line]
            findings.lines.append(line)
        if findings.wrong:
            findings.fail("wrong-output", self._blame, *map(str, findings.wrong))
        else:
            self._check_share(subject, findings)
        if not (findings.cause or subject.expected):
            line = f"It ran, but nothing was compared. {only}, and there are no expected outputs."
            findings.fail(NOTHING_COMPARED, Blame.TEST, line)
        return findings

    def _note_failure(self, findings: Findings, failure: Failure) -> None:
        cause = cause_of(failure)
        verb = {"delegate-crashed": "crashed", "delegate-hung": "hung"}.get(cause, "gave up")
        findings.note_failure(failure)
        findings.fail(cause, self._blame, f"The delegate {verb} {_describe(failure)}")

    def _explain_failure(
        self, subject: Subject, findings: Findings, failure: Failure, budget: float
    ) -> None:
        self._note_failure(findings, failure)
        if failure.stage in (Stage.LOAD, Stage.CREATE):  # It has seen no operator yet.
            return
        last = failure.invocation
        if failure.stage is Stage.CLOSE:
            last = min(last, LEAST_INVOCATIONS)
        findings.later = later_until(last, subject.inputs, subject.later)
        part_runner = PartRunner(
            subject.graph, subject.inputs, self.executor, budget, findings.later
        )
        if failure.ending and failure.ending.timeout:  # The guilty part will hang as long.
            part_runner.allow(failure.ending.timeout)
        suspects = subject.graph.operators
        location = locate(part_runner, SameFailure(failure), suspects, progress=self.progress)
        findings.note_location(location, part_runner.trials)
        if location == Location():
            findings.lines.append("No part of the model fails like that on its own.")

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
        if self.delegate == "xnnpack" and _applies_no_xnnpack(self.executor):
            return "This runtime applies no XNNPACK by default, so every operator ran in TFLite."
        if any(operator.calls for operator in graph.operators):
            return "Every operator of the main subgraph ran in TFLite, and farm counts no others."
        return "Every operator ran in TFLite, so this run proves nothing about the delegate."


def _applies_no_xnnpack(executor: Executor) -> bool:
    """A runtime's version does not tell. Every XNNPACK takes a float ADD."""
    operand = Tensor((1,))
    model = build_model([Operator("ADD", [operand, operand], Tensor((1,)), "AddOptions")])
    [run] = executor.delegated([Trial(model, [np.ones(1, "float32")])])
    return not (run.partitions or run.failure)


def _is_past_the_required(failure: Failure, subject: Subject) -> bool:
    if failure.stage is not Stage.INVOKE or subject.required is None:
        return False
    return subject.required < failure.invocation <= 1 + len(subject.later)


def _describe(failure: Failure) -> str:
    is_later = failure.stage is Stage.INVOKE and failure.invocation > 1
    when = f", at invocation {failure.invocation}" if is_later else ""
    return f"while {_DOING[failure.stage]}{when}: {failure.reason}"

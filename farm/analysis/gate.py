"""May this change be merged? One answer for `farm run --baseline` and `farm diff --strict`."""

from collections.abc import Iterator, Mapping
from itertools import chain

from msgspec.structs import replace

from farm.analysis.changes import Change, ChangeKind
from farm.analysis.diff import Diff
from farm.analysis.history import histories
from farm.analysis.unmeasured import unmeasured
from farm.core.cells import Cell
from farm.core.gate import Baseline, BriefResult, Doubt, Gate, GateAnswer, GateFinding, Topic
from farm.core.history import Past, PastResult
from farm.core.results import SETBACKS, Flag, Outcome, Result
from farm.core.runs import STATUS_OF_ANSWER, Run


def as_baseline(run: Run, pasts: Mapping[Cell, Past]) -> Baseline:
    """`pasts` is the history that ends with this run."""
    flaky = [each for each in histories(pasts) if each.flakiness.is_flaky]
    unlucky = [each for each in flaky if [f.visit.run for f in each.failures] == [run.id]]
    return Baseline(
        run.id,
        run.label,
        run.revision,
        flaky=frozenset((each.cell, each.case.id) for each in flaky),
        unlucky=frozenset((each.cell, each.case.id) for each in unlucky),
        started=run.started,
    )


def decide_gate(diff: Diff, *, damaged: bool = False) -> Gate:
    """`damaged` says that a part of either side could not be read."""
    findings, old_failures = [], 0
    unfinished = {record.cell for record in diff.run.cells if record.status.is_unfinished}
    for change in chain(*diff.changes.values()):
        now, before = change.now, change.before
        if change.setbacks and change.kind is not ChangeKind.REGRESSED:
            continue  # Its verdict has a change of its own, if there is news of it.
        if change.kind is ChangeKind.NO_VERDICT and change.cell in unfinished:
            continue  # A dead board has thousands of these, and one doubt stands for them all.
        if found := _topic_of(change, diff.run):
            topic, note = found
            # A setback's words are the whole story.
            endings = (None, None) if change.setbacks else (_ending(before), _ending(now))
            findings.append(GateFinding(topic, change.cell, change.case, *endings, note))
        elif now and before and now.outcome.is_failure:
            old_failures += 1
    for model, why in unmeasured(diff.run, diff.against):
        findings.append(GateFinding(Topic.UNMEASURED, model.cell, model.case, None, None, why))
    uncompared = [each.now for each in diff.changes[ChangeKind.UNCOMPARED] if each.now]
    return Gate(
        doubts=(*_doubts_about(diff.run), *([Doubt.DAMAGED] if damaged else [])),
        findings=tuple(findings),
        old_failures=old_failures,
        fixed=len(diff.changes[ChangeKind.FIXED]),
        uncompared_passes=sum(each.outcome is Outcome.PASSED for each in uncompared),
    )


def gate_of(run: Run) -> Gate | None:
    """The stored answer of a run that had a baseline, unless the run no longer bears it out."""
    if not run.criteria.baseline:
        return None
    if not run.gate:
        return Gate(tuple(dict.fromkeys([Doubt.UNFINISHED, *_doubts_about(run)])))
    answer = run.gate.answer
    if answer is not GateAnswer.UNDECIDED and run.exit_code is not STATUS_OF_ANSWER[answer]:
        return replace(run.gate, doubts=(Doubt.DAMAGED,))
    return run.gate


def has_run_nothing(run: Run) -> bool:
    return not any(outcome.is_verdict for record in run.cells for outcome in +record.counts)


def _doubts_about(run: Run) -> Iterator[Doubt]:
    if run.finished is None or run.stopped_with is not None:
        yield Doubt.UNFINISHED
    if has_run_nothing(run):
        yield Doubt.NOTHING_RAN
    if any(record.status.is_unfinished for record in run.cells):
        yield Doubt.NOT_RUN
    if any(record.unnamed_failures for record in run.cells):
        yield Doubt.UNNAMED_FAILURES


def _topic_of(change: Change, run: Run) -> tuple[Topic, str] | None:
    now, before = change.now, change.before
    if change.kind is ChangeKind.REGRESSED:
        return Topic.REGRESSED, change.why
    if change.kind is ChangeKind.MISSING:
        return Topic.GONE, ""
    if change.kind is ChangeKind.NO_VERDICT:
        return Topic.NO_VERDICT, "" if now else change.why
    if now is None:
        return None
    if before and Flag.EXPECTED in before.flags:
        gained = set(now.flags) - set(before.flags) - set(SETBACKS)
        if gained.intersection(run.criteria.fail_on):
            return Topic.REGRESSED, "--fail-on names that flag"
    if change.kind is ChangeKind.FLAKY:
        return Topic.FLAKY, ""
    if change.kind is ChangeKind.UNCOMPARED and run.is_failed_by(now):
        return Topic.UNCOMPARED, change.why or "no earlier verdict"
    if not now.outcome.is_failure:
        return None
    if Flag.EXPECTED in now.flags:
        return None if before and before.outcome.is_failure else (Topic.EXCUSED, "")
    why = before and _why_unlike(now, before, run.criteria.baseline)
    return (Topic.UNCOMPARED, why) if why else None


def _why_unlike(now: Result, before: PastResult, baseline: Baseline | None) -> str | None:
    """Why an earlier failure does not show that this one is old."""
    is_of_baseline = baseline and baseline.run == before.visit.run
    if baseline and is_of_baseline and (now.cell, now.case.id) in baseline.unlucky:
        return "it is flaky, and failed on every attempt; the earlier failure may have been chance"
    is_milder = before.outcome.ends_its_process and now.outcome is Outcome.FAILED
    if (now.outcome, now.cause) != (before.outcome, before.cause) and not is_milder:
        return "it fails in another way"
    return None


def _ending(seen: Result | PastResult | None) -> BriefResult | None:
    return BriefResult(seen.outcome, seen.cause, tuple(map(str, seen.flags))) if seen else None

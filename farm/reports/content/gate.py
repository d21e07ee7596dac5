"""A gate's answer in words: whether the change may be merged, and the cases that bear on that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from farm.analysis.gate import gate_of
from farm.core.cells import Cell, Kind
from farm.core.gate import Baseline, Doubt, Gate, GateAnswer, GateFinding, Topic
from farm.core.results import INTERRUPTED, Flag, Outcome
from farm.core.runs import CellRecord, Run
from farm.core.words import listed, plural
from farm.reports.bisect_offer import Offer, bisect_offer
from farm.reports.commands import commands_of
from farm.reports.content.grids import Entry
from farm.reports.wording import Tone, result_words, some_places

_PLACES_SHOWN = 3
_TONES = {
    GateAnswer.PASSED: Tone.GOOD,
    GateAnswer.FAILED: Tone.BAD,
    GateAnswer.UNDECIDED: Tone.DOUBTFUL,
}
_DOUBTS = {
    Doubt.UNFINISHED: "the run did not reach its end",
    Doubt.NOTHING_RAN: "nothing ran",
    Doubt.NOT_RUN: "some cases did not run",
    Doubt.UNNAMED_FAILURES: "the log counts failures that it does not name",
    Doubt.DAMAGED: "the store is damaged",
}
_TITLES = {
    Topic.REGRESSED: Entry("Regressions", Tone.BAD),
    Topic.UNCOMPARED: Entry("Failures with nothing to compare with", Tone.DOUBTFUL),
    Topic.NO_VERDICT: Entry("No verdict now", Tone.DOUBTFUL),
    Topic.UNMEASURED: Entry("Speed or coverage not known", Tone.DOUBTFUL),
    Topic.GONE: Entry("Gone", Tone.PLAIN),
    Topic.EXCUSED: Entry("Newly known to fail", Tone.KNOWN),
    Topic.FLAKY: Entry("Passed on a retry", Tone.PLAIN),
}


class CaseList(Struct, frozen=True):
    title: Entry
    lines: Sequence[str]


class GateContent(Struct, frozen=True):
    verdict: Entry
    """Such as "Gate failed"."""
    reason: str
    """Such as "2 regressions against nightly (run 20250114-031500)"."""
    notes: Sequence[str]
    """Sentences on what does not block."""
    lists: Sequence[CaseList]
    """What blocks comes first."""
    offer: Offer | None = None

    @property
    def headline(self) -> str:
        return f"{self.verdict.text.upper()}: {self.reason}"


def gate_content_of(run: Run) -> GateContent | None:
    """None for a run that had no baseline."""
    gate = gate_of(run)
    return gate_content(gate, run, run.criteria.baseline) if gate else None


def gate_content(gate: Gate, run: Run, baseline: Baseline | None) -> GateContent:
    """Without a `baseline`, each case was compared with its last verdict."""
    lists = [CaseList(title, _lines(gate.about(topic))) for topic, title in _TITLES.items()]
    lists.insert(1, CaseList(Entry("Not run", Tone.DOUBTFUL), _not_run(run)))
    return GateContent(
        Entry(f"Gate {gate.answer}", _TONES[gate.answer]),
        _reason(gate, _name_of(baseline)),
        list(_notes(gate, run)),
        [each for each in lists if each.lines],
        _offer(gate, run, baseline.revision if baseline else None),
    )


def _offer(gate: Gate, run: Run, good_revision: str | None) -> Offer | None:
    """For the first regression that `farm bisect` can search for."""
    slower = {(each.cell, each.case) for each in run.results if Flag.SLOWER in each.flags}
    for each in gate.about(Topic.REGRESSED):
        is_slower = (each.cell, each.case) in slower
        if each.before and each.now:
            had_passed = each.before.outcome is Outcome.PASSED
            can_search = had_passed and (is_slower or each.now.outcome.is_failure)
        else:  # A new case, or a setback, which has only its note.
            can_search = is_slower and Flag.SLOWER in run.criteria.fail_on
        if can_search:
            return bisect_offer(run, each.cell, each.case, good_revision, is_slower)
    return None


def _name_of(baseline: Baseline | None) -> str:
    if not baseline:
        return "each case's last verdict"
    run = f"run {baseline.run}" + (f" at {baseline.revision}" if baseline.revision else "")
    return f"{baseline.label} ({run})" if baseline.label else run


def _reason(gate: Gate, baseline: str) -> str:
    doubts = [
        _DOUBTS[doubt]
        for doubt in gate.doubts
        if doubt is not Doubt.NOT_RUN or Doubt.NOTHING_RAN not in gate.doubts
    ]
    if count := len(gate.about(Topic.UNCOMPARED)):
        doubts.append(f"{plural(count, 'failure')} cannot be compared")
    if count := len(gate.about(Topic.NO_VERDICT)):
        doubts.append(f"{plural(count, 'case')} had a verdict and now cannot be judged")
    if count := len(gate.about(Topic.UNMEASURED)):
        doubts.append(f"the speed or coverage of {plural(count, 'model')} cannot be compared")
    count = len(gate.about(Topic.REGRESSED))
    if doubts:
        found = f"; {plural(count, 'regression')} so far" if count else ""
        return f"{listed(doubts)}{found}, against {baseline}"
    reason = f"{plural(count, 'regression') if count else 'no regressions'} against {baseline}"
    gone = len(gate.about(Topic.GONE))
    return f"{reason}, with {plural(gone, 'case')} gone" if gone else reason


def _notes(gate: Gate, run: Run) -> Iterator[str]:
    counts = {
        "Old failures, which do not block": gate.old_failures,
        "Fixed": gate.fixed,
        "Passes with no earlier verdict": gate.uncompared_passes,
    }
    yield from (f"{words}: {count}." for words, count in counts.items() if count)
    if not run.selection.is_everything:
        yield "Only the selected cases were judged."
    if gate.about(Topic.UNCOMPARED):
        yield "To tell whether those failures are old, run their cases on the baseline's build."
    is_cut_short = Doubt.NOT_RUN in gate.doubts or Doubt.UNFINISHED in gate.doubts
    if is_cut_short and not run.imported and Doubt.DAMAGED not in gate.doubts:
        yield f"`{commands_of(run).line('run', ('resume', run.id))}` runs the rest."


def _not_run(run: Run) -> list[str]:
    alike: defaultdict[str, list[CellRecord]] = defaultdict(list)
    for record in run.cells:
        if record.status.is_unfinished:
            causes = [each.cause for each in record.results if each.outcome is Outcome.NOT_RUN]
            causes = causes or [each.cause for each in run.problems if each.concerns(record.cell)]
            alike[", ".join(dict.fromkeys(filter(None, causes))) or INTERRUPTED].append(record)
    lines = []
    for why, records in alike.items():
        count = sum(record.counts[Outcome.NOT_RUN] for record in records)
        cases = plural(count, "case") if all(each.listed for each in records) else "Cases"
        places = some_places((each.cell for each in records), _PLACES_SHOWN)
        lines.append(f"{cases} on {places}: {why}")
    return lines


def _lines(findings: Sequence[GateFinding]) -> list[str]:
    alike: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for each in findings:
        name = f"The exit of {each.case}" if each.case.kind is Kind.PROCESS else str(each.case)
        alike[name, _story(each)].append(each.cell)
    return [
        f"{name} on {some_places(cells, _PLACES_SHOWN)}: {story}"
        for (name, story), cells in alike.items()
    ]


def _story(finding: GateFinding) -> str:
    before = f"{result_words(finding.before)} before" if finding.before else ""
    now = f"now {result_words(finding.now)}" if finding.now else ""
    return "; ".join(filter(None, [", ".join(filter(None, [before, now])), finding.note]))

"""The run as a whole: how it ended, and what it tested."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from farm.analysis.setbacks import setback_summary
from farm.analysis.siblings import cost_its_device
from farm.analysis.slowdowns import describe, unconfirmed
from farm.analysis.variants import alike, axes_of
from farm.analysis.versions import version_order
from farm.core.availability import OUT_ON_PURPOSE
from farm.core.cells import Cell, Variant
from farm.core.results import DEVICE_SICK, SETBACKS, Flag, Result
from farm.core.runs import CellRecord, ExitStatus, Run
from farm.core.words import at_most, listed, plural
from farm.reports.content.grids import NOTHING, Entry, Grid, axis_labels
from farm.reports.content.known import case_names
from farm.reports.wording import Tone, duration, in_words, places_of, some_places, tally_cells

_HASH_SHOWN = 16
_PLACES_SHOWN = 3
_VERDICTS = {
    ExitStatus.OK: ("OK", Tone.GOOD),
    ExitStatus.FAILURES: ("FAILED", Tone.BAD),
    ExitStatus.USAGE: ("NOTHING SELECTED", Tone.DOUBTFUL),
    ExitStatus.INCOMPLETE: ("INCOMPLETE", Tone.DOUBTFUL),
    ExitStatus.INTERNAL_ERROR: ("STOPPED BY A FAULT IN FARM", Tone.BAD),
    ExitStatus.SIGINT: ("INTERRUPTED", Tone.DOUBTFUL),
    ExitStatus.SIGTERM: ("TERMINATED", Tone.DOUBTFUL),
}
_MEANINGS = {
    Flag.FLAKY: "failed, then passed",
    Flag.ORDER_DEPENDENT: "passed only alone",
    Flag.SLOWER: "a model's latency has risen",
    Flag.LESS_DELEGATED: "operators fell back to TFLite",
}


class Flagged(Struct, frozen=True):
    """Results with a flag that fails the run, or that casts doubt on a pass."""

    words: str
    """Such as "3 results flagged fallback, which fails the run (--fail-on)"."""
    tone: Tone
    places: Sequence[str]
    cases: Sequence[str]
    notes: Sequence[str] = ()
    """What became of each model, where the flag compares it with an earlier run."""


def closing_of(run: Run) -> Entry:
    verdict, tone = _VERDICTS[run.exit_code]
    if run.exit_code is ExitStatus.OK and run.status_without_gate is ExitStatus.FAILURES:
        verdict, tone = "NO NEW FAILURES", Tone.DOUBTFUL
    counts = [in_words(tally_cells(run.cells)) or "no cases"]
    if unlisted := sum(not record.listed for record in run.cells):
        counts.append(f"{plural(unlisted, 'cell')} not listed")
    for flag in dict.fromkeys(run.criteria.fail_on):
        if count := sum(flag in result.flags for result in run.results):
            counts.append(f"{count} flagged {flag}")
    if losses := _losses(run):
        counts += losses
        tone = Tone.DOUBTFUL if tone is Tone.GOOD else tone
    took = duration((run.finished - run.started).total_seconds()) if run.finished else "unfinished"
    how = "imported" if run.imported else took
    return Entry(f"{verdict}: {', '.join(counts)} (run {run.id}, {how})", tone)


def _losses(run: Run) -> list[str]:
    """The devices that it went on without, and those that went away and may have come back."""
    sick = [each for each in run.incidents if each.cause == DEVICE_SICK]  # Before a resume.
    lost = {
        (each.target, each.device): each.cause
        for each in (*sick, *run.problems)
        if each.cause not in OUT_ON_PURPOSE and cost_its_device(run, each)
    }
    cut_off = dict.fromkeys(
        (each.target, each.device)
        for each in run.incidents
        if each.device and each.cause == "device-lost"
    )
    if not (lost or cut_off):
        return []
    names = _device_names(run)
    words = {
        "lost": [f"{names[each]} as {cause}" for each, cause in lost.items()],
        "lost the link to": [names[each] for each in cut_off if each not in lost],
    }
    return [f"{verb} {listed(at_most(its, _PLACES_SHOWN))}" for verb, its in words.items() if its]


def _device_names(run: Run) -> dict[tuple[str, str | None], str]:
    """As `farm reserve` takes them. Boards behind one host's ports all have that host's name."""
    devices = {(each.target, each.device) for each in (*run.problems, *run.incidents)}
    devices |= {(it.cell.target, each.device) for it in run.results for each in it.attempts}
    uses = Counter(name for _, name in devices)
    return {
        (target, name): f"{target}/{name}" if uses[name] > 1 else name
        for target, name in devices
        if name
    }


def flagged_of(run: Run) -> list[Flagged]:
    entries, results = [], [result for result in run.results if result.flags]
    for flag in dict.fromkeys((*run.criteria.fail_on, *_MEANINGS)):
        if its := [result for result in results if flag in result.flags]:
            fails = flag in run.criteria.fail_on
            words = f"{plural(len(its), 'result')} flagged {flag}"
            words += ", which fails the run (--fail-on)" if fails else f" ({_MEANINGS[flag]})"
            tone = Tone.BAD if fails else Tone.DOUBTFUL
            culprits = dict.fromkeys(r.details["after"] for r in its if "after" in r.details)
            if culprits:
                words += f", broken by {listed(at_most(list(culprits), 3))}"
            notes = _setback_notes(its, flag) if flag in SETBACKS else ()
            places = places_of(r.cell for r in its)
            entries.append(Flagged(words, tone, places, case_names(its), notes))
    return [*entries, *_perhaps_slower(run)]


def _perhaps_slower(run: Run) -> Iterator[Flagged]:
    doubts = [(result, found) for result in run.results if (found := unconfirmed(result))]
    if its := [result for result, _ in doubts]:
        words = f"{plural(len(its), 'result')} may be slower, which could not be confirmed"
        notes = [f"{result.case} on {result.cell}: {describe(found)}" for result, found in doubts]
        yield Flagged(words, Tone.DOUBTFUL, places_of(r.cell for r in its), case_names(its), notes)


def _setback_notes(results: Sequence[Result], flag: Flag) -> list[str]:
    alike: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for result in results:
        if summary := setback_summary(result, flag):
            alike[str(result.case), summary].append(result.cell)
    return [
        f"{case} on {some_places(cells, _PLACES_SHOWN)}: {summary}"
        for (case, summary), cells in alike.items()
    ]


def facts_of(run: Run) -> list[tuple[str, str]]:
    globs = [f"{key} {', '.join(its)}" for key, its in asdict(run.selection).items() if its]
    facts = {
        "Run": run.id,
        "Label": run.label or "",
        "Revision": run.revision or "",
        "Imported" if run.imported else "Started": f"{run.started:%Y-%m-%d %H:%M} UTC",
        "Selection": "; ".join(globs),
        "Fails on": ", ".join(run.criteria.fail_on),
    }
    return [(name, value) for name, value in facts.items() if value]


def tested_of(run: Run) -> Grid:
    axes = axes_of(record.cell for record in run.cells)
    targets = list(dict.fromkeys(record.cell.target for record in run.cells))
    places: defaultdict[tuple[str, str, Variant], list[CellRecord]] = defaultdict(list)
    for record in sorted(
        run.cells, key=lambda r: (targets.index(r.cell.target), version_order(r.cell.tflite))
    ):
        places[record.cell.target, record.cell.tflite, record.cell.variant].append(record)
    placed = (
        (variant, (target, version, _what_ran(records)))
        for (target, version, variant), records in places.items()
    )
    rows = [
        [*map(Entry, (target, version, *axis_labels(block, axes))), *entries]
        for block, (target, version, entries) in alike(placed)
    ]
    labels = ["Target", "TFLite", *axes]
    return Grid("What was tested", [*labels, "Bundle", "Observed", "Devices"], rows, len(labels))


def _what_ran(records: Sequence[CellRecord]) -> tuple[Entry, ...]:
    return (
        _joined((record.bundle or "")[:_HASH_SHOWN] for record in records),
        _joined(f"{key} {value}" for each in records for key, value in each.observed.items()),
        _joined(a.device for each in records for r in each.results for a in r.attempts),
    )


def _joined(words: Iterable[str]) -> Entry:
    text = ", ".join(filter(None, dict.fromkeys(words)))
    return Entry(text) if text else NOTHING

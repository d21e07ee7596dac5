"""Which suites pass and which operators are refused, version by version."""

from collections import defaultdict
from collections.abc import Sequence

from farm.analysis.operators import Column, Refusal, refusals
from farm.analysis.variants import alike, axes_of, narrowing
from farm.analysis.versions import rows_of, versions_of
from farm.core.cells import Kind, Variant
from farm.core.results import Result
from farm.core.runs import CellRecord, Run
from farm.core.words import plural
from farm.reports.content.grids import NOTHING, Entry, Grid, version_heading
from farm.reports.wording import Tone, in_words, tally, with_variants

_NOT_NAMED = Entry("not named", Tone.QUIET)


def suites_of(run: Run) -> Grid:
    """Only the suites with a failure: a binary has hundreds."""
    versions, others = versions_of(run), False
    axes = axes_of(record.cell for record in run.cells)
    targets: defaultdict[tuple[Variant, str, str, tuple[Entry, ...]], list[str]] = defaultdict(list)
    for (target, backend, variant), records in rows_of(run).items():
        suites = _by_suite(records)
        partial = {record.cell.tflite for record in records if record.partial}
        for suite, by_version in suites.items():
            if not any(r.outcome.is_failure for each in by_version.values() for r in each):
                others = True
                continue
            entries = [_suite_entry(by_version[each], each in partial) for each in versions]
            targets[variant, suite, backend, tuple(entries)].append(target)
    placed = (
        (variant, (suite, f"{'/'.join(its)} {backend}", entries))
        for (variant, suite, backend, entries), its in targets.items()
    )
    rows = [
        [Entry(suite), Entry(with_variants(place, narrowing(block, axes))), *entries]
        for block, (suite, place, entries) in alike(placed)
    ]
    note = "Suites with no failure in any version are left out." if others else ""
    headings = ["Suite", "On", *map(version_heading, versions)]
    return Grid("Suites by version", headings, sorted(rows), 2, note)


def operators_of(run: Run) -> Grid:
    versions, rows = versions_of(run), []
    axes = axes_of(record.cell for record in run.cells)
    for refusal in refusals(run):
        columns = (*refusal.cases, *refusal.accepted)
        placed = (
            (variant, (backend, _operator_entries(refusal, backend, variant, versions)))
            for backend, variant in dict.fromkeys((backend, each) for backend, _, each in columns)
        )
        for block, (backend, entries) in alike(placed):
            place = with_variants(backend, narrowing(block, axes))
            rows.append([Entry(refusal.operator), Entry(place), *entries])
    headings = ["Operator", "Backend", *map(version_heading, versions)]
    note = "The operators that the delegate left to TFLite for some tensors. A dash: not known."
    return Grid("Operator support", headings, rows, 2, note)


def _by_suite(records: Sequence[CellRecord]) -> dict[str, defaultdict[str, list[Result]]]:
    suites: defaultdict[str, defaultdict[str, list[Result]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for record in records:
        for result in record.results:
            if result.case.kind is Kind.TEST:
                suites[result.case.suite or "(no suite)"][record.cell.tflite].append(result)
    return suites


def _suite_entry(results: Sequence[Result], partial: bool) -> Entry:
    if not results:
        return _NOT_NAMED if partial else NOTHING
    counts = tally(results)
    tones = {category.tone for _, category in counts}
    worst = next(
        t for t in (Tone.BAD, Tone.DOUBTFUL, Tone.KNOWN, Tone.GOOD, Tone.QUIET) if t in tones
    )
    return Entry(in_words(counts), worst)


def _operator_entries(
    refusal: Refusal, backend: str, variant: Variant, versions: Sequence[str]
) -> tuple[Entry, ...]:
    return tuple(_operator_entry(refusal, (backend, version, variant)) for version in versions)


def _operator_entry(refusal: Refusal, column: Column) -> Entry:
    cases = refusal.cases.get(column)
    if cases is None:
        return Entry("accepted", Tone.GOOD) if column in refusal.accepted else NOTHING
    return Entry(f"refused in {plural(cases, 'case')}" if cases else "refused", Tone.DOUBTFUL)

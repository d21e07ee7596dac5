"""Which suites pass and which operators are refused, version by version."""

from collections import defaultdict
from collections.abc import Sequence

from farm.analysis.operators import refusals
from farm.analysis.versions import rows_of, versions_of
from farm.core.cells import Kind
from farm.core.results import Outcome, Result
from farm.core.runs import CellRecord, Run
from farm.reports.outline.grids import NOTHING, Entry, Grid, version_heading
from farm.reports.wording import Tone, in_words, plural, tally

_NOT_NAMED = Entry("not named", Tone.QUIET)


def suites_of(run: Run) -> Grid:
    """Only the suites with a failure: a binary has hundreds."""
    versions, rows, others = versions_of(run), [], 0
    for (target, backend), records in rows_of(run).items():
        suites = _by_suite(records)
        partial = {record.cell.tflite for record in records if record.partial}
        for suite, by_version in suites.items():
            if not any(r.outcome.is_failure for each in by_version.values() for r in each):
                others += 1
                continue
            entries = [_suite_entry(by_version[each], each in partial) for each in versions]
            rows.append([Entry(suite), Entry(f"{target} {backend}"), *entries])
    note = f"Left out: {plural(others, 'row')} with no failure in any version." if others else ""
    headings = ["Suite", "On", *map(version_heading, versions)]
    return Grid("Suites by version", headings, sorted(rows), 2, note)


def operators_of(run: Run) -> Grid:
    versions, rows = versions_of(run), []
    refused = refusals(run)
    ran = {
        (record.cell.backend, record.cell.tflite)
        for record in (run.cells if refused else ())
        if any(each is Outcome.PASSED or each.is_failure for each in record.counts)
    }
    for refusal in refused:
        for backend in dict.fromkeys(backend for backend, _ in refusal.cases):
            entries = [
                _operator_entry(refusal.cases.get((backend, each)), (backend, each) in ran)
                for each in versions
            ]
            rows.append([Entry(refusal.operator), Entry(backend), *entries])
    headings = ["Operator", "Backend", *map(version_heading, versions)]
    note = "The operators that the delegate left to TFLite, for some tensors or for all."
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


def _operator_entry(cases: int | None, ran: bool) -> Entry:
    if cases is None:
        return Entry("no refusal") if ran else NOTHING
    return Entry(f"refused in {plural(cases, 'case')}" if cases else "refused", Tone.DOUBTFUL)

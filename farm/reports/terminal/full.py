"""The full report for a terminal: the answer first, and nothing left out."""

from collections import defaultdict
from collections.abc import Sequence

from farm.core.words import at_most
from farm.reports.content import ReportContent, variants
from farm.reports.content.causes import CauseEntry
from farm.reports.content.failures import Failure
from farm.reports.page import Page
from farm.reports.stacks import stack_or_reason
from farm.reports.terminal.parts import print_cause, print_problem
from farm.reports.terminal.tables import print_grid, print_matrix, print_variants
from farm.reports.wording import STYLES, Tone, places_of, with_variants

_CHANGED_CASES_SHOWN = 10


def print_full(content: ReportContent, page: Page) -> None:
    _print_answer(content, page)
    _print_causes(content, page)
    _print_flagged(content, page)
    _print_changes(content, page)
    for grid in (
        content.suites,
        content.models,
        content.speed,
        content.measurements,
        content.operators,
    ):
        if grid:
            page.heading(grid.title)
            print_grid(grid, page)
    _print_known(content, page)
    if content.causes:
        page.heading("Failures")
    for cause in content.causes:
        _print_failures(cause, page)
    page.heading(content.tested.title)
    for name, value in content.facts:
        page.line(f"{name}: {value}")
    page.line()
    print_grid(content.tested, page)
    page.line(content.closing.text, f"bold {STYLES[content.closing.tone]}")


def _print_answer(content: ReportContent, page: Page) -> None:
    matrix = content.matrix
    if not matrix.rows:
        return
    if matrix.variants:
        page.heading(variants.TITLE)
        print_variants(matrix, page)
    page.heading("Which TFLite versions are usable")
    for row in matrix.answers:
        page.line(with_variants(f"{row.target} {row.backend}", row.variants), "bold")
        rows = []
        for each in row.answer:
            head = f"{', '.join(each.versions)}: {each.verdict.text}"
            for index, reason in enumerate(each.reasons or [""]):
                rows.append([("" if index else head, STYLES[each.verdict.tone]), (reason, "")])
        for line in page.table(rows):
            page.spans([("  ", ""), *line])
    page.line()
    for warning in matrix.warnings:
        page.line(f"warning: {warning}", STYLES[Tone.DOUBTFUL])
    if matrix.warnings:
        page.line()
    print_matrix(matrix, page)
    page.notes(matrix.notes)


def _print_causes(content: ReportContent, page: Page) -> None:
    if content.causes:
        page.heading("Causes")
    for cause in content.causes:
        print_cause(cause, page, [cause.evidence] if cause.evidence else [], len(cause.places))
        page.line()
    if content.problems:
        page.heading("Problems")
    for problem in content.problems:
        print_problem(problem, page)


def _print_flagged(content: ReportContent, page: Page) -> None:
    if content.flagged:
        page.heading("Flagged results")
    for each in content.flagged:
        _print_cases(each.words, each.tone, each.places, each.notes or each.cases, page)


def _print_changes(content: ReportContent, page: Page) -> None:
    if not content.changes:
        return
    page.heading("From version to version")
    for change in content.changes:
        page.line(change.heading, "bold")
        for movement in change.movements:
            page.paragraph(movement.words, STYLES[movement.tone])
            page.items(at_most(movement.cases, _CHANGED_CASES_SHOWN))
    page.line()


def _print_known(content: ReportContent, page: Page) -> None:
    known = content.known
    if not known:
        return
    page.heading("Known failures")
    for excuses, tone in ((known.failures, Tone.KNOWN), (known.unexpected_passes, Tone.DOUBTFUL)):
        for each in excuses:
            _print_cases(f"{each.count}: {each.reason}", tone, each.places, each.cases, page)
    for stale in known.stale:
        page.line(stale, STYLES[Tone.DOUBTFUL])
    if known.stale:
        page.line()


def _print_cases(
    words: str, tone: Tone, places: Sequence[str], cases: Sequence[str], page: Page
) -> None:
    page.line(words, STYLES[tone])
    page.field("Where", "; ".join(places))
    page.items(cases)
    page.line()


def _print_failures(cause: CauseEntry, page: Page) -> None:
    """A case that did just the same in several cells is shown once."""
    by_case: defaultdict[str, defaultdict[tuple[str, ...], list[Failure]]]
    by_case = defaultdict(lambda: defaultdict(list))
    for failure in cause.failures:
        shown = (failure.ending, failure.result.output, *stack_or_reason(failure.result))
        by_case[failure.result.case.id][shown].append(failure)
    for groups in by_case.values():
        for index, alike in enumerate(groups.values()):
            first = alike[0]
            if index == 0:
                page.line(first.name, "bold")
            places = "; ".join(places_of(failure.result.cell for failure in alike))
            page.paragraph(f"{first.ending} on {places}", STYLES[cause.tone])
            page.quote(first.output)
            page.lines(f"  {line}" for line in stack_or_reason(first.result))
            page.items(failure.rerun for failure in alike if failure.rerun)
        page.line()

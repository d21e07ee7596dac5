"""The full report for a terminal: the answer first, and nothing left out."""

from collections import defaultdict
from collections.abc import Sequence

from farm.reports.outline import Outline
from farm.reports.outline.causes import CauseEntry
from farm.reports.outline.failures import Failure
from farm.reports.page import Page
from farm.reports.terminal.parts import print_cause, print_problem
from farm.reports.terminal.tables import print_grid, print_matrix
from farm.reports.wording import STYLES, Tone, at_most, places_of

_CHANGED_CASES_SHOWN = 10


def print_full(outline: Outline, page: Page) -> None:
    _print_answer(outline, page)
    _print_causes(outline, page)
    _print_flagged(outline, page)
    _print_changes(outline, page)
    for grid in (outline.suites, outline.models, outline.operators):
        if grid:
            page.heading(grid.title)
            print_grid(grid, page)
    _print_known(outline, page)
    if outline.causes:
        page.heading("Failures")
    for cause in outline.causes:
        _print_failures(cause, page)
    page.heading(outline.tested.title)
    for name, value in outline.facts:
        page.line(f"{name}: {value}")
    page.line()
    print_grid(outline.tested, page)
    page.line(outline.closing.text, f"bold {STYLES[outline.closing.tone]}")


def _print_answer(outline: Outline, page: Page) -> None:
    matrix = outline.matrix
    if not matrix.rows:
        return
    page.heading("Which TFLite versions are usable")
    for row in matrix.rows:
        page.line(f"{row.target} {row.backend}", "bold")
        heads = [f"{', '.join(each.versions)}: {each.verdict.text}" for each in row.answer]
        width = max(len(head) for head in heads)
        for head, each in zip(heads, row.answer, strict=True):
            for index, reason in enumerate(each.reasons or [""]):
                label = "" if index else head
                page.spans([(f"  {label:{width}}", STYLES[each.verdict.tone]), (f"  {reason}", "")])
    page.line()
    for warning in matrix.warnings:
        page.line(f"warning: {warning}", STYLES[Tone.DOUBTFUL])
    if matrix.warnings:
        page.line()
    print_matrix(matrix, page)
    page.notes(matrix.notes)


def _print_causes(outline: Outline, page: Page) -> None:
    if outline.causes:
        page.heading("Causes")
    for cause in outline.causes:
        print_cause(cause, page, [cause.evidence] if cause.evidence else [], len(cause.places))
        page.line()
    if outline.problems:
        page.heading("Problems")
    for problem in outline.problems:
        print_problem(problem, page)


def _print_flagged(outline: Outline, page: Page) -> None:
    if outline.flagged:
        page.heading("Flagged results")
    for each in outline.flagged:
        _print_cases(each.words, each.tone, each.places, each.cases, page)


def _print_changes(outline: Outline, page: Page) -> None:
    if not outline.changes:
        return
    page.heading("From version to version")
    for change in outline.changes:
        page.line(change.heading, "bold")
        for movement in change.movements:
            page.paragraph(movement.words, STYLES[movement.tone])
            page.items(at_most(movement.cases, _CHANGED_CASES_SHOWN))
    page.line()


def _print_known(outline: Outline, page: Page) -> None:
    known = outline.known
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
    by_case: defaultdict[str, defaultdict[tuple[str, str], list[Failure]]]
    by_case = defaultdict(lambda: defaultdict(list))
    for failure in cause.failures:
        by_case[failure.result.case.id][failure.ending, failure.result.output].append(failure)
    for groups in by_case.values():
        for index, alike in enumerate(groups.values()):
            first = alike[0]
            if index == 0:
                page.line(first.name, "bold")
            places = "; ".join(places_of(failure.result.cell for failure in alike))
            page.paragraph(f"{first.ending} on {places}", STYLES[cause.tone])
            page.quote(first.output)
            page.items(failure.rerun for failure in alike if failure.rerun)
        page.line()

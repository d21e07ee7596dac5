"""The summary that ends a run. What matters most comes last, where the eye rests."""

from msgspec.structs import replace

from farm.core.words import at_most, plural
from farm.reports.content import ReportContent
from farm.reports.content.causes import CauseEntry
from farm.reports.content.known import case_names
from farm.reports.excerpts import telling_lines
from farm.reports.page import Page
from farm.reports.terminal.parts import print_cause, print_problem
from farm.reports.terminal.tables import print_grid, print_matrix, print_variants
from farm.reports.wording import STYLES, Tone

_CAUSES_SHOWN = 3
_FURTHER_CAUSES_NAMED = 7
_PROBLEMS_SHOWN = 5
_MODELS_SHOWN = 8
_NOTES_SHOWN = 5
_NAMES_SHOWN = 2
_PLACES_SHOWN = 4
_LINES_SHOWN = 3


def print_summary(content: ReportContent, page: Page) -> None:
    _print_causes([cause for cause in content.causes if not cause.known], page)
    hid_models = _print_models(content, page)
    for problem in content.problems[:_PROBLEMS_SHOWN]:
        print_problem(problem, page)
    if hidden := content.problems[_PROBLEMS_SHOWN:]:
        page.line(f"... and {plural(len(hidden), 'more problem')}.")
    noted = _print_notes(content, page)
    if content.causes or content.problems or hid_models or noted:
        command = content.commands.line("report", arguments=[content.run.id])
        page.line(f"The whole report: {command}", "dim")
        page.line()
    print_matrix(content.matrix, page)
    page.notes(content.matrix.left_out)
    print_variants(content.matrix, page)
    page.line(content.closing.text, f"bold {STYLES[content.closing.tone]}")


def _print_causes(causes: list[CauseEntry], page: Page) -> None:
    for cause in causes[:_CAUSES_SHOWN]:
        if cause.id and cause.evidence:
            print_cause(cause, page, [cause.evidence], _PLACES_SHOWN)
        else:
            lines = telling_lines(cause.failures[0].result, _LINES_SHOWN)
            shown = cause if cause.id else replace(cause, explanation=_example(cause), remedy="")
            print_cause(shown, page, lines, _PLACES_SHOWN)
        names = case_names([failure.result for failure in cause.failures])
        page.field("Cases", "; ".join(at_most(names, _NAMES_SHOWN)))
        page.line()
    further = causes[_CAUSES_SHOWN:]
    for cause in further[:_FURTHER_CAUSES_NAMED]:
        page.line(f"{cause.heading}, such as {cause.failures[0].name}", STYLES[cause.tone])
    if hidden := further[_FURTHER_CAUSES_NAMED:]:
        failures = plural(sum(len(cause.failures) for cause in hidden), "failure")
        page.line(f"... and {plural(len(hidden), 'more cause')}, with {failures}.")
    if further:
        page.line()


def _example(cause: CauseEntry) -> str:
    return f"{'The first' if len(cause.failures) > 1 else 'It'} {cause.failures[0].ending}."


def _print_models(content: ReportContent, page: Page) -> bool:
    """All where they are few, else only new failures. Returns whether any were left out."""
    rows = content.models.rows
    if len(rows) > _MODELS_SHOWN:
        rows = [row for row in rows if any(entry.tone is Tone.BAD for entry in row)]
    if rows := rows[:_MODELS_SHOWN]:
        print_grid(replace(content.models, rows=rows), page)
    return len(rows) < len(content.models.rows)


def _print_notes(content: ReportContent, page: Page) -> bool:
    known, doubtful = content.known, STYLES[Tone.DOUBTFUL]
    for flagged in content.flagged:
        names = "; ".join(at_most(flagged.cases, _NAMES_SHOWN))
        page.line(f"{flagged.words}: {names}", STYLES[flagged.tone])
        for note in at_most(flagged.notes, _NOTES_SHOWN):
            page.line(f"  {note}")
    passes = [
        f"{each.count} ({'; '.join(at_most(each.cases, _NAMES_SHOWN))}), listed as: {each.reason}"
        for each in known.unexpected_passes
    ]
    warnings = [f"warning: {warning}" for warning in content.matrix.warnings]
    for notes in (passes, known.stale, warnings, content.timing_cautions):
        for note in at_most(notes, _NOTES_SHOWN):
            page.line(note, doubtful)
    noted = any((content.flagged, passes, known.stale, warnings, content.timing_cautions))
    if noted:
        page.line()
    return noted

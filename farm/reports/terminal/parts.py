"""What the summary and the full report both show."""

from collections.abc import Sequence

from farm.core.words import at_most
from farm.reports.content.causes import CauseEntry, ProblemEntry
from farm.reports.content.gate import GateContent
from farm.reports.page import Page
from farm.reports.stacks import stack_lines
from farm.reports.wording import STYLES, Tone, blame_note

_STACK_LINES = 6

_GATE_LINES_SHOWN = 10


def print_cause(cause: CauseEntry, page: Page, quoted: Sequence[str], places: int) -> None:
    page.line(cause.heading + blame_note(cause.blame), f"bold {STYLES[cause.tone]}")
    page.paragraph(cause.explanation)
    page.quote(quoted)
    page.items(stack_lines(cause.stack, _STACK_LINES))
    page.field("Stack", cause.stack_note)
    page.field("Remedy", cause.remedy)
    page.field("Where", f"{'; '.join(at_most(cause.places, places))}. {cause.spread}")


def print_problem(problem: ProblemEntry, page: Page) -> None:
    page.line(problem.heading + blame_note(problem.blame), f"bold {STYLES[Tone.DOUBTFUL]}")
    page.paragraph(problem.message)
    page.line()


def print_gate(gate: GateContent, page: Page, full: bool) -> None:
    """The last thing that a run or a strict diff prints."""
    page.line()
    for each in gate.lists:
        page.line(each.title.text, f"bold {STYLES[each.title.tone]}")
        page.items(each.lines if full else at_most(each.lines, _GATE_LINES_SHOWN))
    if gate.offer:
        page.line(gate.offer.lead)
        page.items([gate.offer.command])
    page.lines(gate.notes)
    page.line(gate.headline, f"bold {STYLES[gate.verdict.tone]}")

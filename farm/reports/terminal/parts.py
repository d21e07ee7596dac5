"""What the summary and the full report both show."""

from collections.abc import Sequence

from farm.reports.content.causes import CauseEntry, ProblemEntry
from farm.reports.page import Page
from farm.reports.stacks import stack_lines
from farm.reports.wording import STYLES, Tone, at_most, blame_note

_STACK_LINES = 6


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

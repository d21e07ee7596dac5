"""The report as Markdown, short enough for a pull request's comment."""

from farm.core.runs import Run
from farm.reports.markdown import sections
from farm.reports.markdown.failures import failures
from farm.reports.markdown.room import size_of
from farm.reports.markdown.syntax import code, text
from farm.reports.outline import Outline, outline_of

LIMIT = 65_000
"""GitHub takes 65,536 characters. The rest is for a line of the sender's own."""


def summary(run: Run) -> str:
    """The verdict and the matrix, for a message."""
    outline = outline_of(run)
    parts = [*_head(outline), sections.matrix(outline.matrix, 7000)]
    return "\n\n".join(filter(None, parts)) + "\n"


def render(run: Run) -> str:
    """Each part has its room, in bytes. The failures take what the others leave."""
    outline = outline_of(run)
    parts = [
        *_head(outline),
        sections.answer(outline.matrix, 7000),
        sections.warnings(outline.matrix, 2000),
        sections.matrix(outline.matrix, 7000),
        sections.causes(outline.causes, 10_000),
        sections.problems(outline.problems, 4000),
        sections.flagged(outline.flagged, 2000),
        sections.changes(outline.changes, 4000),
        sections.grid(outline.suites, 4000),
        sections.grid(outline.models, 6000),
        sections.grid(outline.operators, 2500),
        sections.known(outline.known, 4500),
    ]
    before, after = "\n\n".join(filter(None, parts)), sections.tested(outline, 3500)
    details = failures(outline.causes, LIMIT - size_of(f"{before}\n\n\n\n{after}\n"))
    return "\n\n".join(filter(None, [before, details, after])) + "\n"


def _head(outline: Outline) -> list[str]:
    label = outline.run.label
    title = "# TFLite compatibility" + (f": {code(label)}" if label else "")
    return [title, f"**{text(outline.closing.text)}**"]

"""The report as Markdown, short enough for a pull request's comment."""

from farm.core.runs import Run
from farm.reports.content import ReportContent, content_of
from farm.reports.markdown import sections
from farm.reports.markdown.failures import failures
from farm.reports.markdown.room import size_of
from farm.reports.markdown.syntax import code, text

LIMIT = 65_000
"""GitHub takes 65,536 characters. The rest is for a line of the sender's own."""


def summary(run: Run) -> str:
    """The verdict and the matrix, for a message."""
    content = content_of(run)
    variants = sections.variants(content.matrix, 3000)
    parts = [*_head(content), variants, sections.matrix(content.matrix, 7000 - size_of(variants))]
    return "\n\n".join(filter(None, parts)) + "\n"


def render(run: Run) -> str:
    """Each part has its room, in bytes. The failures take what the others leave."""
    content = content_of(run)
    variants = sections.variants(content.matrix, 3000)
    parts = [
        *_head(content),
        variants,
        sections.answer(content.matrix, 7000 - size_of(variants)),
        sections.warnings(content.matrix, 2000),
        sections.matrix(content.matrix, 7000),
        sections.causes(content.causes, 10_000),
        sections.problems(content.problems, 4000),
        sections.flagged(content.flagged, 2000),
        sections.changes(content.changes, 4000),
        sections.grid(content.suites, 4000),
        sections.grid(content.models, 6000),
        sections.grid(content.operators, 2500),
        sections.known(content.known, 4500),
    ]
    before, after = "\n\n".join(filter(None, parts)), sections.tested(content, 3500)
    details = failures(content.causes, LIMIT - size_of(f"{before}\n\n\n\n{after}\n"))
    return "\n\n".join(filter(None, [before, details, after])) + "\n"


def _head(content: ReportContent) -> list[str]:
    label = content.run.label
    title = "# TFLite compatibility" + (f": {code(label)}" if label else "")
    return [title, f"**{text(content.closing.text)}**"]

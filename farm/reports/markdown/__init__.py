"""The report as Markdown, short enough for a pull request's comment."""

from farm.core.runs import Run
from farm.reports.content import ReportContent, content_of
from farm.reports.markdown import sections
from farm.reports.markdown.failures import failures
from farm.reports.markdown.room import LEFT_OUT, size_of
from farm.reports.markdown.sections import gate_answer, gate_cases
from farm.reports.markdown.syntax import code, folded, paragraphs, prose, text

LIMIT = 65_000
"""GitHub takes 65,536 characters. The rest is for a line of the sender's own."""
_ROOM_TO_FOLD = 100
_LEAST_FOR_FAILURES = 500


def summary(run: Run) -> str:
    """The verdict and the matrix, for a message."""
    content = content_of(run)
    variants = sections.variants(content.matrix, 3000)
    gate = gate_answer(content.gate) if content.gate else ""
    parts = [
        gate,
        *_head(content),
        variants,
        sections.matrix(content.matrix, 7000 - size_of(variants)),
    ]
    return _with_way_to_the_rest(paragraphs(*parts) + "\n", content)


def render(run: Run) -> str:
    """A gate's answer comes first, and the rest is folded below it."""
    content = content_of(run)
    room = LIMIT - size_of(_way_to_the_rest(content))
    if not content.gate:
        return _with_way_to_the_rest(_report(content, room), content)
    opening = paragraphs(gate_answer(content.gate), gate_cases(content.gate))
    report = _report(content, room - size_of(opening) - _ROOM_TO_FOLD)
    whole = f"{opening}\n\n{folded('The whole run', report.rstrip())}\n"
    return _with_way_to_the_rest(whole, content)


def _with_way_to_the_rest(markdown: str, content: ReportContent) -> str:
    return markdown + _way_to_the_rest(content) if LEFT_OUT in markdown else markdown


def _way_to_the_rest(content: ReportContent) -> str:
    command = content.commands.line("report", arguments=[content.run.id])
    return "\n" + prose(f"`{command}` has everything.") + "\n"


def _report(content: ReportContent, room: int) -> str:
    """Each part has its room, in bytes. The failures take what the others leave."""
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
        sections.grid(content.models, 4000),
        sections.grid(content.speed, 3000),
        sections.grid(content.measurements, 2000),
        sections.grid(content.operators, 2500),
        sections.known(content.known, 4500),
    ]
    after = sections.tested(content, 3500)
    while size_of("\n\n".join([*parts, after])) > room - _LEAST_FOR_FAILURES:
        parts.pop()
    before = paragraphs(*parts)
    details = failures(content.causes, room - size_of(f"{before}\n\n\n\n{after}\n"))
    return paragraphs(before, details, after) + "\n"


def _head(content: ReportContent) -> list[str]:
    label = content.run.label
    title = "# TFLite compatibility" + (f": {code(label)}" if label else "")
    return [title, f"**{text(content.closing.text)}**"]

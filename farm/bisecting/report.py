"""A search's answer for a terminal, as Markdown and as JSON."""

from collections.abc import Iterator, Sequence
from math import floor
from typing import Any

from msgspec import Struct, to_builtins

from farm.bisecting.candidates import short
from farm.bisecting.searching import SearchAnswer, SearchEnding, Step, step_words
from farm.core.selection import Selection
from farm.core.words import at_most, listed, plural
from farm.reports.ci_commands import inert_json
from farm.reports.json import SCHEMA
from farm.reports.markdown.syntax import fenced, prose, text
from farm.reports.page import Page
from farm.reports.text import one_line

_LINES_SHOWN = 30
_OUTPUT_SHOWN = 15


class _Section(Struct, frozen=True):
    title: str
    lines: Sequence[str]
    is_output: bool = False


def print_answer(answer: SearchAnswer, page: Page) -> None:
    """The headline comes last, where the eye is. The steps have been shown as progress."""
    page.line()
    for section in _sections(answer):
        page.line(section.title, "bold")
        (page.quote if section.is_output else page.items)(section.lines)
        page.line()
    page.lines(_remarks(answer))
    page.line(_headline(answer), "bold" if answer.first_bad else "bold yellow")


def render_markdown(answer: SearchAnswer) -> str:
    blocks = [f"## {text(_headline(answer))}", *map(prose, _remarks(answer))]
    for section in (*_sections(answer), _Section("Steps", [*map(step_words, answer.steps)])):
        items = "\n".join(f"- {text(line)}" for line in section.lines)
        body = fenced([*map(one_line, section.lines)]) if section.is_output else items
        blocks += [f"### {text(section.title)}", body] if section.lines else []
    return "\n\n".join(blocks) + "\n"


def render_json(answer: SearchAnswer, selection: Selection) -> str:
    first_bad, conclusion = answer.first_bad, answer.conclusion
    commit = None
    if first_bad and answer.culprit:
        commit = {"subject": first_bad.subject, **to_builtins(answer.culprit)}
    document = {
        "schema": SCHEMA,
        "ending": answer.ending,
        "reason": answer.reason,
        "first_bad": first_bad.name if first_bad else None,
        "commit": commit,
        "candidates": [each.name for each in answer.candidates],
        "good": answer.good.name,
        "bad": answer.bad.name,
        "selection": to_builtins(selection),
        "sought": conclusion.sought if conclusion else (),
        "confidence": conclusion.confidence if conclusion else None,
        "notes": conclusion.notes if conclusion else (),
        "builds": answer.builds,
        "steps": [_step_json(step) for step in answer.steps],
    }
    return inert_json(document, indent=2) + "\n"


def _step_json(step: Step) -> dict[str, Any]:
    return {**to_builtins(step.candidate), **to_builtins(step.evidence)}


def _headline(answer: SearchAnswer) -> str:
    if answer.first_bad:
        return f"The first bad {answer.noun} is {answer.first_bad}"
    if answer.ending is SearchEnding.ENDS_ALIKE:
        return "Nothing to search for between these ends"
    if answer.candidates:
        among = plural(len(answer.candidates), answer.noun)
        return f"Cannot tell which of {among} is the first bad one"
    return "Cannot tell"


def _remarks(answer: SearchAnswer) -> Iterator[str]:
    yield from answer.reason.splitlines()
    if conclusion := answer.conclusion:
        yield from conclusion.notes
        percent = floor(round(conclusion.confidence * 1000, 6)) / 10  # Never rounded up.
        yield f"Confidence that no step was misjudged by chance: {percent:g}%."
    built = f", and ran {plural(answer.builds, 'build')}" if answer.noun == "commit" else ""
    yield f"farm tried {plural(len(answer.steps), answer.noun)}{built}."


def _sections(answer: SearchAnswer) -> Iterator[_Section]:
    if culprit := answer.culprit:
        about = [answer.candidates[0].name, f"by {culprit.author}, {culprit.date}"]
        if len(culprit.parents) > 1:
            about.append(f"merges {listed([*map(short, culprit.parents)])}")
        about += [f"moves the submodule {line}" for line in culprit.submodules]
        yield _Section("Commit", about)
        yield _Section("Changed files", at_most(culprit.files, _LINES_SHOWN) or ["none"])
    elif len(answer.candidates) > 1:
        tried = {step.candidate: f" ({step.evidence.summary})" for step in answer.steps}
        lines = [f"{each}{tried.get(each, '')}" for each in answer.candidates]
        yield _Section("Candidates, oldest first", at_most(lines, _LINES_SHOWN))
    if answer.conclusion and answer.conclusion.sought:
        yield _Section("What went bad", at_most(answer.conclusion.sought, _LINES_SHOWN))
    if answer.sides:
        yield _Section("Evidence", [*map(step_words, answer.sides)])
    in_the_way = [step for step in answer.steps if step.candidate in answer.candidates[:1]]
    for step in dict.fromkeys([*in_the_way, *answer.sides]):
        if output := step.evidence.output.strip().splitlines():
            yield _Section(f"Output at {step.candidate}", output[-_OUTPUT_SHOWN:], is_output=True)

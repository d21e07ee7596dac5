"""A diff for a terminal, as Markdown and as JSON."""

from typing import Any

from msgspec.structs import asdict, replace
from rich.console import Console

from farm.analysis.changes import Change, ChangeKind
from farm.analysis.diff import Diff
from farm.core.gate import Baseline, Gate
from farm.core.results import Result
from farm.reports.ci_commands import inert_json
from farm.reports.content.diff import diff_content
from farm.reports.content.gate import GateContent, gate_content
from farm.reports.history import past_result_json
from farm.reports.json import SCHEMA, cell_json, gate_json
from farm.reports.markdown.sections import gate_answer, gate_cases
from farm.reports.markdown.syntax import fenced, paragraphs, prose, text
from farm.reports.page import Page
from farm.reports.terminal.parts import print_gate
from farm.reports.wording import Tone


def print_diff(diff: Diff, console: Console, full: bool = False, gate: Gate | None = None) -> None:
    page, content = Page(console), diff_content(diff, full)
    page.line(content.compared)
    page.line()
    for title, parts in content.sections:
        page.heading(title.text)
        for part in parts:
            if part.lead:
                page.line(part.lead, "bold")
            for note in part.notes:
                page.line(f"  {note}")
            for line in part.lines:
                page.line(f"{'  - ' if part.lead else ''}{line}")
            if part.offer:
                page.line(f"  {part.offer.lead}")
                page.items([part.offer.command])
            page.line()
    page.line(content.closing.text, "bold red" if diff.regressed else "bold")
    if gate:
        print_gate(_gate_content(diff, gate), page, full)


def render_markdown(diff: Diff, full: bool = False, gate: Gate | None = None) -> str:
    """`full` lifts the cap on each list."""
    content = diff_content(diff, full)
    blocks = [f"## {text(content.closing.text)}", text(content.compared)]
    if gate:
        decided = _gate_content(diff, gate)
        blocks[:0] = [gate_answer(decided), gate_cases(decided)]
    for title, parts in content.sections:
        blocks.append(f"### {title.text}")
        for part in parts:
            blocks += [f"**{text(part.lead)}**"] if part.lead else []
            blocks += map(prose, part.notes)
            blocks.append("\n".join(f"- {text(str(line))}" for line in part.lines))
            if part.offer:
                blocks += [part.offer.lead, fenced([part.offer.command], "sh")]
    return paragraphs(*blocks) + "\n"


def render_json(diff: Diff, gate: Gate | None = None) -> str:
    document = {
        "schema": SCHEMA,
        "run": diff.run.id,
        "revision": diff.run.revision,
        "against": diff.against.id if diff.against else None,
        "sources": diff.sources,
        "regressed": diff.regressed,
        "gate": gate_json(gate, _baseline(diff)) if gate else None,
        **{kind.value: [_change_json(each) for each in diff.changes[kind]] for kind in ChangeKind},
    }
    return inert_json(document, indent=2) + "\n"


def _baseline(diff: Diff) -> Baseline | None:
    run = diff.against
    return Baseline(run.id, run.label, run.revision) if run else None


def _gate_content(diff: Diff, gate: Gate) -> GateContent:
    """The diff names the other cases itself."""
    content = gate_content(gate, diff.run, _baseline(diff))
    doubts = [each for each in content.lists if each.title.tone is Tone.DOUBTFUL]
    return replace(content, lists=doubts, offer=None)


def _change_json(change: Change) -> dict[str, Any]:
    return {
        **cell_json(change.cell),
        **asdict(change.case),
        "before": past_result_json(change.before) if change.before else None,
        "now": _result_json(change.now) if change.now else None,
        "note": change.why or None,
        **{each.flag.value: each.details for each in change.setbacks},
    }


def _result_json(result: Result) -> dict[str, Any]:
    keys = ("outcome", "seconds", "flags", "cause", "blame")
    return {key: getattr(result, key) for key in keys}

"""A diff for a terminal, as Markdown and as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace
from rich.console import Console

from farm.analysis.changes import AXES_CHANGED, Change, Turn
from farm.analysis.diff import Diff
from farm.analysis.gate import has_run_nothing
from farm.core.gate import Baseline, Gate
from farm.core.history import visit_of
from farm.core.results import Flag, Outcome, Result
from farm.core.runs import Run
from farm.reports.bisect_offer import Offer, bisect_offer
from farm.reports.ci_commands import inert_json
from farm.reports.commands import commands_of
from farm.reports.content.gate import GateContent, gate_content
from farm.reports.history import revisions_words, sighting_json, sighting_words
from farm.reports.json import SCHEMA, cell_json, gate_json
from farm.reports.markdown.gate import gate_answer, gate_cases
from farm.reports.markdown.syntax import fenced, prose, text
from farm.reports.page import Page
from farm.reports.stacks import site_note
from farm.reports.terminal.gate import print_gate
from farm.reports.wording import Tone, at_most, blamed, duration, places_of, plural

_LINES_SHOWN = 20
_PLACES_SHOWN = 3
_TITLES = {
    Turn.REGRESSED: "Regressions",
    Turn.FIXED: "Fixed",
    Turn.FLAKY: "Flaky",
    Turn.CHANGED: "Changed",
    Turn.SLOWER: "Slower",
    Turn.LESS_DELEGATED: "Less delegated",
    Turn.NEW: "New",
    Turn.MISSING: "Missing",
    Turn.NO_VERDICT: "No verdict now",
    Turn.UNCOMPARED: "Nothing to compare with",
    Turn.STILL_FAILING: "Still failing",
}


class _Part(Struct, frozen=True):
    lines: Sequence[str]
    lead: str = ""
    notes: Sequence[str] = ()
    offer: Offer | None = None


def print_diff(diff: Diff, console: Console, full: bool = False, gate: Gate | None = None) -> None:
    page = Page(console)
    page.line(_compared(diff))
    page.line()
    for title, parts in _sections(diff, full):
        page.heading(title)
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
    page.line(_closing(diff), "bold red" if diff.regressed else "bold")
    if gate:
        print_gate(_gate_content(diff, gate), page, full)


def render_markdown(diff: Diff, full: bool = False, gate: Gate | None = None) -> str:
    """`full` lifts the cap on each list."""
    blocks = [f"## {text(_closing(diff))}", text(_compared(diff))]
    if gate:
        content = _gate_content(diff, gate)
        blocks[:0] = [gate_answer(content), gate_cases(content)]
    for title, parts in _sections(diff, full):
        blocks.append(f"### {title}")
        for part in parts:
            blocks += [f"**{text(part.lead)}**"] if part.lead else []
            blocks += map(prose, part.notes)
            blocks.append("\n".join(f"- {text(line)}" for line in part.lines))
            if part.offer:
                blocks += [part.offer.lead, fenced([part.offer.command], "sh")]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_json(diff: Diff, gate: Gate | None = None) -> str:
    document = {
        "schema": SCHEMA,
        "run": diff.run.id,
        "revision": diff.run.revision,
        "against": diff.against.id if diff.against else None,
        "sources": diff.sources,
        "regressed": diff.regressed,
        "gate": gate_json(gate, _baseline(diff)) if gate else None,
        **{turn.value: [_change_json(each) for each in diff.changes[turn]] for turn in Turn},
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


def _named(run: Run) -> str:
    return f"{run.id} at {run.revision}" if run.revision else run.id


def _compared(diff: Diff) -> str:
    run = f"Run {_named(diff.run)}" + ("" if diff.run.finished else ", which has not finished,")
    if diff.against:
        return f"{run} is compared with run {_named(diff.against)}."
    if not diff.sources:
        return f"{run} has no verdict that can be compared with an earlier one."
    sources = at_most([f"{count} from {source}" for source, count in diff.sources.items()], 3)
    return f"{run} is compared with each case's last real verdict before it: {', '.join(sources)}."


def _closing(diff: Diff) -> str:
    regressions = len(diff.changes[Turn.REGRESSED])
    words = {Turn.NO_VERDICT: "with no verdict now", Turn.UNCOMPARED: "not compared"}
    counts = [
        f"{len(changes)} {words.get(turn, _TITLES[turn].lower())}"
        for turn, changes in diff.changes.items()
        if changes and turn is not Turn.REGRESSED
    ]
    if unlisted := sum(not record.listed for record in diff.run.cells):
        counts.append(f"{plural(unlisted, 'cell')} not listed")
    verdict = plural(regressions, "regression").upper() if regressions else "No regressions"
    if has_run_nothing(diff.run):
        verdict = "NOTHING RAN"
    return ", ".join([verdict, *counts])


def _sections(diff: Diff, full: bool) -> Iterator[tuple[str, list[_Part]]]:
    for turn, changes in diff.changes.items():
        if not changes or (turn is Turn.STILL_FAILING and not full):
            continue
        if turn is Turn.REGRESSED:
            parts = list(_by_cause(diff, changes, full))
        elif turn in (Turn.NO_VERDICT, Turn.UNCOMPARED):
            parts = list(_by_reason(changes, full))
        else:
            is_offered_above = Flag.SLOWER in diff.run.criteria.fail_on
            offer = None if is_offered_above else _offer(diff, changes)
            parts = [_Part(_lines(changes, full), offer=offer)]
        yield _TITLES[turn], parts


def _by_cause(diff: Diff, changes: Sequence[Change], full: bool) -> Iterator[_Part]:
    left = {(change.cell, change.case): change for change in changes}
    for group in diff.causes:
        members = [left.pop((result.cell, result.case)) for result in group.results]
        cause = group.cause
        remedy = commands_of(diff.run).completed(cause.remedy, group.results) if cause else ""
        lead = f"{plural(len(members), 'case')}: {cause.id if cause else 'cause not known'}"
        lead += site_note(group.site)
        notes = [
            cause.explanation if cause else "",
            f"Message: {group.message}" if group.message else "",
            f"Blame: {blamed(group.blame)}" if group.blame else "",
            f"Remedy: {remedy}" if remedy else "",
            *_revisions(diff, members),
        ]
        yield _Part(_lines(members, full), lead, list(filter(None, notes)), _offer(diff, members))
    flagged: defaultdict[str, list[Change]] = defaultdict(list)
    for change in left.values():
        names = " and ".join(_TITLES[Turn(each.flag.value)].lower() for each in change.setbacks)
        flagged[f"{names}, which" if names else "passed, with a flag that"].append(change)
    for what, members in flagged.items():
        lead = f"{plural(len(members), 'case')}: {what} --fail-on names"
        yield _Part(_lines(members, full), lead, offer=_offer(diff, members))


def _offer(diff: Diff, changes: Sequence[Change]) -> Offer | None:
    """For the first of these that `farm bisect` can search for."""
    for change in changes:
        before, now = change.before, change.now
        if not (before and now and before.outcome is Outcome.PASSED) or change.why == AXES_CHANGED:
            continue
        slower = any(each.flag is Flag.SLOWER for each in change.setbacks)
        if slower or (change.turn is Turn.REGRESSED and now.outcome.is_failure):
            good = before.visit.revision
            if offer := bisect_offer(diff.run, change.cell, change.case, good, slower):
                return offer
    return None


def _revisions(diff: Diff, regressions: Sequence[Change]) -> list[str]:
    """Between which revisions these cases broke."""
    # Runs may lie between two that were named, so neither is known to be the first or the last.
    if diff.against:
        return []
    now = {record.cell: visit_of(diff.run, record).revision for record in diff.run.cells}
    spans = dict.fromkeys(
        revisions_words(now[each.cell], each.before.visit.revision)
        for each in regressions
        if each.before and each.before.outcome is Outcome.PASSED and each.why != AXES_CHANGED
    )
    known = at_most([span for span in spans if span], _PLACES_SHOWN)
    return [f"Revisions: {'; '.join(known)}"] if known else []


def _by_reason(changes: Sequence[Change], full: bool) -> Iterator[_Part]:
    """A dead board has hundreds of these, so only those that were last seen failing are named."""
    reasons: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        reasons[change.why or "no earlier verdict"].append(change)
    for why, members in reasons.items():
        failing = [
            each
            for each in members
            if any(seen and seen.outcome.is_failure for seen in (each.now, each.before))
        ]
        lead = f"{plural(len(members), 'case')} on {_where(members, full)}: {why}"
        yield _Part(_lines(members if full else failing, full), lead)


def _lines(changes: Sequence[Change], full: bool) -> list[str]:
    alike: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        alike[str(change.case), _story(change)].append(change)
    lines = [
        f"{case} on {_where(members, full)}: {story}" for (case, story), members in alike.items()
    ]
    return lines if full else at_most(lines, _LINES_SHOWN)


def _where(changes: Sequence[Change], full: bool) -> str:
    places = places_of(change.cell for change in changes)
    return "; ".join(places if full else at_most(places, _PLACES_SHOWN))


def _story(change: Change) -> str:
    now, before = change.now, change.before
    if change.setbacks:
        return change.why
    if change.turn is Turn.SLOWER and now and before:
        return f"took at most {duration(before.seconds)}, now {duration(now.seconds)}"
    if not before:
        return ", ".join(filter(None, [change.why, f"now {sighting_words(now)}" if now else ""]))
    present = sighting_words(now) if now else change.why or "gone"
    note = f"; {change.why}" if change.why == AXES_CHANGED else ""
    return f"{sighting_words(before)} in {before.visit.run}, now {present}{note}"


def _change_json(change: Change) -> dict[str, Any]:
    return {
        **cell_json(change.cell),
        **asdict(change.case),
        "before": sighting_json(change.before) if change.before else None,
        "now": _result_json(change.now) if change.now else None,
        "note": change.why or None,
        **{each.flag.value: each.details for each in change.setbacks},
    }


def _result_json(result: Result) -> dict[str, Any]:
    keys = ("outcome", "seconds", "flags", "cause", "blame")
    return {key: getattr(result, key) for key in keys}

"""What a diff says, in no format."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from farm.analysis.changes import AXES_CHANGED, Change, ChangeKind
from farm.analysis.diff import Diff
from farm.analysis.gate import has_run_nothing
from farm.core.history import visit_of
from farm.core.results import Flag, Outcome, Result
from farm.core.runs import ExitStatus, Run
from farm.core.words import at_most, plural
from farm.reports.bisect_offer import Offer, bisect_offer
from farm.reports.commands import commands_of
from farm.reports.content.grids import Entry
from farm.reports.stacks import site_note
from farm.reports.wording import Tone, blamed, duration, places_of, result_words, revisions_words

_LINES_SHOWN = 20
_PLACES_SHOWN = 3
_TITLES = {
    ChangeKind.REGRESSED: "Regressions",
    ChangeKind.FIXED: "Fixed",
    ChangeKind.FLAKY: "Flaky",
    ChangeKind.CHANGED: "Changed",
    ChangeKind.SLOWER: "Slower",
    ChangeKind.LESS_DELEGATED: "Less delegated",
    ChangeKind.NEW: "New",
    ChangeKind.MISSING: "Missing",
    ChangeKind.NO_VERDICT: "No verdict now",
    ChangeKind.UNCOMPARED: "Nothing to compare with",
    ChangeKind.STILL_FAILING: "Still failing",
}
_TONES = {
    ChangeKind.REGRESSED: Tone.BAD,
    ChangeKind.FIXED: Tone.GOOD,
    ChangeKind.NEW: Tone.QUIET,
    ChangeKind.STILL_FAILING: Tone.KNOWN,
}


class Line(Struct, frozen=True):
    case: str
    """Empty in a last line such as "and 3 more"."""
    words: str
    result: Result | None = None
    """The first of those that it is about, if the case has one now."""

    def __str__(self) -> str:
        return f"{self.case} {self.words}" if self.case else self.words


class Part(Struct, frozen=True):
    lines: Sequence[Line]
    lead: str = ""
    notes: Sequence[str] = ()
    offer: Offer | None = None


class Section(NamedTuple):
    title: Entry
    parts: Sequence[Part]


class DiffContent(Struct, frozen=True):
    compared: str
    """Which runs were compared."""
    closing: Entry
    """Such as "2 REGRESSIONS, 1 fixed"."""
    sections: Sequence[Section]


def diff_content(diff: Diff, full: bool = False) -> DiffContent:
    """`full` lifts the cap on each list, and adds what still fails."""
    return DiffContent(
        _compared(diff), Entry(_closing(diff), _tone(diff)), [*_sections(diff, full)]
    )


def _tone(diff: Diff) -> Tone:
    """Good only where every case has a verdict, and none fails or has got worse."""
    if diff.regressed:
        return Tone.BAD
    kinds = {kind for kind, changes in diff.changes.items() if changes}
    is_whole = all(record.listed for record in diff.run.cells) and not has_run_nothing(diff.run)
    is_good = (
        is_whole
        and diff.run.exit_code is ExitStatus.OK
        and kinds <= {ChangeKind.FIXED, ChangeKind.NEW}
    )
    return Tone.GOOD if is_good else Tone.DOUBTFUL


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
    regressions = len(diff.changes[ChangeKind.REGRESSED])
    words = {ChangeKind.NO_VERDICT: "with no verdict now", ChangeKind.UNCOMPARED: "not compared"}
    counts = [
        f"{len(changes)} {words.get(kind, _TITLES[kind].lower())}"
        for kind, changes in diff.changes.items()
        if changes and kind is not ChangeKind.REGRESSED
    ]
    if unlisted := sum(not record.listed for record in diff.run.cells):
        counts.append(f"{plural(unlisted, 'cell')} not listed")
    verdict = plural(regressions, "regression").upper() if regressions else "No regressions"
    if has_run_nothing(diff.run):
        verdict = "NOTHING RAN"
    return ", ".join([verdict, *counts])


def _sections(diff: Diff, full: bool) -> Iterator[Section]:
    for kind, changes in diff.changes.items():
        if not changes or (kind is ChangeKind.STILL_FAILING and not full):
            continue
        if kind is ChangeKind.REGRESSED:
            parts = list(_by_cause(diff, changes, full))
        elif kind in (ChangeKind.NO_VERDICT, ChangeKind.UNCOMPARED):
            parts = list(_by_reason(changes, full))
        else:
            is_offered_above = Flag.SLOWER in diff.run.criteria.fail_on
            offer = None if is_offered_above else _offer(diff, changes)
            parts = [Part(_lines(changes, full), offer=offer)]
        yield Section(Entry(_TITLES[kind], _TONES.get(kind, Tone.DOUBTFUL)), parts)


def _by_cause(diff: Diff, changes: Sequence[Change], full: bool) -> Iterator[Part]:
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
        yield Part(_lines(members, full), lead, list(filter(None, notes)), _offer(diff, members))
    flagged: defaultdict[str, list[Change]] = defaultdict(list)
    for change in left.values():
        names = " and ".join(
            _TITLES[ChangeKind(each.flag.value)].lower() for each in change.setbacks
        )
        flagged[f"{names}, which" if names else "passed, with a flag that"].append(change)
    for what, members in flagged.items():
        lead = f"{plural(len(members), 'case')}: {what} --fail-on names"
        yield Part(_lines(members, full), lead, offer=_offer(diff, members))


def _offer(diff: Diff, changes: Sequence[Change]) -> Offer | None:
    """For the first of these that `farm bisect` can search for."""
    for change in changes:
        before, now = change.before, change.now
        if not (before and now and before.outcome is Outcome.PASSED) or change.why == AXES_CHANGED:
            continue
        slower = any(each.flag is Flag.SLOWER for each in change.setbacks)
        if slower or (change.kind is ChangeKind.REGRESSED and now.outcome.is_failure):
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


def _by_reason(changes: Sequence[Change], full: bool) -> Iterator[Part]:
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
        yield Part(_lines(members if full else failing, full), lead)


def _lines(changes: Sequence[Change], full: bool) -> list[Line]:
    alike: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        alike[str(change.case), _story(change)].append(change)
    lines = [
        Line(case, f"on {_where(members, full)}: {story}", members[0].now)
        for (case, story), members in alike.items()
    ]
    if full or len(lines) <= _LINES_SHOWN:
        return lines
    return [*lines[:_LINES_SHOWN], Line("", f"and {len(lines) - _LINES_SHOWN} more")]


def _where(changes: Sequence[Change], full: bool) -> str:
    places = places_of(change.cell for change in changes)
    return "; ".join(places if full else at_most(places, _PLACES_SHOWN))


def _story(change: Change) -> str:
    now, before = change.now, change.before
    if change.setbacks:
        return change.why
    if change.kind is ChangeKind.SLOWER and now and before:
        return f"took at most {duration(before.seconds)}, now {duration(now.seconds)}"
    if not before:
        return ", ".join(filter(None, [change.why, f"now {result_words(now)}" if now else ""]))
    present = result_words(now) if now else change.why or "gone"
    note = f"; {change.why}" if change.why == AXES_CHANGED else ""
    return f"{result_words(before)} in {before.visit.run}, now {present}{note}"

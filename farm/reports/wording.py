"""The phrases that the reports and the live display share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from farm.analysis.variants import Axes, Block, alike, narrowing
from farm.analysis.versions import version_order
from farm.core.cells import Cell, Variant, spelled
from farm.core.gate import BriefResult
from farm.core.history import PastResult
from farm.core.results import ONLY_ON, Blame, Flag, Outcome, Problem, Result
from farm.core.runs import CellRecord
from farm.core.words import at_most


class Tone(StrEnum):
    """What kind of news it is. The words always say so too."""

    PLAIN = "plain"
    GOOD = "good"
    BAD = "bad"
    DOUBTFUL = "doubtful"
    KNOWN = "known"
    QUIET = "quiet"


_TONES = {
    Outcome.PASSED: Tone.GOOD,
    Outcome.FAILED: Tone.BAD,
    Outcome.CRASHED: Tone.BAD,
    Outcome.TIMEOUT: Tone.BAD,
    Outcome.SKIPPED: Tone.QUIET,
    Outcome.NOT_RUN: Tone.DOUBTFUL,
}
STYLES = {
    Tone.PLAIN: "",
    Tone.GOOD: "green",
    Tone.BAD: "bold red",
    Tone.DOUBTFUL: "yellow",
    Tone.KNOWN: "cyan",
    Tone.QUIET: "dim",
}
_BLAMED = {
    Blame.DELEGATE: "the delegate",
    Blame.TFLITE: "TFLite",
    Blame.BUNDLE: "the bundle",
    Blame.DEVICE: "the device",
    Blame.TEST: "the test",
}
_WORDS = {Outcome.TIMEOUT: "timed out", Outcome.NOT_RUN: "not run"}


class Category(NamedTuple):
    """What a result is counted as: its outcome, except that known failures stand apart."""

    words: str
    tone: Tone
    alarming: bool = False


_CATEGORIES = {
    outcome: Category(
        _WORDS.get(outcome, outcome.value),
        tone,
        alarming=outcome.is_failure or outcome is Outcome.NOT_RUN,
    )
    for outcome, tone in _TONES.items()
}
_KNOWN = Category("known to fail", Tone.KNOWN)


def category_of(result: Result) -> Category:
    known = result.outcome.is_failure and Flag.EXPECTED in result.flags
    return _KNOWN if known else _CATEGORIES[result.outcome]


def in_order(counts: Counter[Category]) -> list[tuple[int, Category]]:
    """The counts above zero, in the order that every report gives them."""
    return [(counts[each], each) for each in (*_CATEGORIES.values(), _KNOWN) if counts[each]]


def tally(results: Iterable[Result]) -> list[tuple[int, Category]]:
    return in_order(Counter(map(category_of, results)))


def tally_cells(records: Iterable[CellRecord]) -> list[tuple[int, Category]]:
    """With the cases that an imported log counts and does not name."""
    counts: Counter[Category] = Counter()
    for record in records:
        counts.update(map(category_of, record.results))
        counts.update({_CATEGORIES[outcome]: n for outcome, n in (record.unnamed or {}).items()})
    return in_order(counts)


def in_words(counts: Iterable[tuple[int, Category]]) -> str:
    """Such as "188 passed, 2 failed"."""
    return ", ".join(f"{count} {category.words}" for count, category in counts)


def outcome_words(outcome: Outcome) -> str:
    return _CATEGORIES[outcome].words


def result_words(seen: Result | PastResult | BriefResult) -> str:
    """Such as "crashed (segfault, expected)"."""
    notes = ", ".join(filter(None, (seen.cause, *seen.flags)))
    return outcome_words(seen.outcome) + (f" ({notes})" if notes else "")


def how_it_ended(result: Result) -> str:
    """Such as "crashed with SIGSEGV", "timed out after 2m 00s" or "not run (unreachable)"."""
    words = outcome_words(result.outcome)
    details = result.details
    if result.outcome is Outcome.CRASHED and details.get("signal"):
        words += f" with {details['signal']}"
    elif result.outcome is Outcome.CRASHED and details.get("exit_status") is not None:
        words += f" with exit status {details['exit_status']}"
    elif result.outcome is Outcome.TIMEOUT and details.get("timeout"):
        words += f" after {duration(details['timeout'])}"
    causes = (result.cause, details.get("because"))
    notes = [note for note in (*causes, *result.flags) if note and note != result.outcome]
    if device := details.get(ONLY_ON):
        notes.append(f"only on {device}" if result.outcome.is_failure else f"fails on {device}")
    return f"{words} ({', '.join(notes)})" if notes else words


def device_heading(target: str, device: str) -> str:
    return target if device == target else f"{target} {device}"


def problem_heading(problem: Problem) -> str:
    """Such as "rpi4 2.7 on rpi4-a.lab: unreachable"."""
    place = " ".join(filter(None, [problem.target, problem.tflite, *spelled(problem.variant)]))
    if problem.device and problem.device != problem.target:
        place += f" on {problem.device}"
    return f"{place}: {problem.cause}"


def duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{round(seconds, 2 if seconds < 1 else 1):g}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s"


def number(value: float, digits: int = 3) -> str:
    """Such as "0.00012", "1.08" and "1080". Only what is tiny or vast has an exponent."""
    rounded = f"{value:.{digits}g}"
    return f"{value:.0f}" if "e+" in rounded and abs(value) < 1e9 else rounded


def latency(seconds: float) -> str:
    """Such as "0.042 ms", "12 ms" and "1.08 s"."""
    milliseconds = round(seconds * 1e3, 4)
    return f"{number(milliseconds)} ms" if milliseconds < 999.5 else f"{number(seconds)} s"


def times(factor: float) -> str:
    """Such as "2.5x"."""
    return f"{number(factor, digits=2)}x"


def blamed(blame: Blame | None) -> str:
    return _BLAMED[blame] if blame else "not known"


def blame_note(blame: Blame | None) -> str:
    """Such as " (blame: TFLite)", to follow other words. Empty where it is not known."""
    return f" (blame: {blamed(blame)})" if blame else ""


def with_variants(place: str, block: Block) -> str:
    """Such as "rpi4 CpuAcc precision=fp16 release=22.05/23.08"."""
    return " ".join([place, *(f"{axis}={'/'.join(values)}" for axis, values in block)])


def places_of(cells: Iterable[Cell], axes: Axes | None = None) -> list[str]:
    """Such as "rpi4 CpuRef/CpuAcc 2.5, 2.7" and "phone CpuAcc 2.7 precision=fp16".

    Given the run's `axes`, a place does not name one of which it has every value.
    """
    by_variant: defaultdict[Variant, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_variant[cell.variant].append(cell)
    places = ((variant, each) for variant, its in by_variant.items() for each in _places(its))
    if not any(by_variant):
        return [f"{target} {rest}" for _, (target, rest) in places]
    # Axes multiply the places, so targets share one too.
    targets: defaultdict[str, list[str]] = defaultdict(list)
    for block, (target, rest) in alike(places):
        targets[with_variants(rest, narrowing(block, axes or {}))].append(target)
    return [f"{'/'.join(its)} {rest}" for rest, its in targets.items()]


def some_places(cells: Iterable[Cell], limit: int) -> str:
    return "; ".join(at_most(places_of(cells), limit))


def _places(cells: Iterable[Cell]) -> Iterator[tuple[str, str]]:
    """A target, and some of its backends with their versions."""
    versions: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for cell in dict.fromkeys(cells):
        versions[cell.target, cell.backend].append(cell.tflite)
    backends: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for (target, backend), its in versions.items():
        backends[target, ", ".join(sorted(its, key=version_order))].append(backend)
    for (target, tflite), its in backends.items():
        yield target, f"{'/'.join(its)} {tflite}".rstrip()


def revisions_words(first_bad: str | None, last_good: str | None) -> str:
    """Such as "first bad at abc123, last good at def456", or as much of it as is known."""
    ends = {"first bad": first_bad, "last good": last_good}
    return ", ".join(f"{end} at {revision}" for end, revision in ends.items() if revision)

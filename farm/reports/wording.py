"""The phrases that the reports and the live display share."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from farm.core.results import Flag, Outcome, Problem, Result

STYLES = {
    Outcome.PASSED: "green",
    Outcome.FAILED: "bold red",
    Outcome.CRASHED: "bold red",
    Outcome.TIMEOUT: "bold red",
    Outcome.SKIPPED: "dim",
    Outcome.NOT_RUN: "yellow",
}
_WORDS = {Outcome.TIMEOUT: "timed out", Outcome.NOT_RUN: "not run"}


class Category(NamedTuple):
    """What a result is counted as: its outcome, except that known failures stand apart."""

    words: str
    style: str
    alarming: bool = False


_CATEGORIES = {
    outcome: Category(
        _WORDS.get(outcome, outcome.value),
        style,
        alarming=outcome.is_failure or outcome is Outcome.NOT_RUN,
    )
    for outcome, style in STYLES.items()
}
_KNOWN = Category("known to fail", "cyan")


def category_of(result: Result) -> Category:
    known = result.outcome.is_failure and Flag.EXPECTED in result.flags
    return _KNOWN if known else _CATEGORIES[result.outcome]


def in_order(counts: Counter[Category]) -> list[tuple[int, Category]]:
    """The counts above zero, in the order that every report gives them."""
    return [(counts[each], each) for each in (*_CATEGORIES.values(), _KNOWN) if counts[each]]


def tally(results: Iterable[Result]) -> list[tuple[int, Category]]:
    return in_order(Counter(map(category_of, results)))


def in_words(counts: Iterable[tuple[int, Category]]) -> str:
    """Such as "188 passed, 2 failed"."""
    return ", ".join(f"{count} {category.words}" for count, category in counts)


def how_it_ended(result: Result) -> str:
    """Such as "crashed with SIGSEGV", "timed out after 2m 00s" or "not run (unreachable)"."""
    words = _CATEGORIES[result.outcome].words
    details = result.details
    if result.outcome is Outcome.CRASHED and details.get("signal"):
        words += f" with {details['signal']}"
    elif result.outcome is Outcome.CRASHED and details.get("exit_status") is not None:
        words += f" with exit status {details['exit_status']}"
    elif result.outcome is Outcome.TIMEOUT and details.get("timeout"):
        words += f" after {duration(details['timeout'])}"
    notes = [note for note in (result.cause, *result.flags) if note and note != result.outcome]
    return f"{words} ({', '.join(notes)})" if notes else words


def problem_heading(problem: Problem) -> str:
    """Such as "rpi4 2.7 on rpi4-a.lab: unreachable"."""
    place = f"{problem.target} {problem.tflite}" if problem.tflite else problem.target
    if problem.device and problem.device != problem.target:
        place += f" on {problem.device}"
    return f"{place}: {problem.cause}"


def duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{round(seconds, 2 if seconds < 1 else 1):g}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"

"""Counts and lists in a sentence."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}{'es' if noun[-1] == 's' else 's'}"


def listed(words: Sequence[str], last: str = "and") -> str:
    """Such as "2.5, 2.7 and 2.9"."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def at_most(words: Sequence[str], limit: int) -> list[str]:
    """The first few, and then "and 3 more"."""
    return [*words[:limit], f"and {len(words) - limit} more"] if len(words) > limit else [*words]


def first_few(words: Sequence[str], limit: int) -> str:
    """Such as "Add, Mul and 3 more"."""
    shown, rest = ", ".join(words[:limit]), len(words) - limit
    return f"{shown} and {rest} more" if rest > 0 else shown

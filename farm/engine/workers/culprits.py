"""Telling a flaky case from one that an earlier case breaks, and naming that one. No I/O."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence

from farm.core.cells import Case

FailsAfter = Callable[[Sequence[Case]], bool]
"""Runs these cases and then the one in question, in one process."""


def find_culprit(
    earlier: Sequence[Case], fails_after: FailsAfter, known: Collection[Case] = ()
) -> Case | None:
    """For a case that failed after `earlier` and then passed alone. None means that it is flaky.

    One culprit often breaks every case after it, so those that are `known` are tried first.
    """
    for case in earlier:
        if case in known and _is_confirmed([case], fails_after):
            return case
    if not earlier or not fails_after(earlier):
        return None
    lengths = range(1, len(earlier))
    shortest = earlier[: bisect_left(lengths, True, key=lambda n: fails_after(earlier[:n])) + 1]
    # The last of them may need those before it.
    if _is_confirmed(shortest[-1:], fails_after) or _is_confirmed(shortest, fails_after):
        return shortest[-1]
    return None


def _is_confirmed(cases: Sequence[Case], fails_after: FailsAfter) -> bool:
    """Twice over, since a flaky case fails now and then whatever comes before it."""
    return all(fails_after(cases) and not fails_after([]) for _ in range(2))

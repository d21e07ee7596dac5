"""What a finding says of its failures' stacks, and of those that have none."""

from collections import Counter
from collections.abc import Sequence

from farm.analysis.groups import Group
from farm.core.results import Outcome, Result
from farm.core.runs import Run
from farm.core.stacks import Stack, stack_of, why_no_stack
from farm.core.words import at_most, plural

_REASONS_SHOWN = 3
_OFFER = "None was taken. Run again with `--backtraces 5` to see where it crashes."


def best_stack(results: Sequence[Result]) -> Stack:
    """Of the first few, one that has lines if any does."""
    stacks = [stack_of(each.details) for each in results[:100]]
    return max(stacks, key=lambda stack: (any(frame.line for frame in stack), bool(stack)))


def could_take_stacks(run: Run) -> bool:
    """Whether asking for them is advice that the run has not yet followed."""
    return not run.imported and not any(
        "backtrace" in each.details or "no_backtrace" in each.details for each in run.results
    )


def stack_note(group: Group, offers_stacks: bool) -> str:
    if group.likely:
        verb = "has" if len(group.results) == 1 else "have"
        return (
            f"{plural(len(group.results), 'failure')} {verb} a stack that ends here. "
            f"{len(group.likely)} more ended in the same way with no stack"
            f"{_in_brackets(_reasons(group.likely))}, so the place and the blame are only "
            "likely there."
        )
    without = [each for each in group.results if not each.details.get("backtrace")]
    if group.site:
        return ""
    if len(without) < len(group.results):
        rest = f" There is none for {plural(len(without), 'failure')}" if without else ""
        rest += f"{_in_brackets(_reasons(without))}." if without else ""
        return f"It shows no code outside the system's libraries, so it names no place.{rest}"
    reasons = _reasons(without)
    if group.possible_sites:
        sites = "; ".join(at_most(group.possible_sites, _REASONS_SHOWN))
        return f"None{_in_brackets(reasons)}. Others that ended in this way were in: {sites}."
    if reasons:
        return f"None: {reasons}."
    return _OFFER if offers_stacks and any(map(_leaves_a_core, without)) else ""


def _leaves_a_core(result: Result) -> bool:
    signal = result.details.get("signal")
    return result.outcome is Outcome.CRASHED and signal not in (None, "SIGKILL", "SIGTERM")


def _reasons(results: Sequence[Result]) -> str:
    counts = Counter(why_no_stack(each.details).removesuffix(".") for each in results)
    reasons = [
        reason if count == len(results) else f"for {count}, {reason}"
        for reason, count in counts.most_common()
        if reason
    ]
    return "; ".join(at_most(reasons, _REASONS_SHOWN))


def _in_brackets(words: str) -> str:
    return f" ({words})" if words else ""

"""Failures in Markdown: each with its assertions, its output and its command, folded by cause."""

from collections.abc import Sequence

from farm.core.stacks import stack_of
from farm.core.words import plural
from farm.reports.content.causes import CauseEntry
from farm.reports.content.failures import Failure
from farm.reports.markdown.room import fitted, size_of
from farm.reports.markdown.syntax import code, fenced, folded, prose, text
from farm.reports.stacks import no_stack_sentence, stack_lines
from farm.reports.text import shortened

_HEADING = "## Failures\n\n"
_ASSERTION_LINES = 6
_OUTPUT_LINES = 12
_STACK_LINES = 12
_LONGEST_LINE = 200
_LEAST_FOR_A_CAUSE = 4500
_MOST_FOR_A_CAUSE = 10_000
_ROOM_AROUND = 300


def failures(causes: Sequence[CauseEntry], room: int) -> str:
    """The causes share the room, so that a wall of one hides no other."""
    if not causes:
        return ""
    room -= len(_HEADING)
    share = min(
        _MOST_FOR_A_CAUSE, room - _ROOM_AROUND, max(_LEAST_FOR_A_CAUSE, room // len(causes))
    )

    def write(cause: CauseEntry) -> str:
        title = text(cause.heading)
        room = share - size_of(title) - _ROOM_AROUND
        body = fitted(_each_case_first(cause.failures), _failure, room, "failure", "\n\n")
        return f"**{title}**\n\n{folded('Assertions and output', body)}"

    return _HEADING + fitted(causes, write, room, "cause", "\n\n")


def _each_case_first(failures: Sequence[Failure]) -> list[Failure]:
    """A case's repeats in other cells are the first to be left out."""
    first = {failure.result.case.id: failure for failure in reversed(failures)}
    return sorted(failures, key=lambda failure: first[failure.result.case.id] is not failure)


def _failure(failure: Failure) -> str:
    blocks = [f"#### {code(failure.name)}", text(f"On {failure.place}: {failure.ending}.")]
    if failure.reason:
        blocks.append(f"Known: {prose(failure.reason)}")
    if lines := _excerpt(failure):
        blocks.append(fenced([shortened(line, _LONGEST_LINE) for line in lines]))
    if stack := stack_of(failure.result.details):
        blocks.append(fenced(stack_lines(stack, _STACK_LINES)))
    elif sentence := no_stack_sentence(failure.result):
        blocks.append(prose(sentence))
    if failure.rerun:
        blocks.append(fenced([failure.rerun], "sh"))
    return "\n\n".join(blocks)


def _excerpt(failure: Failure) -> list[str]:
    """All of a short output. Of a long one, the first assertions and the end."""
    lines = [line for line in failure.output if line]
    if len(lines) <= _ASSERTION_LINES + _OUTPUT_LINES:
        return lines
    earlier = set(lines[:-_OUTPUT_LINES])
    head = [line for line in failure.assertions[:_ASSERTION_LINES] if line in earlier]
    head = head or lines[:_ASSERTION_LINES]
    gap = plural(len(lines) - len(head) - _OUTPUT_LINES, "line")
    return [*head, f"[{gap} left out]", *lines[-_OUTPUT_LINES:]]

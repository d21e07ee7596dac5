"""A run's failures, gathered by cause so that a wall of them reads as a few."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from farm.analysis.causes import Causes, with_hints
from farm.analysis.evidence import without_harmless
from farm.analysis.sanitizers import is_sanitizer
from farm.core.criteria import Cause
from farm.core.results import Blame, Flag, Result

_ASSERTION = re.compile(r"(?m)(?::\d+:|\(\d+\):) (?:(?:FATAL )?ERROR: |Failure\n)(.*)")
_ERROR = re.compile(r"(?m)^(?:FATAL )?ERROR: (.*)")
_NUMBER = re.compile(r"(?<![A-Za-z_\d])-?(?:0x[\da-fA-F]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
_LONGEST_MESSAGE = 200


class Group(Struct, frozen=True):
    cause: Cause | None
    """None where farm does not know it. The results then share their `message`."""
    blame: Blame | None
    message: str
    """The line that shows it best."""
    results: Sequence[Result]

    @property
    def known(self) -> bool:
        """Whether known.yaml excuses them. A group is never a mix."""
        return Flag.EXPECTED in self.results[0].flags


def group_failures(results: Sequence[Result], causes: Causes) -> list[Group]:
    """The unexpected ones first, and the largest first among them."""
    members: defaultdict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        if result.outcome.is_failure:
            likeness = cause_id_of(result) or masked(message_of(result))
            if is_sanitizer(cause_id_of(result)):
                likeness = message_of(result)  # Its kind and place.
            members[likeness, result.blame, Flag.EXPECTED in result.flags].append(result)
    groups = [_group(alike, causes) for alike in members.values()]
    return sorted(groups, key=lambda group: (group.known, -len(group.results)))


def message_of(failure: Result) -> str:
    """The line that gave its cause, else its first failed assertion or error, else its last."""
    if evidence := failure.details.get("evidence"):
        return str(evidence)
    output = without_harmless(failure.output).strip()
    if failure.cause:
        message = output.partition("\n")[0] if failure.details.get("total_ops") else ""
    elif found := _ASSERTION.search(output) or _ERROR.search(output):
        message = found[1]
    else:
        message = output.rpartition("\n")[2] or f"{failure.outcome}, with no output"
    return message.strip()[:_LONGEST_MESSAGE]


def masked(message: str) -> str:
    return _NUMBER.sub("N", message)


def cause_id_of(result: Result) -> str | None:
    """For a model, what lies behind its contracted cause."""
    return result.details.get("because") or result.cause


def _group(results: Sequence[Result], causes: Causes) -> Group:
    first = results[0]
    cause_id = cause_id_of(first)
    # A cause from a later farm is still a cause.
    cause = causes.get(cause_id) or (Cause(cause_id, first.blame, "") if cause_id else None)
    messages = Counter(map(message_of, results[:100]))
    [(message, _)] = messages.most_common(1)
    if not cause and len(messages) > 1:
        message = masked(message)
    return Group(cause and with_hints(cause, first.output), first.blame, message, results)

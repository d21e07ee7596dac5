"""A run's failures, gathered by cause and by stack so that a wall of them reads as a few."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.causes import Causes, with_hints
from farm.analysis.evidence import without_harmless
from farm.analysis.frames import site_of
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
    site: str = ""
    """Where the stack of each of `results` ends. Empty where they have none."""
    likely: Sequence[Result] = ()
    """Failures with no stack that ended in the same way. Only `with_likely` gives any."""
    possible_sites: Sequence[str] = ()
    """For failures with no stack, those of others that ended in the same way."""

    @property
    def known(self) -> bool:
        """Whether known.yaml excuses them. A group is never a mix."""
        return Flag.EXPECTED in self.results[0].flags


def group_failures(results: Sequence[Result], causes: Causes) -> list[Group]:
    """The unexpected ones first, and the largest first among them."""
    members: defaultdict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        if result.outcome.is_failure:
            site = site_of(result)
            likeness = _ending(result) if site else _likeness(result)
            members[likeness, site, result.blame, Flag.EXPECTED in result.flags].append(result)
    return _in_order([_group(alike, causes) for alike in members.values()])


def with_likely(groups: Sequence[Group]) -> list[Group]:
    """Puts each failure that has no stack beside the one site that it probably shares, if any."""
    sited = [group for group in groups if group.site]
    if not sited:
        return list(groups)
    neighbours: defaultdict[tuple[object, ...], set[int]] = defaultdict(set)
    for number, group in enumerate(sited):
        for result in group.results:
            for circle in _circles(result):
                neighbours[circle].add(number)

    likely: defaultdict[int, list[Result]] = defaultdict(list)
    others = []
    for group in (each for each in groups if not each.site):
        left = []
        possible: set[str] = set()
        for result in group.results:
            nearest = next(filter(None, map(neighbours.get, _circles(result))), set())
            fitting = [n for n in nearest if result.blame in (None, sited[n].blame)]
            if len(fitting) == 1 and not result.details.get("backtrace"):
                likely[fitting[0]].append(result)
            else:
                left.append(result)
                possible.update(sited[n].site for n in fitting)
        if left:
            others.append(replace(group, results=left, possible_sites=sorted(possible)))
    return _in_order([*(replace(each, likely=likely[n]) for n, each in enumerate(sited)), *others])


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


def _likeness(failure: Result) -> str:
    if is_sanitizer(cause_id_of(failure)):
        return message_of(failure)  # Its kind and place.
    return cause_id_of(failure) or masked(message_of(failure))


def _ending(failure: Result) -> object:
    """Where the cause is not known, a stack says more than the last words do."""
    if cause_id_of(failure):
        return _likeness(failure)
    return failure.outcome, failure.details.get("signal")


def _circles(failure: Result) -> list[tuple[object, ...]]:
    """Keys of the failures that ended in the same way: in its case, in its cell, and anywhere."""
    alike = (_ending(failure), failure.details.get("signal"), Flag.EXPECTED in failure.flags)
    return [(*alike, failure.case), (*alike, failure.cell), alike]


def _in_order(groups: Sequence[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (group.known, -len(group.results) - len(group.likely)))


def _group(results: Sequence[Result], causes: Causes) -> Group:
    first = results[0]
    cause_id = cause_id_of(first)
    # A cause from a later farm is still a cause.
    cause = causes.get(cause_id) or (Cause(cause_id, first.blame, "") if cause_id else None)
    messages = Counter(map(message_of, results[:100]))
    [(message, _)] = messages.most_common(1)
    if not cause and len(messages) > 1:
        message = masked(message)
    cause = cause and with_hints(cause, first.output)
    return Group(cause, first.blame, message, results, site_of(first))

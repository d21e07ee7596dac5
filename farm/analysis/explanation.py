"""What any log says about why things went wrong."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from farm.analysis.causes import CauseMatch, Causes
from farm.analysis.diagnosis import diagnose
from farm.analysis.endings import cause_of_signal
from farm.analysis.evidence import last_sign_of_going_on, sift, without_harmless
from farm.analysis.groups import Group, group_failures
from farm.analysis.logged import Origin, cells_of
from farm.analysis.operators import refused_operators
from farm.analysis.table import VAGUE
from farm.analysis.warnings import pattern_warnings
from farm.core.criteria import Cause, Criteria
from farm.suites.logs import clean_lines, read_runs
from farm.suites.logs.runs import signal_in

_REPLACING = re.compile(
    r"Replacing (\d{1,9})(?: out of (\d{1,9}))? node\(s\) with delegate \(([^)\n]{0,80})\) node, "
    r"yielding (\d{1,9}) partitions"
)
_ASSERTION = re.compile(r"(?::\d+|\(\d+\)): (?:FATAL )?ERROR: ")
_IN_DEBUGGER = re.compile(r" (?:received|terminated with|reason =) signal (SIG[A-Z]+)")
_STEPS = (*(cause.id for cause in VAGUE), "delegate-refused")
"""They add nothing to a cause that says why the step failed."""
_MOST_COMPLAINTS = 10
_BLOCK_SIZE = 200_000
_MOST_DELEGATIONS = 20


class Delegation(Struct, frozen=True):
    delegate: str
    nodes: int
    out_of: int | None
    """Older TFLite versions do not say."""
    partitions: int


class Explanation(Struct):
    groups: Sequence[Group] = ()
    """The failed cases, where it is a test binary's log."""
    findings: list[CauseMatch] = []
    """The causes that no failed case accounts for, the likeliest first."""
    context: list[str] = []
    """Warnings, and complaints that did not end the run."""
    refused: list[str] = []
    delegations: Counter[Delegation] = field(default_factory=Counter)
    warnings: list[str] = []


def explain(log: bytes, own: tuple[Cause, ...] = ()) -> Explanation:
    causes, criteria = Causes(own), Criteria(causes=own)
    failures = [
        diagnose(result, criteria)
        for run in read_runs(clean_lines(log))
        for record in cells_of(run, Origin("", "", criteria=criteria)).cells
        for result in record.results
        if result.outcome.is_failure
    ]
    explanation = Explanation(group_failures(failures, causes))
    # A failure's assertions follow from its cause, and are no causes of their own.
    lines = (line for line in clean_lines(log) if not (failures and _ASSERTION.search(line)))
    found: dict[str, CauseMatch] = {}
    death: CauseMatch | None = None
    last_words: list[str] = []
    for block in _blocks(lines):
        text = "\n".join(block)
        sifted = sift(without_harmless(text))
        if last_words and last_sign_of_going_on(text) >= 0:
            sifted.context[:0], last_words = last_words, []
        last_words = _first_few([*last_words, *sifted.last_words])
        explanation.context = _first_few([*explanation.context, *sifted.context])
        found = {each.cause.id: each for each in causes.in_text(text, sifted.rest)} | found
        death = death or _death_in(block)
        explanation.refused = list(dict.fromkeys([*explanation.refused, *refused_operators(text)]))
        _count_delegations(text, explanation.delegations)
    if death:
        explanation.context = _first_few([*explanation.context, *last_words])
    else:
        found = {each.cause.id: each for each in causes.in_text("\n".join(last_words))} | found
    # Good runs refuse operators too, and those have a list of their own.
    accounted = {"operator-refused", *(each.cause.id for each in explanation.groups if each.cause)}
    is_explained = any(map(causes.is_specific, found))
    if is_explained or failures:
        accounted.update(_STEPS)
    elif not found.keys().isdisjoint(each.id for each in VAGUE):
        accounted.add("delegate-refused")
    explanation.findings = [
        found[cause_id] for cause_id in causes.ranked(found) if cause_id not in accounted
    ]
    if death and not failures and not is_explained:
        explanation.findings.insert(0, death)
    explanation.warnings = pattern_warnings(causes.given_up)
    return explanation


def _first_few(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(line.strip() for line in lines))[:_MOST_COMPLAINTS]


def _blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    block: list[str] = []
    size = 0
    for line in lines:
        block.append(line)
        size += len(line) + 1
        if size > _BLOCK_SIZE:
            yield block
            block, size = [], 0
    yield block


def _death_in(lines: Iterable[str]) -> CauseMatch | None:
    for line in lines:
        in_debugger = _IN_DEBUGGER.search(line)
        if cause := cause_of_signal(in_debugger[1] if in_debugger else signal_in([line])):
            return CauseMatch(cause, line.strip()[:200])
    return None


def _count_delegations(text: str, counts: Counter[Delegation]) -> None:
    for nodes, out_of, delegate, partitions in _REPLACING.findall(text):
        each = Delegation(delegate, int(nodes), int(out_of) if out_of else None, int(partitions))
        if each in counts or len(counts) < _MOST_DELEGATIONS:
            counts[each] += 1

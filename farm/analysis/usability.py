"""The answer: whether a TFLite version can be used with a target and backend."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from farm.analysis.causes import Causes
from farm.analysis.groups import Group, group_failures
from farm.analysis.warnings import cell_warnings, given_up_in, pattern_warnings
from farm.core.results import Outcome, Problem
from farm.core.runs import CellRecord, Run


class Usability(StrEnum):
    USABLE = "usable"
    """Everything ran and passed."""
    KNOWN_FAILURES = "known_failures"
    """Everything ran, and known.yaml has every failure."""
    UNPROVEN = "unproven"
    """Nothing new failed, but something did not run or there is a warning."""
    NOT_USABLE = "not_usable"
    """Something failed that known.yaml does not have."""
    UNTESTED = "untested"
    """It has no case, or they were all skipped."""


class CellAnswer(Struct, frozen=True):
    record: CellRecord
    usability: Usability
    groups: Sequence[Group]
    """Its failures by cause, the unexpected and the largest first."""
    problems: Sequence[Problem]
    """What kept its cases from running."""
    warnings: Sequence[str]


def answer_for(record: CellRecord, run: Run) -> CellAnswer:
    groups = group_failures(record.results, Causes(run.criteria.causes))
    warnings, counts = cell_warnings(record), record.counts
    unfinished = record.status.is_unfinished
    problems = [each for each in run.problems if unfinished and each.concerns(record.cell)]
    if record.unnamed_failures or any(not group.known for group in groups):
        usability = Usability.NOT_USABLE
    elif unfinished:
        usability = Usability.UNPROVEN
    elif not groups and not counts[Outcome.PASSED]:
        usability = Usability.UNTESTED
    elif warnings or not counts[Outcome.PASSED]:
        usability = Usability.UNPROVEN
    else:
        usability = Usability.KNOWN_FAILURES if groups else Usability.USABLE
    # These cast no doubt on a verdict.
    warnings += pattern_warnings(given_up_in(record))
    return CellAnswer(record, usability, groups, problems, warnings)

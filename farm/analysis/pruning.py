"""Which known failures a run proves to be of no more use.

A report lists an entry that excused nothing. Removing it takes more: all that it covers must have
run, and none of its cases may have passed by luck.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.expectations import is_about, may_concern, stale_expectations
from farm.analysis.history import FLAKINESS_WINDOW, History, histories
from farm.core.cells import COMMON, Cell, Kind
from farm.core.criteria import Expectation
from farm.core.history import Past, covers
from farm.core.results import Flag, Outcome, Result
from farm.core.runs import LEFT_OUT, Run
from farm.core.selection import matches

PASSES_THAT_CONVINCE = 3
"""In a row, where the same bundle has also failed."""

PastOfCase = Callable[[str], Mapping[Cell, Past]]
"""Every stored verdict on the cases that a glob names."""


class Unused(Struct, frozen=True):
    expectation: Expectation
    why: str
    doubt: str | None
    """Why it has to stay all the same."""


def unused_expectations(
    expectations: Sequence[Expectation], run: Run, lab: Sequence[Cell], past_of: PastOfCase
) -> Iterator[Unused]:
    """`expectations` and the `lab`'s cells are today's, and may have changed since the run."""
    today = replace(run, criteria=replace(run.criteria, expectations=tuple(expectations)))
    judged = set(map(_meaning, run.criteria.expectations))
    for stale in stale_expectations(today):
        entry = stale.expectation
        named = [result for result in run.results if is_about(entry, result)]
        doubt: str | None = "it was written or changed after this run"
        if _meaning(entry) in judged:
            doubt = (
                _missing_cells(entry, run, lab)
                or _missing_cases(entry, run, named)
                or _first_luck(_histories(entry, run, named, past_of), run)
            )
        yield Unused(entry, stale.why, doubt)


def _meaning(entry: Expectation) -> Expectation:
    return replace(entry, reason="", place="")


def _missing_cells(entry: Expectation, run: Run, lab: Sequence[Cell]) -> str | None:
    ran = {record.cell for record in run.cells if not record.unasked}
    covered = (cell for cell in lab if may_concern(entry, cell))
    if missing := next((cell for cell in covered if cell not in ran), None):
        return f"{missing} did not run"
    # Another config may share the file, and a target may be commented out for a week.
    for key in ("target", "tflite", "backend", "axes"):
        for glob in getattr(entry, key):
            this_glob_alone = replace(Expectation(""), **{key: (glob,)})
            if not any(this_glob_alone.reaches(cell) for cell in ran):
                return f"nothing ran on {glob}"
    return None if any(map(entry.reaches, ran)) else "none of its cells ran"


def _missing_cases(entry: Expectation, run: Run, named: Sequence[Result]) -> str | None:
    if run.imported:
        return "a log may lack some of its cases"
    if not _selects_all(entry, run):
        return "the run's selection may have left out some of its cases"
    if skipped := next((each for each in named if each.outcome is Outcome.SKIPPED), None):
        return f"{skipped.case} was skipped on {skipped.cell}"
    if not named and matches(entry.backend, COMMON) and matches(entry.kind, Kind.TEST):
        places = {record.cell.common for record in run.cells if entry.reaches(record.cell)}
        if any(r.observed_by_binary(LEFT_OUT) for r in run.cells if r.cell.common in places):
            return "its cases may be for a backend that the target lacks"
    return None


def _selects_all(entry: Expectation, run: Run) -> bool:
    chosen = run.selection
    if not (chosen.suites or chosen.cases or chosen.models or chosen.picked):
        return True
    if chosen.picked or (matches(entry.kind, Kind.PROCESS) and not entry.suite):
        return False
    # Only a test has a suite.
    has_models = matches(entry.kind, Kind.MODEL) and matches(entry.suite, "")
    tests = (
        chosen.wants_tests
        and covers(chosen.suites, entry.suite)
        and covers(chosen.cases, entry.name)
    )
    models = chosen.wants_models and covers(chosen.models, entry.name)
    return (tests or not matches(entry.kind, Kind.TEST)) and (models or not has_models)


def _histories(
    entry: Expectation, run: Run, named: Sequence[Result], past_of: PastOfCase
) -> Iterator[History]:
    """A binary that exits well has no result, but it has a history."""
    binaries = (result.case.binary for result in run.results if result.case.binary)
    for name in dict.fromkeys([*(result.case.name for result in named), *binaries]):
        for history in histories(past_of(name)):
            if is_about(entry, Result(history.cell, history.case, Outcome.PASSED)):
                yield history


def _first_luck(found: Iterable[History], run: Run) -> str | None:
    return next((why for history in found if (why := _luck(history, run))), None)


def _luck(history: History, run: Run) -> str | None:
    """Why this run's verdict may not be the next one's."""
    where = f"{history.case} on {history.cell}"
    verdicts = [each for each in history.past_results if each.outcome.is_verdict][:FLAKINESS_WINDOW]
    later = takewhile(lambda each: each.visit.run != run.id, verdicts)
    for each in later:
        if Flag.EXPECTED in each.flags and each.visit.started >= run.started:
            return f"{where} failed again in run {each.visit.run}"
    # Where each night has a new bundle, breaking and being fixed are two turns.
    turns = sum(new.outcome.is_failure != old.outcome.is_failure for new, old in pairwise(verdicts))
    if history.flakiness.is_flaky or turns > 2:
        return f"{where} is flaky"
    passes = list(takewhile(lambda each: not each.outcome.is_failure, verdicts))
    if 0 < len(passes) < min(PASSES_THAT_CONVINCE, len(verdicts)):
        failure = verdicts[len(passes)].visit
        if failure.bundle == passes[-1].visit.bundle:
            return (
                f"{where} failed with the same bundle in run {failure.run}, "
                f"so it has to pass {PASSES_THAT_CONVINCE} times in a row"
            )
    return None

"""Comparing the cells of one run: from version to version, and what a failure goes with."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise

from msgspec import Struct

from farm.analysis.groups import cause_id_of
from farm.analysis.variants import axes_of, without
from farm.core.cells import Case, Cell, Variant
from farm.core.results import ONLY_ON, SIBLING_TRIES, Outcome, Result
from farm.core.runs import CellRecord, CellStatus, Run


class Axis(StrEnum):
    """The dimensions that every matrix has. The user's own axes go by their names."""

    VERSION = "version"
    BACKEND = "backend"
    DEVICE = "device"
    """Another target, as released. It never means one of a target's own devices."""


ONE_DEVICE = "device:"
"""Among what a failure follows, the name of one of a target's own devices comes after this."""


class Step(Struct, frozen=True):
    """What changes from one TFLite version to the next, or one value of an axis to the next."""

    before: Cell
    after: Cell
    broken: Sequence[Result]
    """They passed before."""
    fixed: Sequence[Result]
    altered: Sequence[Result]
    """They failed before too, with another outcome or cause."""
    added: Sequence[Result]
    removed: Sequence[Result]
    only_after: Sequence[Result]
    """They fail, and whether they ran before is not known."""
    only_before: Sequence[Result]
    """They failed, and whether they ran since is not known. That is no fix."""

    @property
    def changed(self) -> bool:
        moved = (self.added, self.removed, self.only_after, self.only_before)
        return any((self.broken, self.fixed, self.altered, *moved))


class Dependence(Struct, frozen=True):
    follows: Sequence[str]
    """With only this changed, the same test passes."""
    ignores: Sequence[str]
    """With only this changed, it fails in the same way."""


def version_order(version: str) -> list[tuple[int, int, str]]:
    """Sorts oldest first, with 2.10 after 2.9 and names such as `nightly` at the end."""
    return [
        (0, int(part), "") if part.isdecimal() and len(part) < 20 else (1, 0, part)
        for part in version.split(".")
    ]


def versions_of(run: Run) -> list[str]:
    return sorted(dict.fromkeys(record.cell.tflite for record in run.cells), key=version_order)


def rows_of(run: Run) -> dict[tuple[str, str, Variant], list[CellRecord]]:
    """Each target, backend and variant with any case, in planned order. Cells are oldest first."""
    order = versions_of(run)
    targets: defaultdict[str, defaultdict[str, defaultdict[Variant, list[CellRecord]]]]
    targets = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for record in run.cells:
        targets[record.cell.target][record.cell.backend][record.cell.variant].append(record)
    return {
        (target, backend, variant): sorted(records, key=lambda each: order.index(each.cell.tflite))
        for target, backends in targets.items()
        for backend, variants in backends.items()
        for variant, records in variants.items()
        if any(record.status is not CellStatus.EMPTY for record in records)
    }


def steps(run: Run) -> Iterator[Step]:
    """A version in which nothing ran is passed over."""
    for records in rows_of(run).values():
        for before, after in pairwise(filter(_may_have_run, records)):
            yield _step(before, after)


def steps_along(axis: str, run: Run) -> Iterator[Step]:
    """Its values are taken in planned order. One in which nothing ran is passed over."""
    lines: defaultdict[Cell, list[CellRecord]] = defaultdict(list)
    for record in filter(_may_have_run, run.cells):
        lines[without(axis, record.cell)].append(record)
    for records in lines.values():
        for before, after in pairwise(records):
            yield _step(before, after)


class Dependences:
    """Whether a failure follows the version, the backend, the device or one of the user's axes."""

    def __init__(self, run: Run) -> None:
        cells = [record.cell for record in run.cells]
        self._axes = list(dict.fromkeys([*Axis, *axes_of(cells)]))
        self._partial = {record.cell for record in run.cells if record.partial}
        failures = [result for result in run.results if result.outcome.is_failure]
        self._neighbours = {
            ours: {theirs: axis for theirs in cells if (axis := _sole_difference(ours, theirs))}
            for ours in {failure.cell for failure in failures}
        }
        failing = set(map(_test_of, failures))
        self._peers: defaultdict[tuple[str, ...], list[Result]] = defaultdict(list)
        for result in run.results:
            if result.outcome.is_verdict and (test := _test_of(result)) in failing:
                self._peers[test].append(result)

    def of(self, failures: Sequence[Result]) -> Dependence:
        """An axis is followed if most of the failures that can be compared along it follow it."""
        passed, alike, unnamed = Counter[str](), Counter[str](), Counter[str]()
        for failure in failures:
            along = self._neighbours[failure.cell]
            peers = [peer for peer in self._peers[_test_of(failure)] if peer.cell in along]
            passes = {along[peer.cell] for peer in peers if peer.outcome is Outcome.PASSED}
            # A failure from another cause may hide this one, so it shows nothing.
            fails = {along[peer.cell] for peer in peers if _fail_alike(peer, failure)} - passes
            passed.update(passes)
            alike.update(fails)
            unnamed.update({along[cell] for cell in self._partial & along.keys()} - passes - fails)
        return Dependence(
            [*(axis for axis in self._axes if passed[axis] > alike[axis]), *_devices_of(failures)],
            # A console log names only failures, so the few that it shares prove little.
            [axis for axis in self._axes if alike[axis] >= max(passed[axis] + unnamed[axis], 1)],
        )


def _devices_of(failures: Sequence[Result]) -> list[str]:
    """For each target, the device that most of the failures tried on a sibling show on alone."""
    tried = [each for each in failures if SIBLING_TRIES in each.details]
    totals = Counter(each.cell.target for each in tried)
    alone = Counter((each.cell.target, each.details.get(ONLY_ON)) for each in tried)
    return [
        f"{ONE_DEVICE}{device}"
        for (target, device), count in alone.items()
        if device and 2 * count > totals[target]
    ]


def _step(before: CellRecord, after: CellRecord) -> Step:
    old, new = ({result.case: result for result in each.results} for each in (before, after))
    both = [(old[case], result) for case, result in new.items() if case in old]
    failing = [(a, b) for a, b in both if a.outcome.is_failure and b.outcome.is_failure]

    def unmatched(ours: dict[Case, Result], theirs: dict[Case, Result]) -> list[Result]:
        return [result for case, result in ours.items() if case not in theirs]

    def unsure(ours: dict[Case, Result], theirs: dict[Case, Result], whole: bool) -> list[Result]:
        return [
            result
            for case, result in ours.items()
            if result.outcome.is_failure
            and (not theirs[case].outcome.is_verdict if case in theirs else not whole)
        ]

    return Step(
        before.cell,
        after.cell,
        broken=[b for a, b in both if a.outcome is Outcome.PASSED and b.outcome.is_failure],
        fixed=[b for a, b in both if a.outcome.is_failure and b.outcome is Outcome.PASSED],
        altered=[b for a, b in failing if not _fail_alike(a, b)],
        added=unmatched(new, old) if _names_all(before) else [],
        removed=unmatched(old, new) if _names_all(after) else [],
        only_after=unsure(new, old, _names_all(before)),
        only_before=unsure(old, new, _names_all(after)),
    )


def _names_all(record: CellRecord) -> bool:
    return record.listed and not record.partial


def _may_have_run(record: CellRecord) -> bool:
    return record.partial or record.has_verdicts


def _test_of(result: Result) -> tuple[str, ...]:
    """Add_CpuRef_Test and Add_CpuAcc_Test are one test on two backends."""
    case, backend = result.case, result.cell.backend.lower()
    names = (text.lower().replace(backend, "") for text in (case.suite, case.name))
    return (case.kind, case.binary, *names)


def _fail_alike(ours: Result, theirs: Result) -> bool:
    return ours.outcome is theirs.outcome and cause_id_of(ours) == cause_id_of(theirs)


def _sole_difference(ours: Cell, theirs: Cell) -> str | None:
    differences: list[str] = [
        axis
        for axis, differs in (
            (Axis.VERSION, ours.tflite != theirs.tflite),
            (Axis.BACKEND, ours.backend != theirs.backend),
            (Axis.DEVICE, ours.target != theirs.target),
        )
        if differs
    ]
    differences += {axis for axis, _ in set(ours.variant) ^ set(theirs.variant)}
    return differences[0] if len(differences) == 1 else None

"""A batch that is out with a worker."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome, Result, Verdict
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.work import Batch, Predecessors


class RunningBatch(Struct, eq=False):
    device: DeviceState
    workload: int
    batch: Batch
    alone: bool
    is_disturbed: bool = False
    """It was to be alone, and something else may have run on its machine after all."""
    is_try: bool = False
    """Its one case runs only to show whether failures follow a device."""
    verdicts: dict[Case, Verdict] = {}
    results: dict[Case, Result] = {}
    """What each verdict adds up to, with the case's earlier attempts."""
    exit_unseen: dict[Case, Cell] = {}
    """The cases that no exit has been seen after, each with the cell that waits for one."""
    last_process: tuple[Case, ...] = ()
    """What the latest process to stop running cases has run."""
    exiting: dict[Case, None] = {}
    """Cases whose process has stopped running cases, and that are not yet recorded as owed."""
    stack: Mapping[str, Any] | None = None
    """What a batch that repeats a crash adds to that crash's details."""

    def __post_init__(self) -> None:
        if self.batch.is_exit_check:
            self.exit_unseen = dict.fromkeys(self.batch.cases, self.batch.cell)

    @property
    def slots(self) -> int:
        return self.device.target.slots if self.alone else 1

    @property
    def undone(self) -> list[Case]:
        return [case for case in self.batch.cases if not self._is_judged(case)]

    def take_unseen(self, cases: Iterable[Case]) -> dict[Case, Cell]:
        return {case: self.exit_unseen.pop(case) for case in cases if case in self.exit_unseen}

    def take_exiting(self) -> dict[Case, Cell]:
        """Those that have a verdict, and whose exit is under way or was cut off."""
        unseen = {case: self.exit_unseen[case] for case in self.exiting if case in self.exit_unseen}
        self.exiting = {case: None for case in self.exiting if case not in self.verdicts}
        return unseen

    def judged(self) -> Iterator[tuple[Case, Verdict, Predecessors]]:
        """Each case that has a verdict, with those that shared its process before it."""
        processes: list[list[Case]] = [[]]
        for case in filter(self._is_judged, self.batch.cases):
            processes[-1].append(case)
            if self.verdicts[case].outcome.ends_its_process or case.kind is not Kind.TEST:
                processes.append([])
        for process in map(tuple, processes):
            for position, case in enumerate(process):
                after = Predecessors(process, position) if position else self.batch.after
                yield case, self.verdicts[case], after

    def _is_judged(self, case: Case) -> bool:
        """A `not_run` with no cause withdraws a verdict. With a cause it is the last word."""
        verdict = self.verdicts.get(case)
        return bool(verdict and (verdict.outcome is not Outcome.NOT_RUN or verdict.cause))

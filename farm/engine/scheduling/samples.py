"""What has run on one device, in a form that can be tried on another."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.work import Batch, Predecessors

Group = tuple[Kind, str]
"""A kind of case and a backend. A device whose GPU has died fails everything in one."""


class Sample(Struct, frozen=True, eq=False):
    """A case that has run, and how to run it again in a process of its own."""

    workload: int
    batch: Batch
    process: Case | None = None
    """Where it is about how the binary exits after the batch, and not about any one case."""
    before_exit: Mapping[Case, Outcome] = {}

    @property
    def case(self) -> Case:
        return self.process or self.batch.cases[0]

    @property
    def place(self) -> tuple[Cell, Case]:
        return self.batch.cell, self.case

    @property
    def group(self) -> Group:
        return self.case.kind, self.batch.cell.backend

    @property
    def parts(self) -> tuple[Group, int]:
        """Those of the run that it lies in. One real bug could fail the whole of either."""
        return self.group, self.workload

    @property
    def family(self) -> str:
        """Cases of one family may well share a bug."""
        return self.case.suite or self.case.name

    def outcome_in(self, running: RunningBatch, *, was_cut_off: bool) -> Outcome | None:
        """None if this try of it is to be made again."""
        if not self.process:
            return next((verdict.outcome for _, verdict, _ in running.judged()), None)
        if failure := running.verdicts.get(self.process):
            return failure.outcome
        if was_cut_off or running.undone:
            return None
        # A case that fails here may stop short of what spoils the exit.
        is_alike = _before_an_exit(running) == self.before_exit
        return Outcome.PASSED if is_alike else Outcome.NOT_RUN


def failed_exit_in(running: RunningBatch) -> Sample | None:
    process = next((case for case in running.verdicts if case.kind is Kind.PROCESS), None)
    if not (process and (before := _before_an_exit(running))):
        return None
    batch = replace(running.batch, cases=tuple(before), after=Predecessors(), is_exit_check=False)
    return Sample(running.workload, batch, process, before)


def _before_an_exit(running: RunningBatch) -> dict[Case, Outcome]:
    outcomes = ((case, verdict.outcome) for case, verdict, _ in running.judged())
    return {case: it for case, it in outcomes if it.is_verdict and not it.ends_its_process}

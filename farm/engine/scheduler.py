"""Who runs what next, and what each verdict means. No I/O, and one thread owns it."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from farm.analysis.diagnosis import diagnose
from farm.config import CaseSettings
from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.core.events import (
    CaseFinished,
    CasesPlanned,
    CellListed,
    CellObserved,
    Listener,
    ProblemFound,
)
from farm.core.results import Outcome, Problem, Verdict
from farm.engine.backlog import Backlog
from farm.engine.ledger import Ledger, result_of
from farm.engine.plan import Plan
from farm.engine.work import Batch, Contents, Workload


@dataclass(eq=False, slots=True)
class Seat:
    """A device, as the scheduler knows it."""

    target: str
    name: str
    slots: int
    idle: int = field(init=False)
    ready: set[Workload] = field(default_factory=set)
    supplying: bool = True
    failed: bool = False

    def __post_init__(self) -> None:
        self.idle = self.slots


@dataclass(eq=False, slots=True)
class Assignment:
    seat: Seat
    workload: Workload
    batch: Batch
    verdicts: dict[Case, Verdict] = field(default_factory=dict)


class Scheduler:
    def __init__(self, plan: Plan, emit: Listener) -> None:
        self._config = plan.config
        self._terms = plan.terms
        self._emit = emit
        self._ledger = Ledger()
        self._workloads: dict[str, list[Workload]] = {}
        for workload in plan.workloads:
            self._workloads.setdefault(workload.target.name, []).append(workload)
        self._backlogs: dict[Workload, Backlog] = {}
        self._unlisted = Counter(cell for workload in plan.workloads for cell in workload.cells)
        self._reported: set[Hashable] = set()
        self.seats = [
            Seat(target.name, device.name, target.slots)
            for target in plan.config.targets
            if target.name in self._workloads
            for device in target.devices
        ]
        self._workers = Counter[str]()
        for seat in self.seats:
            self._workers[seat.target] += seat.slots
        for cell in plan.cells:
            if cell not in self._unlisted:
                emit(CellListed(cell))
        for workload in plan.workloads:
            if workload.foreknown:
                self._plan(workload, workload.foreknown)

    def to_install(self, seat: Seat) -> list[Workload]:
        """All but those that are known to have nothing to run."""
        return [each for each in self._workloads[seat.target] if self._backlogs.get(each, True)]

    def installed(self, seat: Seat, workload: Workload, contents: Contents) -> None:
        seat.ready.add(workload)
        for cell in workload.cells:
            self._emit(CellObserved(cell, contents.bundle, contents.observed))
        if workload not in self._backlogs:
            self._plan(workload, contents)

    def refused(self, seat: Seat, workload: Workload, fault: Fault) -> None:
        """This device cannot run this workload. Another may."""
        seat.ready.discard(workload)
        if not _is_skipped(workload):
            self._report(seat.target, workload.tflite, fault, seat.name)

    def supplied(self, seat: Seat) -> None:
        seat.supplying = False

    def failed(self, seat: Seat, fault: Fault) -> None:
        """This device can run nothing more."""
        if not seat.failed:
            seat.failed = True
            self._workers[seat.target] -= seat.slots
            if not all(map(_is_skipped, self._workloads[seat.target])):
                self._report(seat.target, None, fault, seat.name)

    def finished(self, assignment: Assignment, case: Case, verdict: Verdict) -> None:
        assignment.verdicts[case] = verdict
        cell, device = assignment.batch.cell, assignment.seat.name
        result = self._ledger.result(cell, case, device, verdict)
        self._emit(CaseFinished(diagnose(result, self._terms)))

    def ended(self, assignment: Assignment) -> None:
        """What a batch left undone goes back, and each failure that is due a retry, alone."""
        seat, batch, backlog = (
            assignment.seat,
            assignment.batch,
            self._backlogs[assignment.workload],
        )
        seat.idle += 1
        undone = []
        for case in batch.cases:
            verdict = assignment.verdicts.get(case)
            if verdict is None or verdict.outcome is Outcome.NOT_RUN:
                undone.append(case)
                continue
            retries = self._config.settings(batch.cell, case).retries
            if self._ledger.wants_retry(batch.cell, case, seat.name, verdict, retries):
                backlog.add(replace(batch, cases=(case,)))
        backlog.add(replace(batch, cases=tuple(undone)))

    def assign(self) -> Iterator[Assignment]:
        for seat in self.seats:
            while seat.idle and not seat.failed and (workload := self._next_for(seat)):
                seat.idle -= 1
                batch = self._backlogs[workload].take(self._workers[seat.target])
                yield Assignment(seat, workload, batch)

    @property
    def done(self) -> bool:
        """True when, after `assign`, nothing is under way."""
        return all(seat.idle == seat.slots and not seat.supplying for seat in self.seats)

    def conclude(self) -> None:
        """A cell that the config skips is not let down by a bundle or a device that is missing."""
        for workloads in self._workloads.values():
            for workload in (each for each in workloads if each not in self._backlogs):
                for cell in workload.cells:
                    if reason := workload.skip_reason(cell):
                        self._emit(CellObserved(cell, None, {"skipped": reason}))
                        self._listed(cell)

    def _next_for(self, seat: Seat) -> Workload | None:
        workloads = self._workloads[seat.target]
        return next(
            (each for each in workloads if each in seat.ready and self._backlogs[each]), None
        )

    def _plan(self, workload: Workload, contents: Contents) -> None:
        self._backlogs[workload] = Backlog()
        for cell in workload.cells:
            self._plan_cell(workload, cell, contents)
        for fault in contents.faults:
            self._report(workload.target.name, None, fault)

    def _plan_cell(self, workload: Workload, cell: Cell, contents: Contents) -> None:
        self._emit(CasesPlanned(cell, tuple(contents.cases[cell])))
        groups: dict[CaseSettings, list[Case]] = {}
        for case in contents.cases[cell]:
            settings = self._config.settings(cell, case)
            skipped = settings.skip and Verdict(Outcome.SKIPPED, output=settings.skip)
            if verdict := skipped or contents.settled.get(case):
                self._emit(CaseFinished(result_of(cell, case, verdict)))
            else:
                groups.setdefault(replace(settings, retries=0), []).append(case)
        for settings, cases in groups.items():
            self._backlogs[workload].add(Batch(cell, tuple(cases), settings.timeout, settings.env))
        self._listed(cell)

    def _listed(self, cell: Cell) -> None:
        self._unlisted[cell] -= 1
        if not self._unlisted[cell]:
            self._emit(CellListed(cell))

    def _report(
        self, target: str, tflite: str | None, fault: Fault, device: str | None = None
    ) -> None:
        problem = Problem(target, tflite, fault.cause, str(fault))
        if problem not in self._reported:
            self._reported.add(problem)
            self._emit(ProblemFound(replace(problem, device=device)))


def _is_skipped(workload: Workload) -> bool:
    return all(map(workload.skip_reason, workload.cells))

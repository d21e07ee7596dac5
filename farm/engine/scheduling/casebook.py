"""What is to become of each case: planning it, and drawing its result from verdicts. No I/O."""

from collections import Counter
from collections.abc import Hashable

from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.config import CaseSettings
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.events import (
    CaseFinished,
    CasesPlanned,
    CellListed,
    CellObserved,
    Listener,
    ProblemFound,
)
from farm.core.results import Attempt, Blame, Outcome, Problem, Result, Verdict, blame_for
from farm.engine.plan import Plan
from farm.engine.scheduling.backlog import Backlog, Durations
from farm.engine.scheduling.ledger import Ledger, is_due_a_retry, result_of
from farm.engine.scheduling.seats import Assignment
from farm.engine.workloads.work import Batch, Contents, Workload


class Casebook:
    def __init__(self, plan: Plan, durations: Durations, emit: Listener) -> None:
        self.backlogs: dict[Workload, Backlog] = {}
        """Of the workloads whose cases are known."""
        self._plan = plan
        self._durations = durations
        self._emit = emit
        self._ledger = Ledger()
        self._unlisted = Counter(cell for workload in plan.workloads for cell in workload.cells)
        self._reported: set[Hashable] = set()
        self._struck: dict[tuple[Cell, Case], str] = {}
        earlier = plan.resumes.results if plan.resumes else ()
        self._earlier = {(r.cell, r.case): r for r in earlier if r.outcome is not Outcome.NOT_RUN}
        for cell in plan.cells:
            if cell not in self._unlisted:
                emit(CellListed(cell))
        for workload in plan.workloads:
            if workload.foreknown:
                self._add(workload, workload.foreknown)

    def is_done(self, workload: Workload) -> bool:
        return workload in self.backlogs and self.backlogs[workload].is_done

    def found(self, workload: Workload, contents: Contents) -> None:
        """A device has said what the workload holds."""
        for cell in workload.cells:
            self._emit(CellObserved(cell, contents.bundle, contents.observed))
        if workload not in self.backlogs:
            self._add(workload, contents)
        for cell in workload.cells:
            if fault := contents.barred.get(cell.backend):
                for case in self.backlogs[workload].drop(cell):
                    verdict = Verdict(Outcome.NOT_RUN, 0, str(fault), fault.cause)
                    blamed = replace(verdict, blame=blame_for(fault.cause))
                    self._emit(CaseFinished(result_of(cell, case, blamed)))
                    self.report(cell.target, cell.tflite, fault)

    def finished(self, assignment: Assignment, case: Case, verdict: Verdict) -> None:
        assignment.verdicts[case] = verdict
        self._finish(
            self._ledger.result(assignment.batch.cell, case, assignment.seat.name, verdict)
        )

    def ended(self, assignment: Assignment, took_down: bool) -> None:
        """What a batch left undone goes back, and each failure that is due a retry, alone."""
        batch, backlog = assignment.batch, self.backlogs[assignment.workload]
        undone: list[Case] = []
        same_process: list[Case] = []
        for case in batch.cases:
            verdict = assignment.verdicts.get(case)
            if verdict is None or verdict.outcome is Outcome.NOT_RUN:
                undone.append(case)
                continue
            retries = self._plan.config.settings(batch.cell, case).retries
            if self._ledger.wants_retry(batch.cell, case, assignment.seat.name, verdict, retries):
                after = batch.after or tuple(same_process) * (case.kind is Kind.TEST)
                backlog.add(replace(batch, cases=(case,), after=after))
            same_process.append(case)
            if verdict.outcome.ends_its_process:
                same_process = []
        if took_down and undone:
            self._strike(assignment, undone.pop(0))
        # A case whose verdict was withdrawn must not be able to come back for ever.
        withdrawn = [case for case in undone if assignment.alone or case in assignment.verdicts]
        backlog.suspects += (replace(batch, cases=(case,)) for case in withdrawn)
        backlog.add(replace(batch, cases=tuple(case for case in undone if case not in withdrawn)))

    def conclude(self) -> None:
        """A cell that the config skips is not let down by a bundle or a device that is missing."""
        for workload in (each for each in self._plan.workloads if each not in self.backlogs):
            for cell in workload.cells:
                if reason := workload.skip_reason(cell):
                    self._emit(CellObserved(cell, None, {"skipped": reason}))
                    self._listed(cell)

    def report(
        self, target: str, tflite: str | None, fault: Fault, device: str | None = None
    ) -> None:
        problem = Problem(target, tflite, fault.cause, str(fault))
        if problem not in self._reported:
            self._reported.add(problem)
            self._emit(ProblemFound(replace(problem, device=device)))

    def _strike(self, assignment: Assignment, case: Case) -> None:
        """It was the first without a verdict when the device went down."""
        cell, seat = assignment.batch.cell, assignment.seat
        # A retry that shares the device proves nothing, however often it has been struck.
        if (cell, case) not in self._struck or not assignment.alone:
            self._struck[cell, case] = seat.name
            suspect = replace(assignment.batch, cases=(case,))
            self.backlogs[assignment.workload].suspects.append(suspect)
            return
        seat.losses_in_a_row = 0
        devices = (self._struck[cell, case], seat.name)
        self._finish(
            Result(
                cell,
                case,
                Outcome.CRASHED,
                output=f"{' and then '.join(dict.fromkeys(devices))} went down twice in this case.",
                cause="takes-device-down",
                blame=Blame.TEST,
                attempts=tuple(Attempt(device, Outcome.CRASHED, 0.0) for device in devices),
            )
        )

    def _finish(self, result: Result) -> None:
        self._emit(CaseFinished(diagnose(result, self._plan.terms)))

    def _add(self, workload: Workload, contents: Contents) -> None:
        backlog = self.backlogs[workload] = Backlog(self._durations)
        for cell in workload.cells:
            self._add_cell(backlog, cell, contents)
        for fault in contents.faults:
            self.report(workload.target.name, None, fault)

    def _add_cell(self, backlog: Backlog, cell: Cell, contents: Contents) -> None:
        cases = [case for case in contents.cases[cell] if self._is_open(cell, case)]
        self._emit(CasesPlanned(cell, tuple(cases)))
        groups: dict[tuple[CaseSettings, Case | None], list[Case]] = {}
        for case in cases:
            settings = self._plan.config.settings(cell, case)
            skipped = settings.skip and Verdict(Outcome.SKIPPED, output=settings.skip)
            if verdict := skipped or contents.settled.get(case):
                self._emit(CaseFinished(result_of(cell, case, verdict)))
                continue
            if retried := self._earlier.get((cell, case)):
                self._ledger.remember(retried)
            group = (replace(settings, retries=0), case if retried else None)
            groups.setdefault(group, []).append(case)
        for (settings, _), members in groups.items():
            backlog.add(Batch(cell, tuple(members), settings.timeout, settings.env))
        self._listed(cell)

    def _is_open(self, cell: Cell, case: Case) -> bool:
        earlier = self._earlier.get((cell, case))
        return self._plan.picks(cell, case) and (
            earlier is None or is_due_a_retry(earlier, self._plan.config)
        )

    def _listed(self, cell: Cell) -> None:
        self._unlisted[cell] -= 1
        if not self._unlisted[cell]:
            self._emit(CellListed(cell))

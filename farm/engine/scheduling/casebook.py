"""What is to become of each case: planning it, and drawing its result from verdicts. No I/O."""

from collections import Counter
from collections.abc import Hashable

from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.config import CaseSettings
from farm.core.backends import has_left_common
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.events import (
    CaseFinished,
    CaseMoved,
    CasesPlanned,
    CellListed,
    CellObserved,
    Listener,
    ProblemFound,
)
from farm.core.results import Attempt, Blame, Outcome, Problem, Result, Subcases, Verdict, blame_for
from farm.core.runs import ENDED_EARLY
from farm.engine.plan import Plan
from farm.engine.scheduling.backlog import Backlog, Durations
from farm.engine.scheduling.ledger import Ledger, is_due_a_retry, result_of
from farm.engine.scheduling.placement import Miss, Placement
from farm.engine.scheduling.seats import Assignment
from farm.engine.workloads.work import Batch, Candidate, Contents, Workload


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
        self._placements: dict[tuple[Workload, Case], Placement] = {}
        self._contents: dict[Workload, Contents] = {}
        self._ended_early: Counter[tuple[Cell, str]] = Counter()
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
                    self._emit(CaseFinished(result_of(cell, case, _barred_by(fault))))
                    self.report(cell.target, cell.tflite, fault)

    def finished(self, assignment: Assignment, case: Case, verdict: Verdict) -> None:
        assignment.verdicts[case] = verdict
        cell: Cell | None = assignment.batch.cell
        if assignment.batch.is_probe:
            if case.kind is Kind.PROCESS:
                cell = self._home_of_process(assignment)
            elif not self._probed(assignment, case, verdict):
                return
        if cell and cell in assignment.workload.cells:
            self._finish(self._ledger.result(cell, case, assignment.seat.name, verdict))

    def ended(self, assignment: Assignment, took_down: bool) -> None:
        """What a batch left undone goes back, and each failure that is due a retry, alone."""
        batch, backlog = assignment.batch, self.backlogs[assignment.workload]
        undone: list[Case] = []
        same_process: list[Case] = []
        probes: list[tuple[Cell, Case]] = []
        for case in batch.cases:
            verdict = assignment.verdicts.get(case)
            if verdict is None or verdict.outcome is Outcome.NOT_RUN:
                undone.append(case)
                continue
            after = batch.after
            if verdict.outcome.is_failure and case.kind is Kind.TEST:
                after = after or tuple(same_process)
            if batch.is_probe:
                probes += self._probe_ended(assignment, case, after)
            else:
                self._retry(assignment.workload, batch, case, assignment.seat.name, verdict, after)
            same_process.append(case)
            if verdict.outcome.ends_its_process:
                same_process = []
        if took_down and undone:
            probes += self._strike(assignment, undone.pop(0))
        self._add_probes(assignment.workload, probes)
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

    def _retry(
        self,
        workload: Workload,
        batch: Batch,
        case: Case,
        device: str,
        verdict: Verdict,
        after: tuple[Case, ...],
    ) -> None:
        retries = self._plan.config.settings(batch.cell, case).retries
        if self._ledger.wants_retry(batch.cell, case, device, verdict, retries):
            self.backlogs[workload].add(replace(batch, cases=(case,), after=after, is_probe=False))

    def _probed(self, assignment: Assignment, case: Case, verdict: Verdict) -> bool:
        """Whether the verdict is one for the batch's own cell."""
        cell, placement = assignment.batch.cell, self._placements[assignment.workload, case]
        placement.misses.pop(cell.backend, None)
        if verdict.subcases.entered and cell.backend not in placement.entered:
            placement.entered.add(cell.backend)
            if COMMON in placement.wanted:
                self._emit(CaseMoved(placement.common, case))
        if cell.backend in placement.entered:
            return cell.backend in placement.wanted
        if verdict.outcome is not Outcome.NOT_RUN:
            placement.misses[cell.backend] = Miss(assignment.seat.name, verdict)
        if placement.is_learned and (miss := placement.in_common()):
            self._show_miss(placement.common, case, miss)
        return False

    def _probe_ended(
        self, assignment: Assignment, case: Case, after: tuple[Case, ...]
    ) -> list[tuple[Cell, Case]]:
        """Gives the probe that has to follow, if any."""
        workload, batch = assignment.workload, assignment.batch
        placement, backend = self._placements[workload, case], batch.cell.backend
        placement.due.remove(backend)
        if backend in placement.misses:
            placement.misses[backend] = replace(placement.misses[backend], after=after)
        elif backend in placement.wanted:
            verdict = assignment.verdicts[case]
            self._retry(workload, batch, case, assignment.seat.name, verdict, after)
        return self._go_on(workload, case)

    def _go_on(self, workload: Workload, case: Case) -> list[tuple[Cell, Case]]:
        placement = self._placements[workload, case]
        common = placement.common
        if placement.due:
            return []
        if backend := placement.next_probe():
            placement.due.add(backend)
            placement.spare = [each for each in placement.spare if each != backend]
            return [(common.with_backend(backend), case)]
        del self._placements[workload, case]
        for backend, verdict in placement.stand_ins().items():
            self._emit(CaseFinished(result_of(common.with_backend(backend), case, verdict)))
            if fault := self._contents[workload].barred.get(backend):
                self.report(common.target, common.tflite, fault)
        if miss := placement.in_common():
            self._show_miss(common, case, miss)
            batch = self._batch(workload, common, (case,))
            self._retry(workload, batch, case, miss.device, miss.verdict, miss.after)
        elif COMMON in placement.wanted:
            self._emit(CaseMoved(common, case))
        for cell in map(common.with_backend, placement.unreported_endings()):
            self._ended_early[cell, case.binary] += 1
            count = str(self._ended_early[cell, case.binary])
            self._emit(CellObserved(cell, None, {ENDED_EARLY + case.binary: count}))
        for backend in placement.wanted:
            if backend != COMMON:
                self._listed(common.with_backend(backend))
        return []

    def _show_miss(self, common: Cell, case: Case, miss: Miss) -> None:
        if miss.device:
            self._finish(self._ledger.result(common, case, miss.device, miss.verdict))
        else:
            self._emit(CaseFinished(result_of(common, case, miss.verdict)))

    def _home_of_process(self, assignment: Assignment) -> Cell | None:
        """A failure at exit is a backend's only if the process entered that backend."""
        cell = assignment.batch.cell
        if assignment.entered or any(v.subcases.entered for v in assignment.verdicts.values()):
            return cell
        placements = (self._placements[assignment.workload, c] for c in assignment.batch.cases)
        return cell.with_backend(COMMON) if any(COMMON in p.wanted for p in placements) else None

    def _batch(self, workload: Workload, cell: Cell, cases: tuple[Case, ...]) -> Batch:
        """Of cases that have the same settings. They enter no backend that the target lacks."""
        settings = self._plan.config.settings(cell, cases[0])
        subcases = self._contents[workload].subcases.allowing(workload.target.backends)
        if cell.backend != COMMON and cases[0] in self._contents[workload].subcases.candidates:
            subcases = self._contents[workload].subcases.allowing([cell.backend])
        return Batch(cell, cases, settings.timeout, settings.env, subcases=subcases)

    def _add_probes(self, workload: Workload, probes: list[tuple[Cell, Case]]) -> None:
        groups: dict[tuple[Cell, CaseSettings], list[Case]] = {}
        for cell, case in probes:
            settings = replace(self._plan.config.settings(cell, case), retries=0)
            groups.setdefault((cell, settings), []).append(case)
        for (cell, _), cases in groups.items():
            subcases = self._contents[workload].subcases.allowing([cell.backend])
            batch = self._batch(workload, cell, tuple(cases))
            self.backlogs[workload].add(replace(batch, subcases=subcases, is_probe=True))

    def _place(self, workload: Workload, contents: Contents) -> None:
        """Start on the cases that may have backends as subcases."""
        common = workload.cells[0].with_backend(COMMON)
        probes: list[tuple[Cell, Case]] = []
        for case, candidate in contents.subcases.candidates.items():
            if not (placement := self._placement(workload, common, case, candidate)):
                continue
            self._placements[workload, case] = placement
            self._unlisted.update(common.with_backend(b) for b in placement.wanted if b != COMMON)
            probes += [
                (common.with_backend(b), case) for b in placement.wanted if b in placement.due
            ]
            probes += self._go_on(workload, case)
        self._add_probes(workload, probes)

    def _placement(
        self, workload: Workload, common: Cell, case: Case, candidate: Candidate
    ) -> Placement | None:
        picks, contents = self._plan.picks, self._contents[workload]
        wanted = [
            backend
            for backend in candidate.selected
            if picks(common, case) or picks(common.with_backend(backend), case)
        ]
        if not wanted or (common, case) in self._earlier:
            return None
        if self._plan.only_lists:
            shown = COMMON if COMMON in wanted else wanted[0]
            self._emit(CasesPlanned(common.with_backend(shown), (case,), provisional=True))
            return None
        withheld = {backend: _barred_by(fault) for backend, fault in contents.barred.items()}
        withheld |= candidate.withheld
        listed = [b for b in workload.target.backends if b not in withheld]
        entered = {b for b in listed if (common.with_backend(b), case) in self._earlier}
        if COMMON in wanted and not entered:
            self._emit(CasesPlanned(common, (case,), provisional=True))
        return Placement(
            common,
            wanted,
            spare=[backend for backend in listed if backend not in wanted],
            withheld=withheld,
            like_common=candidate.like_common,
            due={backend for backend in listed if backend in wanted} - entered,
            entered=entered,
        )

    def _strike(self, assignment: Assignment, case: Case) -> list[tuple[Cell, Case]]:
        """It was the first without a verdict when the device went down."""
        cell, seat = assignment.batch.cell, assignment.seat
        # A retry that shares the device proves nothing, however often it has been struck.
        if (cell, case) not in self._struck or not assignment.alone:
            self._struck[cell, case] = seat.name
            suspect = replace(assignment.batch, cases=(case,))
            self.backlogs[assignment.workload].suspects.append(suspect)
            return []
        seat.losses_in_a_row = 0
        seat.left_down = seat.spec.recover is not None
        devices = (self._struck[cell, case], seat.name)
        output = f"{' and then '.join(dict.fromkeys(devices))} went down twice in this case."
        verdict = Verdict(Outcome.CRASHED, 0, output, "takes-device-down", Blame.TEST)
        if assignment.batch.is_probe:
            wanted = self._placements[assignment.workload, case].wanted
            # The news that it entered may have gone down with the device.
            entered = case in assignment.entered or COMMON not in wanted
            self.finished(assignment, case, replace(verdict, subcases=Subcases(entered)))
            return self._probe_ended(assignment, case, ())
        attempts = tuple(Attempt(device, Outcome.CRASHED, 0.0) for device in devices)
        self._finish(replace(result_of(cell, case, verdict), attempts=attempts))
        return []

    def _finish(self, result: Result) -> None:
        self._emit(CaseFinished(diagnose(result, self._plan.terms)))

    def _add(self, workload: Workload, contents: Contents) -> None:
        self.backlogs[workload] = Backlog(self._durations)
        self._contents[workload] = contents
        self._place(workload, contents)
        for cell in workload.cells:
            self._add_cell(workload, cell, contents)
        for fault in contents.faults:
            self.report(workload.target.name, None, fault)

    def _add_cell(self, workload: Workload, cell: Cell, contents: Contents) -> None:
        placed = [case for case in contents.subcases.candidates if (cell, case) in self._earlier]
        cases = [case for case in (*placed, *contents.cases[cell]) if self._is_open(cell, case)]
        self._emit(CasesPlanned(cell, tuple(cases)))
        groups: dict[tuple[CaseSettings, Case | None], list[Case]] = {}
        for case in () if self._plan.only_lists else cases:
            settings = self._plan.config.settings(cell, case)
            skipped = settings.skip and Verdict(Outcome.SKIPPED, output=settings.skip)
            if verdict := skipped or contents.settled.get(case):
                self._emit(CaseFinished(result_of(cell, case, verdict)))
                continue
            if retried := self._earlier.get((cell, case)):
                self._ledger.remember(retried)
            group = (replace(settings, retries=0), case if retried else None)
            groups.setdefault(group, []).append(case)
        for members in groups.values():
            self.backlogs[workload].add(self._batch(workload, cell, tuple(members)))
        self._listed(cell)

    def _is_open(self, cell: Cell, case: Case) -> bool:
        earlier = self._earlier.get((cell, case))
        if earlier:
            return is_due_a_retry(earlier, self._plan.config)
        picks = self._plan.picks
        return picks(cell, case) or (
            picks(cell.with_backend(COMMON), case) and has_left_common(cell, case)
        )

    def _listed(self, cell: Cell) -> None:
        self._unlisted[cell] -= 1
        if not self._unlisted[cell]:
            self._emit(CellListed(cell))


def _barred_by(fault: Fault) -> Verdict:
    return Verdict(Outcome.NOT_RUN, 0, str(fault), fault.cause, blame_for(fault.cause))

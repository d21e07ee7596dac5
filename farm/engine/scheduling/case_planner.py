"""Taking on the cases that a workload turns out to hold, less what a resumed run has done."""

from collections.abc import Mapping, Sequence

from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.core.events import CellObserved
from farm.core.results import Outcome, Result, Verdict
from farm.engine.request import Request
from farm.engine.scheduling.attempts import is_due_a_retry, result_of
from farm.engine.scheduling.case_tracker import CaseTracker
from farm.engine.scheduling.exit_checks import process_of
from farm.engine.scheduling.probes import FollowUp
from farm.engine.scheduling.publisher import Publisher
from farm.engine.work import Contents


class CasePlanner:
    def __init__(
        self,
        tracker: CaseTracker,
        request: Request,
        earlier: Mapping[tuple[Cell, Case], Result],
        publisher: Publisher,
    ) -> None:
        self._tracker = tracker
        self._cells = tracker.info.cells
        self._request = request
        self._earlier = earlier
        self._publisher = publisher
        self._last: Contents | None = None
        self._known: set[Case] = set()

    def installed(self, contents: Contents) -> None:
        for cell in self._cells:
            self._publisher.emit(CellObserved(cell, contents.bundle, contents.observed))
        self.plan(contents)
        for cell in self._cells:
            if fault := contents.barred.get(cell.backend):
                self._bar(cell, fault)

    def plan(self, contents: Contents) -> None:
        """Take on the cases that are new. Another device, or a later boot, may list more."""
        tracker, last, self._last = self._tracker, self._last, contents
        if last and last.cases is contents.cases:
            return
        tracker.maker.learn(contents.subcases)
        tracker.probes.barred = contents.barred
        candidates = [case for case in contents.subcases.candidates if case not in self._known]
        self._begin_probes(candidates)
        for cell in self._cells:
            placed = [case for case in candidates if self._earlier_verdict(cell, case)]
            new = [case for case in contents.cases[cell] if case not in self._known]
            self._plan_cell(cell, [*placed, *new], contents.settled)
        self._known.update(candidates, *contents.cases.values())
        if not tracker.is_planned:
            tracker.is_planned = True
            for cell in self._cells:
                self._restore_exit_checks(cell, [*candidates, *contents.cases[cell]])
                self._publisher.listed(cell)
        for fault in contents.faults:
            self._publisher.problem(tracker.info.target.name, fault)

    def _earlier_verdict(self, cell: Cell, case: Case) -> Result | None:
        result = self._earlier.get((cell, case))
        return result if result and result.outcome is not Outcome.NOT_RUN else None

    def _begin_probes(self, cases: Sequence[Case]) -> None:
        tracker, follow_up = self._tracker, FollowUp()
        for case in cases:
            candidate = tracker.maker.subcases.candidates[case]
            if self._request.only_lists:
                tracker.probes.list_once(case, candidate)
            else:
                tracker.probes.begin(case, candidate, self._earlier, follow_up)
        tracker.follow_up(follow_up)

    def _plan_cell(self, cell: Cell, cases: list[Case], settled: Mapping[Case, Verdict]) -> None:
        tracker = self._tracker
        cases = [case for case in cases if self._is_open(cell, case)]
        self._publisher.planned(cell, cases)
        if self._request.only_lists:
            return
        fresh, retries = [], []
        for case in cases:
            skip = self._request.config.settings(cell, case).skip
            verdict = Verdict(Outcome.SKIPPED, output=skip) if skip else settled.get(case)
            if verdict:
                self._publisher.finished(result_of(cell, case, verdict))
            elif failure := self._earlier_verdict(cell, case):
                tracker.attempts.remember(failure)
                retries += tracker.maker.batches([(cell, case)])
            else:
                fresh.append((cell, case))
        tracker.backlog.extend([*tracker.maker.batches(fresh), *retries])

    def _is_open(self, cell: Cell, case: Case) -> bool:
        if earlier := self._earlier_verdict(cell, case):
            return is_due_a_retry(earlier, self._request.config)
        return self._publisher.picks.includes(cell, case)

    def _restore_exit_checks(self, cell: Cell, cases: Sequence[Case]) -> None:
        if cases and (earlier := self._earlier.get((cell, process_of(cases[0])))):
            self._tracker.exits.restore(earlier, cases)

    def _bar(self, cell: Cell, fault: Fault) -> None:
        backlog = self._tracker.backlog
        for batch in backlog.drop(cell):
            if batch.is_probe or batch.is_exit_check:
                backlog.add(batch)  # For a device that has the backend, or to fail here.
                continue
            for case in batch.cases:
                self._publisher.finished(result_of(cell, case, Verdict.kept_by(fault)))
            self._publisher.problem(cell, fault)

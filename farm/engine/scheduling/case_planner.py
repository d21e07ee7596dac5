"""Taking on the cases that a workload turns out to hold, less what a resumed run has done."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.events import CellObserved
from farm.core.results import DEVICE_SICK, Outcome, Result, Verdict
from farm.engine.request import Request
from farm.engine.scheduling.attempts import is_due_a_retry, result_of
from farm.engine.scheduling.case_tracker import CaseTracker
from farm.engine.scheduling.probes import FollowUp
from farm.engine.scheduling.publisher import Publisher
from farm.engine.work import Batch, Contents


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
        self._binaries: set[str] = set()
        self._withdrawn: dict[tuple[Cell, Case], Result] = {}
        self._sick: set[str] = set()
        self._is_due_a_replan = False

    def installed(self, contents: Contents) -> None:
        for cell in self._cells:
            self._publisher.emit(CellObserved(cell, contents.bundle, contents.observed))
        self.plan(contents)

    def bar(self, barred: Mapping[str, Fault]) -> None:
        """No device that is left has these backends."""
        tracker = self._tracker
        tracker.probes.barred = barred
        exit_checks = []
        for backend, fault in barred.items():
            cell = self._cells[0].with_backend(backend)
            for suspect in [each for each in tracker.backlog.suspects if each.cell == cell]:
                tracker.backlog.suspects.remove(suspect)
                tracker.backlog.add(suspect)
            while batches := tracker.backlog.drop(cell):
                exit_checks += [each for each in batches if each.is_exit_check]
                for batch in (each for each in batches if not each.is_exit_check):
                    self._bar(batch, fault)
        tracker.backlog.extend(exit_checks)

    def distrust(self, device: str) -> None:
        """The device is sick, so none of its failures counts."""
        self._sick.add(device)
        self._is_due_a_replan = True
        self.withdraw()

    def withdraw(self) -> None:
        """Take back the results that have a failed attempt on a sick device."""
        if not self._is_due_a_replan:
            return
        for place, result in list(self._publisher.with_failures.items()):
            failed_on = [each.device for each in result.attempts if each.outcome.is_failure]
            sick = [each for each in failed_on if each in self._sick]
            if not (sick and self._is_mine(result)):
                continue
            if result.case.kind is Kind.PROCESS:
                self._tracker.exits.withdraw(result)
            else:
                self._withdrawn[place] = result
                message = f"It failed on {sick[0]}, which is sick, and no sibling has run it since."
                self._publisher.withdraw(result, Fault(DEVICE_SICK, message))
        self._tracker.exits.check_spared()

    def plan_withdrawn(self) -> Collection[tuple[Cell, Case]]:
        """Plan them anew once nothing is under way, and give them. Siblings' failures count."""
        tracker = self._tracker
        if not (self._is_due_a_replan and tracker.is_done):
            return ()
        self.withdraw()
        withdrawn, self._withdrawn, self._is_due_a_replan = self._withdrawn, {}, False
        for result in withdrawn.values():
            failures = [each for each in result.attempts if each.outcome.is_failure]
            if counted := tuple(each for each in failures if each.device not in self._sick):
                tracker.attempts.remember(replace(result, attempts=counted))
        candidates = tracker.maker.subcases.candidates
        probed = [case for device, case in tracker.failed_probes if device in self._sick]
        probed += [case for _, case in withdrawn if case in candidates]
        tracker.failed_probes = {k: None for k in tracker.failed_probes if k[0] not in self._sick}
        standing = {place: Result(*place, Outcome.NOT_RUN) for place in withdrawn}
        self._begin_probes(list(dict.fromkeys(probed)), standing | self._publisher.with_failures)
        others = [(cell, case) for cell, case in withdrawn if case not in candidates]
        tracker.backlog.extend(tracker.maker.batches(others))
        return withdrawn

    def earlier_results(self) -> list[Result]:
        """Those of the run that is resumed, for cases that are still there."""
        return [
            each
            for each in self._earlier.values()
            if self._is_mine(each) and each.case in self._known
        ]

    def _is_mine(self, result: Result) -> bool:
        return result.cell in self._cells and result.case.binary in self._binaries

    def plan(self, contents: Contents) -> None:
        """Take on the cases that are new. Another device, or a later boot, may list more."""
        tracker, last, self._last = self._tracker, self._last, contents
        if last and last.cases is contents.cases:
            return
        tracker.maker.learn(contents.subcases)
        if len(tracker.info.target.devices) == 1:  # Else a sibling may have what this one lacks.
            tracker.probes.barred = contents.barred
        candidates = [case for case in contents.subcases.candidates if case not in self._known]
        self._begin_probes(candidates, self._earlier)
        for cell in self._cells:
            placed = [case for case in candidates if self._earlier_verdict(cell, case)]
            new = [case for case in contents.cases[cell] if case not in self._known]
            self._plan_cell(cell, [*placed, *new], contents.settled)
        self._known.update(candidates, *contents.cases.values())
        self._binaries = {case.binary for case in self._known}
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

    def _begin_probes(
        self, cases: Sequence[Case], earlier: Mapping[tuple[Cell, Case], Result]
    ) -> None:
        tracker, follow_up = self._tracker, FollowUp()
        for case in cases:
            candidate = tracker.maker.subcases.candidates[case]
            if self._request.only_lists:
                tracker.probes.list_once(case, candidate)
            else:
                tracker.probes.begin(case, candidate, earlier, follow_up)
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
        if cases and (earlier := self._earlier.get((cell, Case.process_of(cases[0].binary)))):
            self._tracker.exits.restore(earlier, cases)

    def _bar(self, batch: Batch, fault: Fault) -> None:
        tracker, follow_up = self._tracker, FollowUp()
        for case in batch.cases:
            if batch.is_probe:
                tracker.probes.withhold(batch.cell, case, fault, follow_up)
            else:  # A failure that was waiting for its retry stands.
                result = tracker.attempts.result(batch.cell, case, "", Verdict.kept_by(fault))
                self._publisher.finished(result)
                self._publisher.problem(batch.cell, fault)
        tracker.follow_up(follow_up)

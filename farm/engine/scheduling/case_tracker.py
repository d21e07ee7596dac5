"""What becomes of each case of one workload: its batches, its retries and its result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.events import CellObserved
from farm.core.results import EXIT_UNSEEN, Attempt, Outcome, Result, Subcases, Verdict
from farm.engine.messages import BatchEnded, Interruption, Machine, Stage
from farm.engine.request import Request
from farm.engine.scheduling.attempts import Attempts, is_due_a_retry, result_of
from farm.engine.scheduling.backlog import Backlog
from farm.engine.scheduling.batching import BatchMaker, in_growing_parts
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.scheduling.exit_checks import ExitChecks
from farm.engine.scheduling.probes import FollowUp, Probes
from farm.engine.scheduling.publisher import Publisher
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.scheduling.suspects import Loss, Suspect, Suspects
from farm.engine.work import BackendSubcases, Batch, Contents, Predecessors, WorkloadInfo

_MOST_SETBACKS = 4
_IN_DOUBT = Verdict(
    Outcome.NOT_RUN,
    output="Its device or its link stood still each time that it ran, so it could not be timed.",
    cause="device-stalls",
)


class CaseTracker:
    def __init__(
        self,
        request: Request,
        info: WorkloadInfo,
        backlog: Backlog,
        earlier: Mapping[tuple[Cell, Case], Result],
        publisher: Publisher,
    ) -> None:
        self.info = info
        self.backlog = backlog
        self.suspects = Suspects()
        self.culprits: frozenset[Case] = frozenset()
        self.batches_out = 0
        self.contents: Contents | None = None
        self._request = request
        self._earlier = earlier
        self._publisher = publisher
        self._attempts = Attempts()
        self._probes = Probes(info, publisher, self._attempts)
        self._exits = ExitChecks(publisher)
        self._maker = BatchMaker(request.config, BackendSubcases())
        self._known: set[Case] = set()
        self._doubts: Counter[tuple[Cell, Case]] = Counter()

    @property
    def is_done(self) -> bool:
        waiting = self.backlog.has_batches or self.backlog.suspects or self.suspects.awaits_answer
        return self.contents is not None and not (waiting or self.batches_out)

    def plan(self, contents: Contents) -> None:
        """Take on the cases that are new. Another device, or a later boot, may list more."""
        first, self.contents = self.contents, contents
        if first and first.cases is contents.cases:
            return
        subcases = contents.subcases
        candidates = {**self._maker.subcases.candidates, **subcases.candidates}
        self._maker = replace(self._maker, subcases=replace(subcases, candidates=candidates))
        self._probes.barred = contents.barred
        new = [case for case in subcases.candidates if case not in self._known]
        self._begin_probes(new)
        for cell in self.info.cells:
            placed = [case for case in new if (cell, case) in self._earlier]
            cases = [*placed, *(case for case in contents.cases[cell] if case not in self._known)]
            self._plan_cell(cell, cases, contents.settled)
            self._restore_exit_checks(cell, [*new, *contents.cases[cell]] if not first else [])
        self._known.update(new, *contents.cases.values())
        for cell in () if first else self.info.cells:
            self._publisher.listed(cell)
        for fault in contents.faults:
            self._publisher.problem(self.info.target.name, fault)

    def installed(self, contents: Contents) -> None:
        for cell in self.info.cells:
            self._publisher.emit(CellObserved(cell, contents.bundle, contents.observed))
        self.plan(contents)
        for cell in self.info.cells:
            if fault := contents.barred.get(cell.backend):
                self._bar(cell, fault)

    def judged(self, running: RunningBatch, case: Case, verdict: Verdict) -> None:
        running.verdicts[case] = verdict
        cell, device = running.batch.cell, running.device.name
        if case.kind is Kind.PROCESS:
            if home := self._home_of_exit(running):
                self._exits.failed(home)
                self._publisher.finished(self._attempts.result(home, case, device, verdict))
        elif running.batch.is_exit_check:
            return
        elif not running.batch.is_probe or self._probes.judged(cell, case, device, verdict):
            result = self._attempts.result(cell, case, device, verdict)
            running.results[case] = self._publisher.finished(result)

    def lingers_in_exit(self, running: RunningBatch) -> None:
        """Should the run end now, a resumed one must know that this exit was never seen."""
        if not running.batch.is_exit_check and (home := self._home_of_exit(running)):
            judged = [case for case in running.exiting if case in running.verdicts]
            running.lingered.setdefault(home, set()).update(judged)
            self._exits.owe(home, judged)
        running.exiting = ()

    def ended(self, running: RunningBatch, ending: BatchEnded) -> None:
        self.batches_out -= 1
        if running.batch.is_exit_check:
            self._exit_check_ended(running, ending)
            return
        home, follow_up = self._home_of_exit(running), FollowUp()
        unseen = dict.fromkeys(ending.exit_unseen)
        for case, verdict, after in running.judged():
            unseen |= dict.fromkeys(self._close_attempt(running, case, verdict, after, follow_up))
        self._put_back(running, ending.interruption, follow_up)
        self._follow_up(follow_up)
        if home:
            self._check_exit(home, list(unseen))
        for cell, cases in running.lingered.items():
            self._exits.seen(cell, cases - unseen.keys() if cell == home else cases)

    def heard_from(self, device: DeviceState, machine: Machine | None) -> None:
        """A device that was lost is back on this machine, or with None is given up."""
        follow_up = FollowUp()
        for suspect, verdict in self.suspects.answer(device.name, machine):
            if verdict:
                device.losses_in_a_row = 0
                self._settle(suspect, verdict, device, follow_up)
            else:
                self.backlog.suspects.append(suspect.batch)
        self._follow_up(follow_up)

    def _begin_probes(self, cases: Sequence[Case]) -> None:
        follow_up = FollowUp()
        for case in cases:
            candidate = self._maker.subcases.candidates[case]
            if self._request.only_lists:
                self._probes.list_once(case, candidate)
            else:
                self._probes.begin(case, candidate, self._earlier, follow_up)
        self._follow_up(follow_up)

    def _plan_cell(self, cell: Cell, cases: list[Case], settled: Mapping[Case, Verdict]) -> None:
        cases = [case for case in cases if self._is_open(cell, case)]
        self._publisher.planned(cell, cases)
        if self._request.only_lists:
            return
        fresh, retries = [], []
        for case in cases:
            skip = self._request.config.settings(cell, case).skip
            if verdict := Verdict(Outcome.SKIPPED, output=skip) if skip else settled.get(case):
                self._publisher.finished(result_of(cell, case, verdict))
            elif failure := self._earlier.get((cell, case)):
                self._attempts.remember(failure)
                retries += self._maker.batches([(cell, case)])
            else:
                fresh.append((cell, case))
        self._add([*self._maker.batches(fresh), *retries])

    def _is_open(self, cell: Cell, case: Case) -> bool:
        if earlier := self._earlier.get((cell, case)):
            return is_due_a_retry(earlier, self._request.config)
        return self._publisher.picks.includes(cell, case)

    def _bar(self, cell: Cell, fault: Fault) -> None:
        for batch in self.backlog.drop(cell):
            if batch.is_probe or batch.is_exit_check:
                self.backlog.add(batch)  # For a device that has the backend, or to fail here.
                continue
            for case in batch.cases:
                self._publisher.finished(result_of(cell, case, Verdict.kept_by(fault)))
            self._publisher.problem(cell, fault)

    def _close_attempt(
        self,
        running: RunningBatch,
        case: Case,
        verdict: Verdict,
        after: Predecessors,
        follow_up: FollowUp,
    ) -> Sequence[Case]:
        """Gives the earlier cases whose exit it hid, where it leaves the run green all the same."""
        batch = running.batch
        self.suspects.forget(batch.cell, case)
        if batch.is_probe and not self._probes.ended(batch.cell, case, after, follow_up):
            return ()
        result = running.results[case]
        self._retry(result, running.device.name, verdict, after)
        crashed = result.attempts and result.attempts[0].outcome.ends_its_process
        is_final = not is_due_a_retry(result, self._request.config)
        return after.cases if crashed and is_final and not result.is_unexpected_failure else ()

    def _retry(self, result: Result, device: str, verdict: Verdict, after: Predecessors) -> None:
        cell, case = result.cell, result.case
        if is_due_a_retry(result, self._request.config):
            self._attempts.keep(cell, case, device, verdict)
            self._add(replace(batch, after=after) for batch in self._maker.batches([(cell, case)]))
        else:
            self._attempts.forget(cell, case)

    def _follow_up(self, follow_up: FollowUp) -> None:
        self._add(self._maker.batches(follow_up.probes, probe=True))
        for case, miss in follow_up.in_common:
            result = self._attempts.result(self._probes.common, case, miss.device, miss.verdict)
            self._retry(result, miss.device, miss.verdict, miss.after)

    def _put_back(
        self, running: RunningBatch, interruption: Interruption | None, follow_up: FollowUp
    ) -> None:
        batch, undone = running.batch, running.undone
        if interruption and undone:
            in_flight = interruption.case if interruption.case in undone else undone[0]
            undone.remove(in_flight)
            self._suspect(running, in_flight, interruption)
            batch = replace(batch, setbacks=batch.setbacks + 1)
        for case in [case for case in undone if running.alone or case in running.verdicts]:
            undone.remove(case)
            single = replace(batch, cases=(case,))
            self._doubts[batch.cell, case] += case in running.verdicts
            if self._doubts[batch.cell, case] < _MOST_SETBACKS:
                self.backlog.suspects.append(single)
            else:
                self._settle(Suspect(single), _IN_DOUBT, running.device, follow_up)
        rest = replace(batch, cases=tuple(undone))
        # The output of the last few cases may have gone down with the device.
        self._add(in_growing_parts(rest) if interruption and batch.setbacks > 1 else [rest])

    def _suspect(self, running: RunningBatch, case: Case, interruption: Interruption) -> None:
        device, batch = running.device, replace(running.batch, cases=(case,))
        stage = interruption.stage
        if stage is Stage.IN_CASE and case != interruption.case:
            stage = Stage.LOADING
        assert device.machine
        loss = Loss(device.name, device.machine, stage, running.alone and not running.is_disturbed)
        # After a first loss a sibling need not wait to hear whether the machine restarted.
        self.suspects.add(batch, loss, interruption.entered_backend, held=running.alone)
        if not running.alone:
            self.backlog.suspects.append(batch)

    def _settle(
        self, suspect: Suspect, verdict: Verdict, device: DeviceState, follow_up: FollowUp
    ) -> None:
        """With a verdict that no run of the case has given."""
        cell, [case] = suspect.batch.cell, suspect.batch.cases
        if verdict.outcome is Outcome.NOT_RUN:
            assert verdict.cause
            fault = Fault(verdict.cause, f"{case} has no verdict. {verdict.output}")
            self._publisher.problem(cell, fault, device.name)
        if suspect.batch.is_probe:
            # The news that it entered may have gone down with the device, and it must show up.
            in_common = verdict.outcome.is_failure and self._probes.is_wanted(
                self._probes.common, case
            )
            entered = suspect.entered_backend or (
                not in_common and cell != self._probes.common and self._probes.is_wanted(cell, case)
            )
            self._probes.judged(
                cell, case, device.name, replace(verdict, subcases=Subcases(entered))
            )
            if not self._probes.ended(cell, case, Predecessors(), follow_up):
                return
        result = self._attempts.result(cell, case, device.name, verdict)
        if verdict.outcome.is_failure:
            restarts = (Attempt(loss.device, verdict.outcome, 0.0) for loss in suspect.restarts)
            result = replace(result, attempts=(*result.attempts[:-1], *restarts))
        self._attempts.forget(cell, case)
        if not self._publisher.finished(result).is_unexpected_failure:
            self._check_exit(cell, suspect.batch.after.cases)

    def _home_of_exit(self, running: RunningBatch) -> Cell | None:
        """A probe's exit is its backend's only if the process entered that backend."""
        batch, common = running.batch, self._probes.common
        if not batch.is_probe:
            return batch.cell
        entered = any(verdict.subcases.entered for verdict in running.verdicts.values())
        home = batch.cell if entered else common
        return home if any(self._probes.is_wanted(home, case) for case in batch.cases) else None

    def _restore_exit_checks(self, cell: Cell, cases: Sequence[Case]) -> None:
        if not (cases and self._earlier):
            return
        process = Case.named(Kind.PROCESS, cases[0].binary, binary=cases[0].binary)
        if earlier := self._earlier.get((cell, process)):
            owed = self._exits.restore(earlier)
            self._check_exit(cell, [case for case in cases if case.id in owed])

    def _check_exit(self, cell: Cell, cases: Sequence[Case]) -> None:
        if cases and self._exits.is_needed(cell):
            self._exits.owe(cell, cases)
            batches = self._maker.batches((cell, case) for case in cases)
            self._add(replace(batch, is_exit_check=True) for batch in batches)

    def _exit_check_ended(self, running: RunningBatch, ending: BatchEnded) -> None:
        batch, left = running.batch, {*running.undone, *ending.exit_unseen}
        self._exits.seen(batch.cell, (case for case in batch.cases if case not in left))
        if not (left and self._exits.is_needed(batch.cell)):
            return
        cases = tuple(case for case in batch.cases if case in left)
        setbacks = batch.setbacks + bool(ending.interruption or running.verdicts)
        if setbacks < _MOST_SETBACKS:
            # A link that keeps dropping may still last for half of them.
            halves = (cases[: len(cases) // 2], cases[len(cases) // 2 :])
            self._add(replace(batch, cases=half, setbacks=setbacks) for half in halves)
            return
        message = (
            f"{cases[0].binary} was cut off {setbacks} times before it could be seen to exit. "
            "Check the device's link."
        )
        self._publisher.problem(batch.cell, Fault(EXIT_UNSEEN, message))

    def _add(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.backlog.add(batch)

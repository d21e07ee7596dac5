"""What becomes of each case of one workload, from its first verdict to its last result."""

from collections import Counter

from msgspec.structs import replace

from farm.config import Config
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.results import Attempt, Outcome, Result, Verdict
from farm.engine.messages import Interruption, Machine, Stage
from farm.engine.scheduling.attempts import Attempts, fails_the_run, is_due_a_retry
from farm.engine.scheduling.backlog import Backlog
from farm.engine.scheduling.batching import BatchMaker, in_growing_parts
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.scheduling.exit_checks import ExitChecks
from farm.engine.scheduling.probes import FollowUp, Probes
from farm.engine.scheduling.publisher import Publisher
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.scheduling.suspects import Loss, Suspect, Suspects
from farm.engine.work import Batch, Predecessors, WorkloadInfo

_MOST_DOUBTS = 4
_IN_DOUBT = Verdict(
    Outcome.NOT_RUN,
    output="Its device or its link stood still each time that it ran, so it could not be timed.",
    cause="device-stalls",
)


class CaseTracker:
    def __init__(
        self, config: Config, info: WorkloadInfo, backlog: Backlog, publisher: Publisher
    ) -> None:
        self.info = info
        self.backlog = backlog
        self.maker = BatchMaker(config)
        self.attempts = Attempts()
        self.probes = Probes(info, publisher, self.attempts)
        self.exits = ExitChecks(publisher, self.maker, backlog)
        self.suspects = Suspects()
        self.culprits: frozenset[Case] = frozenset()
        self.failed_probes: dict[tuple[str, Case], None] = {}
        """Each with its device. No result need show them, though they decide a case's cells."""
        self.is_planned = False
        self.batches_out = 0
        self._config = config
        self._publisher = publisher
        self._doubts: Counter[tuple[Cell, Case]] = Counter()

    @property
    def is_done(self) -> bool:
        waiting = self.backlog.has_batches or self.backlog.suspects or self.suspects.awaits_answer
        return self.is_planned and not (waiting or self.batches_out)

    def judged(self, running: RunningBatch, case: Case, verdict: Verdict) -> None:
        batch, device = running.batch, running.device.name
        running.verdicts[case] = verdict
        if case.kind is Kind.PROCESS:
            self._exit_failed(running, case, verdict)
            return
        if batch.is_exit_check:
            return
        if batch.is_probe and verdict.outcome.is_failure:
            self.failed_probes[device, case] = None
        result = None
        if not batch.is_probe or self.probes.judged(batch.cell, case, device, verdict):
            result = self.attempts.result(batch.cell, case, device, verdict)
            result = running.results[case] = self._publisher.finished(result)
        if case.kind is Kind.TEST:
            self._await_exit(running, case, verdict)
        if result and verdict.outcome.ends_its_process:
            self._spare_exit_checks(running, result)

    def ended(self, running: RunningBatch, interruption: Interruption | None) -> None:
        self.batches_out -= 1
        batch = running.batch
        if batch.is_exit_check:
            was_tried = bool(interruption or running.verdicts)
            if was_tried:
                batch = replace(batch, cut_off_on=(*batch.cut_off_on, running.device.name))
            self.exits.check_again(batch, list(running.exit_unseen), was_tried=was_tried)
            return
        follow_up = FollowUp()
        for case, verdict, after in running.judged():
            self.suspects.forget(batch.cell, case)
            if not batch.is_probe or self.probes.ended(batch.cell, case, after, follow_up):
                self._retry_or_close(running.results[case], running.device.name, verdict, after)
        self._put_back(running, interruption, follow_up)
        self.follow_up(follow_up)
        self.exits.check(running.exit_unseen)

    def heard_from(self, device: DeviceState, machine: Machine | None) -> None:
        """A device that was lost is back on this machine, or with None is given up."""
        follow_up = FollowUp()
        for suspect, verdict in self.suspects.answer(device.name, machine):
            if verdict:
                device.losses_in_a_row = 0
                self._settle(suspect, verdict, device.name, follow_up)
            else:
                self.backlog.suspects.append(suspect.batch)
        self.follow_up(follow_up)

    def follow_up(self, follow_up: FollowUp) -> None:
        self.backlog.extend(self.maker.batches(follow_up.probes, probe=True))
        for case, miss in follow_up.in_common:
            result = self.attempts.result(self.probes.common, case, miss.device, miss.verdict)
            self._retry_or_close(result, miss.device, miss.verdict, miss.after)

    def _cell_of_exit(self, batch: Batch, *, entered_backend: bool) -> Cell:
        """A probe's exit is its backend's only if it entered that backend."""
        return self.probes.common if batch.is_probe and not entered_backend else batch.cell

    def _exit_failed(self, running: RunningBatch, process: Case, verdict: Verdict) -> None:
        batch = running.batch
        entered = any(each.subcases.entered for each in running.verdicts.values())
        cell = self._cell_of_exit(batch, entered_backend=entered or verdict.subcases.entered)
        if not batch.is_probe or any(self.probes.is_wanted(cell, case) for case in batch.cases):
            self.exits.failed(cell, list(running.exit_unseen))
            result = self.attempts.result(cell, process, running.device.name, verdict)
            self._publisher.finished(result)

    def _await_exit(self, running: RunningBatch, case: Case, verdict: Verdict) -> None:
        if case in running.exit_unseen:  # This verdict replaces another.
            self.exits.clear(running.take_unseen([case]))
        if verdict.outcome.is_verdict and not verdict.outcome.ends_its_process:
            cell = self._cell_of_exit(running.batch, entered_backend=verdict.subcases.entered)
            if not running.batch.is_probe or self.probes.is_wanted(cell, case):
                running.exit_unseen[case] = cell

    def _spare_exit_checks(self, running: RunningBatch, crash: Result) -> None:
        """A crash hides the exit of the cases before it. That matters if the run may be green."""
        if is_due_a_retry(crash, self._config):
            self.exits.put_off(crash, running.take_unseen(running.last_process))
        elif fails_the_run(crash, self._config):
            self.exits.spare(running.take_unseen(running.last_process))

    def _retry_or_close(
        self, result: Result, device: str, verdict: Verdict, after: Predecessors
    ) -> None:
        if is_due_a_retry(result, self._config):
            self.attempts.keep(result.cell, result.case, device, verdict)
            [batch] = self.maker.batches([(result.cell, result.case)])
            self.backlog.add(replace(batch, after=after))
        else:
            self._close(result)

    def _close(self, result: Result) -> None:
        self.attempts.forget(result.cell, result.case)
        self.exits.retries_ended(result)

    def _put_back(
        self, running: RunningBatch, interruption: Interruption | None, follow_up: FollowUp
    ) -> None:
        batch, undone = running.batch, running.undone
        if interruption and undone:
            in_flight = interruption.case if interruption.case in undone else undone[0]
            undone.remove(in_flight)
            self._suspect(running, in_flight, interruption)
            batch = replace(batch, setbacks=batch.setbacks + 1)
        rest = []
        for case in undone:
            if case in running.verdicts:
                self._doubt(replace(batch, cases=(case,)), running.device.name, follow_up)
            elif running.alone:
                self.backlog.suspects.append(batch)
            else:
                rest.append(case)
        batch = replace(batch, cases=tuple(rest))
        if interruption and batch.setbacks > 1:
            # The output of the last few cases may have gone down with the device.
            self.backlog.extend(in_growing_parts(batch))
        else:
            self.backlog.add(batch)

    def _doubt(self, batch: Batch, device: str, follow_up: FollowUp) -> None:
        """The verdict on this batch's one case was withdrawn."""
        place = batch.cell, batch.cases[0]
        self._doubts[place] += 1
        if self._doubts[place] < _MOST_DOUBTS:
            self.backlog.suspects.append(batch)
        else:
            self._settle(Suspect(batch), _IN_DOUBT, device, follow_up)

    def _suspect(self, running: RunningBatch, case: Case, interruption: Interruption) -> None:
        device, batch = running.device, replace(running.batch, cases=(case,))
        stage = interruption.stage
        if stage is Stage.IN_CASE and case != interruption.case:
            stage = Stage.LOADING
        assert device.machine
        loss = Loss(device.name, device.machine, stage, running.alone and not running.is_disturbed)
        entered = interruption.entered_backend and case == interruption.case
        # After a first loss a sibling need not wait to hear whether the machine restarted.
        self.suspects.add(batch, loss, entered, held=running.alone)
        if not running.alone:
            self.backlog.suspects.append(batch)

    def _settle(self, suspect: Suspect, verdict: Verdict, device: str, follow_up: FollowUp) -> None:
        """With a verdict that no run of the case has given."""
        cell, [case] = suspect.batch.cell, suspect.batch.cases
        if verdict.outcome is Outcome.NOT_RUN:
            assert verdict.cause
            fault = Fault(verdict.cause, f"{case} has no verdict. {verdict.output}")
            self._publisher.problem(cell, fault, device)
        if suspect.batch.is_probe:
            self.probes.cut_off(cell, case, device, verdict, was_seen_in=suspect.entered_backend)
            if not self.probes.ended(cell, case, Predecessors(), follow_up):
                return
        result = self.attempts.result(cell, case, device, verdict)
        if verdict.outcome.is_failure:
            restarts = (Attempt(loss.device, verdict.outcome, 0.0) for loss in suspect.restarts)
            result = replace(result, attempts=(*result.attempts[:-1], *restarts))
        self._close(self._publisher.finished(result))

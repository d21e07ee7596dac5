"""Watching a batch run, and making sure that a verdict is the case's doing and not the device's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Kind
from farm.core.errors import DeviceFault, LeaseLost
from farm.core.results import Blame, Flag, Outcome, Verdict
from farm.engine.leasing import LeasedDevice
from farm.engine.messages import (
    Assignment,
    BatchEnded,
    BatchMessage,
    CaseJudged,
    ExitSeen,
    Interruption,
    ModelTimed,
    ProcessExiting,
    StackTaken,
    Stage,
)
from farm.engine.work import Predecessors
from farm.engine.workers.culprits import find_culprit
from farm.engine.workloads.roles import Repeater, Runner, Timer
from farm.targets.device_log import News
from farm.targets.shell import Shell

# What a test gets when its device shuts down or its link drops.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP")


class BatchMonitor:
    def __init__(
        self, device: LeasedDevice, assignment: Assignment, send: Callable[[BatchMessage], None]
    ) -> None:
        self._device = device
        self._assignment = assignment
        self._send = send
        self._under_way: Interruption | None = None
        """What to say if the link is lost now."""

    def watch(self, runner: Runner, shell: Shell) -> None:
        session, batch = self._device.session, self._assignment.batch
        if self._assignment.alone:
            session.confirm()  # The batch before it may have brought the machine down.
        if session.is_over:
            return
        self._under_way = Interruption(Stage.LOADING)
        if batch.is_timing:
            assert isinstance(runner, Timer)
            runner.time(shell, batch, self)
        elif batch.crash:
            from farm.engine.workers.backtraces import take_stack  # pyelftools is slow to import.

            assert isinstance(runner, Repeater)
            stack = take_stack(self._device, shell, runner, batch)
            self._send(StackTaken(self._assignment.number, stack))
        elif batch.after.count:
            self._retry_after_others(runner, shell)
        else:
            runner.run(shell, batch, self)
        self._under_way = None

    def ending(self) -> BatchEnded:
        loss: DeviceFault | None = self._device.session.loss
        was_cut_off = loss is not None and not isinstance(loss, LeaseLost)
        interruption = self._under_way if was_cut_off else None
        return BatchEnded(self._assignment.number, interruption)

    def started(self, case: Case) -> None:
        self._under_way = Interruption(Stage.IN_CASE, case)
        self._device.tell(f"{self._assignment.batch.cell.column}  {case.name}")

    def entered_backend(self, case: Case) -> None:
        if self._under_way and self._under_way.case == case:
            self._under_way = replace(self._under_way, entered_backend=True)

    def exiting(self, cases: Sequence[Case]) -> None:
        if self._under_way and self._under_way.case in cases:
            self._under_way = Interruption(Stage.ELSEWHERE)
        self._send(ProcessExiting(self._assignment.number, tuple(cases)))

    def exit_seen(self, cases: Collection[Case]) -> None:
        self._under_way = Interruption(Stage.LOADING)
        self._send(ExitSeen(self._assignment.number, tuple(cases)))

    def finished(self, case: Case, verdict: Verdict, culprit: Case | None = None) -> None:
        """Raises DeviceFault where it turns out that the device has gone."""
        hung = verdict.outcome is Outcome.TIMEOUT
        unexplained = hung or verdict.details.get("signal") in _FROM_OUTSIDE
        if unexplained or (case.kind is Kind.MODEL and verdict.outcome.is_failure):
            self._device.session.confirm()
        if unexplained:
            verdict = _with_news(verdict, self._device.log.catch_up())
        self._send(CaseJudged(self._assignment.number, case, verdict, culprit))

    def timed(self, case: Case, details: Mapping[str, Any]) -> None:
        self._send(ModelTimed(self._assignment.number, case, details))

    def _retry_after_others(self, runner: Runner, shell: Shell) -> None:
        """A failure that passes alone is flaky, unless one of the cases before it breaks it."""
        batch = replace(self._assignment.batch, after=Predecessors())
        [case] = batch.cases
        solo = _Trial(self)
        runner.run(shell, batch, solo)

        def fails_after(earlier: Sequence[Case]) -> bool:
            trial = _Trial()
            runner.run(shell, replace(batch, cases=(*earlier, case)), trial)
            return trial.verdicts[case].outcome.is_failure

        verdict, culprit = solo.verdicts.pop(case), None
        if verdict.outcome is Outcome.PASSED:
            self._under_way = Interruption(Stage.ELSEWHERE)
            self._device.tell(f"{batch.cell.column}  what breaks {case.name}?")
            earlier = self._assignment.batch.after.cases
            if culprit := find_culprit(earlier, fails_after, self._assignment.culprits):
                details = {**verdict.details, "after": str(culprit)}
                verdict = replace(verdict, flags=(Flag.ORDER_DEPENDENT,), details=details)
            self._device.session.confirm()
        # The exit first, lest the run end between the two with only the pass stored.
        for process, its_verdict in solo.verdicts.items():
            self.finished(process, its_verdict)
        self.finished(case, verdict, culprit)
        self.exit_seen(solo.exited)


class _Trial(Struct):
    """The observer of a run whose verdicts are not yet results."""

    monitor: BatchMonitor | None = None
    """It is told what is under way."""
    verdicts: dict[Case, Verdict] = {}
    exited: set[Case] = set()

    def started(self, case: Case) -> None:
        if self.monitor:
            self.monitor.started(case)

    def entered_backend(self, case: Case) -> None:
        pass

    def exiting(self, cases: Sequence[Case]) -> None:
        if self.monitor:
            self.monitor.exiting(cases)

    def exit_seen(self, cases: Collection[Case]) -> None:
        self.exited.update(cases)

    def finished(self, case: Case, verdict: Verdict) -> None:
        self.verdicts[case] = verdict


def _with_news(verdict: Verdict, news: News) -> Verdict:
    """Only fresh lines join the output, where a cause may be read from them."""
    if news.tail:
        verdict = replace(verdict, details={**verdict.details, "device_log": news.tail})
    if news.fresh:
        lines = [verdict.output.rstrip("\n"), "[the device's log]", *news.fresh]
        verdict = replace(verdict, output="\n".join(filter(None, lines)))
    if news.out_of_memory and verdict.details.get("signal") == "SIGKILL":
        verdict = replace(verdict, cause="out-of-memory", blame=Blame.DEVICE)
    return verdict

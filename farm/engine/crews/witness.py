"""Watching a batch run, and making sure that a verdict is the case's doing and not the device's."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Kind
from farm.core.results import Blame, Flag, Outcome, Verdict
from farm.engine.crews.order import find_culprit
from farm.engine.crews.station import Station
from farm.engine.scheduling.seats import Assignment
from farm.engine.workloads.work import Runner
from farm.targets.device_log import News
from farm.targets.shell import Shell

# What a test gets when its device shuts down or its link drops.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP")
_STALLED = Verdict(Outcome.NOT_RUN, output="Its time ran out while the device stood still.")


class Witness:
    def __init__(
        self, station: Station, assignment: Assignment, report: Callable[[Case, Verdict], None]
    ) -> None:
        self._station = station
        self._assignment = assignment
        self._report = report

    def watch(self, runner: Runner, shell: Shell) -> None:
        batch = self._assignment.batch
        if not batch.after:
            runner.run(shell, batch, self)
            return

        [case] = batch.cases
        self.started(case)

        def verdict_after(earlier: Sequence[Case]) -> Verdict:
            trial = _Trial()
            runner.run(shell, replace(batch, cases=(*earlier, case), after=()), trial)
            return trial.verdicts[case]

        def fails_after(earlier: Sequence[Case]) -> bool:
            return verdict_after(earlier).outcome.is_failure

        verdict = verdict_after([])
        if verdict.outcome is Outcome.PASSED:
            self._station.tell(f"{batch.cell.tflite}  what breaks {case.name}?")
            if culprit := find_culprit(batch.after, fails_after, self._assignment.culprits):
                self._assignment.culprits.add(culprit)
                details = {**verdict.details, "after": str(culprit)}
                verdict = replace(verdict, flags=(Flag.ORDER_DEPENDENT,), details=details)
            self._station.session.confirm()
        self.finished(case, verdict)

    def started(self, case: Case) -> None:
        self._station.tell(f"{self._assignment.batch.cell.tflite}  {case.name}")

    def entered_backend(self, case: Case) -> None:
        self._assignment.entered.add(case)

    def finished(self, case: Case, verdict: Verdict) -> None:
        """Raises DeviceFault where it turns out that the device has gone."""
        session = self._station.session
        hung = verdict.outcome is Outcome.TIMEOUT
        unexplained = hung or verdict.details.get("signal") in _FROM_OUTSIDE
        if unexplained or (case.kind is Kind.MODEL and verdict.outcome.is_failure):
            session.confirm()
        if hung and not self._assignment.alone and session.stalled_within(verdict.seconds + 1):
            if case.kind is not Kind.PROCESS:
                self._report(case, _STALLED)
            return
        if unexplained:
            verdict = _with_news(verdict, self._station.log.catch_up())
        self._report(case, verdict)


class _Trial(Struct):
    """The observer of a run whose verdicts are no results."""

    verdicts: dict[Case, Verdict] = {}

    def started(self, case: Case) -> None:
        pass

    def entered_backend(self, case: Case) -> None:
        pass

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

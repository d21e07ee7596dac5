"""Following the processes of one job, each of which runs several cases."""

from collections.abc import Sequence

from msgspec.structs import replace

from farm.core.cells import Case
from farm.core.results import Outcome, Verdict
from farm.engine.work import Batch
from farm.engine.workloads.chaining import Chain, WentOn
from farm.engine.workloads.program import START_UP
from farm.engine.workloads.roles import Observer
from farm.suites.framework import Conclusion, Stream
from farm.suites.sanitizers import exit_verdict, failed_if_reported
from farm.targets.jobs import Job
from farm.targets.watching import WatchedEnding, watch

WITHDRAWN = Verdict(Outcome.NOT_RUN, output="Its verdict was in doubt, and it did not run again.")


class Process:
    """One process of several cases. It passes on each verdict that needs no second look."""

    def __init__(self, stream: Stream, batch: Batch, observer: Observer, itself: Case) -> None:
        self.stream = stream
        self.verdicts: dict[Case, Verdict] = {}
        self.mistimed: set[Case] = set()
        """Cases that seem to have outlasted their limit, though the time may not be theirs."""
        self.conclusion = Conclusion()
        self._batch = batch
        self._observer = observer
        self._itself = itself
        self._is_exiting = False

    @property
    def in_doubt(self) -> Sequence[Case]:
        if self.conclusion.in_doubt or self.verdicts:
            return self.conclusion.in_doubt
        return self.stream.cases[:1]  # Nothing started. Alone, it either will or says why not.

    @property
    def limit(self) -> float:
        return step_limit(self.stream, self._batch)

    def is_held_back(self, case: Case) -> bool:
        """Whether its verdict has to wait for another run."""
        return case in self.mistimed or ended_for_want_of_backend(self.verdicts[case], self._batch)

    def going_on_at(self, first: int) -> "Process | None":
        stream = self.stream.going_on_at(first)
        return Process(stream, self._batch, self._observer, self._itself) if stream else None

    def consume(self, data: bytes) -> None:
        stream, before = self.stream, self.stream.current
        self._report(stream.feed(data))
        if not (case := stream.current):
            return
        if case is not before and not stream.confused:
            self._observer.started(case)
        if stream.entered_backend:
            self._observer.entered_backend(case)
        if stream.is_exiting and not self._is_exiting:
            self._is_exiting = True
            self._observer.exiting([*self.verdicts, case])

    def end(self, ending: WatchedEnding | None) -> None:
        stream = self.stream
        if not self._is_exiting:
            self._observer.exiting(list(self.verdicts))
        self.conclusion = conclusion = stream.finish(ending)
        killed_in_doubt = bool(ending and ending.in_doubt)
        if killed_in_doubt and stream.current and not stream.is_exiting:
            self.mistimed.add(stream.current)
        self._report(conclusion.verdicts)
        for case in conclusion.in_doubt:
            if case in self.verdicts:
                self._observer.finished(case, WITHDRAWN)
        if killed_in_doubt or conclusion.in_doubt:
            return
        outside = stream.outside_output
        if at_exit := exit_verdict(conclusion.process, outside, ending, self.verdicts.values()):
            self._observer.finished(self._itself, at_exit)
        crashed = any(verdict.outcome.ends_its_process for _, verdict in conclusion.verdicts)
        # Behind a longer silence, the exit may have outlasted the limit.
        if ending and not crashed and ending.last_silence <= self._batch.timeout:
            self._observer.exit_seen(self.verdicts)

    def _report(self, verdicts: Sequence[tuple[Case, Verdict]]) -> None:
        for case, stated in verdicts:
            verdict = failed_if_reported(stated)
            self.verdicts[case] = verdict
            if overran(verdict, self._batch):
                self.mistimed.add(case)
            if not self.is_held_back(case):
                self._observer.finished(case, verdict)


class JobFollower:
    """Gives a job's output to the process that wrote it. Only a chain has more than one.

    One watch times them all, since a stalled link can hold back the output of several.
    """

    def __init__(self, job: Job, first: Process, chain: Chain | None) -> None:
        self._job = job
        self._chain = chain
        self._processes = [first]
        self._earlier_steps = 0
        self._refused: WentOn | None = None
        """The device went on where farm would not have, so what follows is not believed."""

    def follow(self) -> list[Process]:
        """Returns once they have all ended."""
        ending = watch(
            self._job,
            self._consume,
            limit=lambda: self._current.limit,
            step=lambda: self._earlier_steps + self._current.stream.step,
            ask_first=lambda: self._current.stream.wants_to_ask(),
        )
        if self._refused:
            ending = ending and replace(ending, status=self._refused.status)
        elif self._chain:
            self._current.consume(self._chain.held)
        self._current.end(ending)
        return self._processes

    @property
    def _current(self) -> Process:
        return self._processes[-1]

    def _consume(self, data: bytes) -> None:
        for piece in self._chain.split(data) if self._chain else [data]:
            if self._refused:
                break
            if isinstance(piece, WentOn):
                self._go_on(piece)
            else:
                self._current.consume(piece)
        if self._refused or self._current.stream.confused:
            self._job.stop()

    def _go_on(self, went_on: WentOn) -> None:
        crashed = self._current
        if following := crashed.going_on_at(went_on.first):
            crashed.end(WatchedEnding(went_on.status))
            self._earlier_steps += crashed.stream.step + 1
            self._processes.append(following)
        else:
            self._refused = went_on


def step_limit(stream: Stream, batch: Batch) -> float:
    """Seconds for the step that it is in. Loading may take longer than a case."""
    return batch.timeout if stream.step else max(batch.timeout, START_UP)


def overran(verdict: Verdict, batch: Batch) -> bool:
    """By the test framework's own clock, which also runs while the case cannot."""
    return not verdict.outcome.is_failure and verdict.seconds > batch.timeout


def ended_for_want_of_backend(verdict: Verdict, batch: Batch) -> bool:
    """Whether it may have, in a subcase of its own, with further ones left untried."""
    if not (verdict.subcases.ended_in and verdict.outcome.is_failure and batch.subcases.excluded):
        return False
    return verdict.subcases.refused or batch.is_probe

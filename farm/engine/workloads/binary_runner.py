"""Running a batch of a test binary's cases, so that whatever one does costs no other."""

import secrets
import shlex
import signal
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from farm.core.cells import Case
from farm.core.errors import BundleFault, DeviceFault
from farm.core.output import KEPT_BYTES, Capture, Ending
from farm.core.results import Outcome, Verdict
from farm.engine.work import Batch, Contents
from farm.engine.workloads.listings import Listings
from farm.engine.workloads.program import START_UP, Program
from farm.engine.workloads.roles import Observer
from farm.suites.framework import Conclusion, Stream
from farm.targets.launch import with_output_cut
from farm.targets.shell import Shell
from farm.targets.watching import watch
from farm.targets.workdir import free_bytes

_WITHDRAWN = Verdict(Outcome.NOT_RUN, output="Its verdict was in doubt, and it did not run again.")


class BinaryRunner(Struct, frozen=True):
    program: Program
    listings: Listings
    contents: Contents

    def run(self, shell: Shell, batch: Batch, observer: Observer) -> None:
        listing = self.listings.under(shell, batch.env)
        if strangers := [case for case in batch.cases if case not in listing.positions]:
            raise BundleFault(
                "cannot-start",
                f"{self.program.process.name} does not list {strangers[0]} on {shell.device.name}, "
                "as it did on another device. Give devices that differ a target each.",
            )
        left: Sequence[Case] = batch.cases
        while left:
            done = self._run_some(shell, batch, left, observer)
            left = [case for case in left if case not in done]

    def _run_some(
        self, shell: Shell, batch: Batch, cases: Sequence[Case], observer: Observer
    ) -> set[Case]:
        """One process, and then each case that it leaves in doubt. Gives those that it settled."""
        process = self._run_together(shell, batch, cases, observer)
        conclusion, done = process.conclusion, set(process.verdicts)
        # If nothing started, then alone it either will or says why not.
        in_doubt = conclusion.in_doubt or (() if done else cases[:1])
        for case in done.intersection(in_doubt):
            observer.finished(case, _WITHDRAWN)
        if process.exit_seen:
            observer.exit_seen(done)
        for case in dict.fromkeys([*filter(process.is_held_back, process.verdicts), *in_doubt]):
            verdict = None if case in in_doubt else process.verdicts[case]
            if verdict is None or case in process.mistimed:
                verdict = self._run_alone(shell, batch, case, observer, case in process.mistimed)
            if case in in_doubt and conclusion.unless_muted and not process.mistimed:
                ran_to_its_end = not verdict.outcome.ends_its_process
                if ran_to_its_end and not self._mutes(shell, batch, case):
                    verdict = conclusion.unless_muted
            observer.finished(case, self._run_past(shell, batch, case, verdict, observer))
            # A crash takes the exit away from the cases before it too.
            observer.exit_seen(done | {case} if verdict.outcome.ends_its_process else [case])
        return done.union(in_doubt)

    def _run_past(
        self, shell: Shell, batch: Batch, case: Case, first: Verdict, observer: Observer
    ) -> Verdict:
        """Without those of its own subcases that are for other backends. Each would end it."""
        verdict, excluded, nested = first, batch.subcases.excluded, []
        while _ended_for_want_of_backend(verdict, batch):
            *around, own = verdict.subcases.ended_in
            if own in excluded:
                break
            excluded = (*excluded, own)
            if around:
                nested.append(own)
            narrower = replace(batch, subcases=replace(batch.subcases, excluded=excluded))
            verdict = self._run_alone(shell, narrower, case, observer)
        only_refused = first.subcases.refused and not first.subcases.failed_checks
        if verdict.outcome is Outcome.PASSED:
            stands = only_refused and verdict.subcases.entered
        else:
            stands = only_refused or verdict.subcases.entered or not verdict.outcome.is_verdict
        verdict = verdict if stands else first
        # doctest shuts subcases out by name, so others of these names may not have run.
        details = {**verdict.details, "subcases_shut_out": nested} if nested else verdict.details
        return replace(verdict, details=details)

    def _stream(self, shell: Shell, batch: Batch, cases: Sequence[Case]) -> Stream:
        listing = self.listings.under(shell, batch.env)
        return self.listings.framework.stream(listing, cases, batch.subcases)

    def _run_together(
        self, shell: Shell, batch: Batch, cases: Sequence[Case], observer: Observer
    ) -> "_Process":
        stream, process = self._stream(shell, batch, cases), _Process(batch)
        announced_exit = False

        def report(verdicts: Sequence[tuple[Case, Verdict]]) -> None:
            for case, verdict in verdicts:
                process.verdicts[case] = verdict
                if _overran(verdict, batch):
                    process.mistimed.add(case)
                if not process.is_held_back(case):
                    observer.finished(case, verdict)

        def consume(data: bytes) -> None:
            nonlocal announced_exit
            before = stream.current
            report(stream.feed(data))
            if stream.confused:
                job.stop()
            elif stream.current and stream.current is not before:
                observer.started(stream.current)
            if stream.current and stream.entered_backend:
                observer.entered_backend(stream.current)
            if stream.is_exiting and not announced_exit:
                announced_exit = True
                observer.exiting(list(process.verdicts))

        def limit() -> float:
            return batch.timeout if stream.step else max(batch.timeout, START_UP)

        job = shell.start(self.program.script(stream.arguments, batch.env))
        ending = watch(job, consume, limit, lambda: stream.step, stream.wants_to_ask)
        conclusion = process.conclusion = stream.finish(ending)
        killed_in_doubt = bool(ending and ending.timeout is not None and ending.in_doubt)
        if killed_in_doubt and stream.current and not stream.is_exiting:
            process.mistimed.add(stream.current)
        report(conclusion.verdicts)
        if conclusion.process and not killed_in_doubt:
            observer.finished(self.program.process, conclusion.process)
        process.exit_seen = ending is not None and not (killed_in_doubt or conclusion.in_doubt)
        return process

    def _mutes(self, shell: Shell, batch: Batch, case: Case) -> bool:
        """Whether a case that can run to its end cuts off a report on standard output."""
        stream = self._stream(shell, batch, [case])
        job = shell.start(self.program.script(stream.arguments, batch.env))
        watch(job, stream.feed, lambda: batch.timeout + START_UP)
        return stream.inside_case

    def _run_alone(
        self, shell: Shell, batch: Batch, case: Case, observer: Observer, cut_output: bool = False
    ) -> Verdict:
        """With the report in a file, apart from what the case prints.

        With `cut_output` the device drops the middle of that, so the link cannot hold the case up.
        """
        listing, seen = self.listings.under(shell, batch.env), self._stream(shell, batch, [case])
        file = f"{self.program.scratch}/report-{secrets.token_hex(8)}.xml"
        to_file, report = self.listings.framework.report(listing, case, file, batch.subcases)
        printed = Capture()

        def consume(data: bytes) -> None:
            before = seen.current
            printed.add(data)
            seen.feed(data)
            if seen.current and not before:
                observer.started(case)

        def limit() -> float:
            """Where its opening cannot be seen from here, loading has to be allowed for."""
            return batch.timeout if seen.current else batch.timeout + START_UP

        script = self.program.script([*seen.arguments, to_file], batch.env)
        job = shell.start(with_output_cut(script) if cut_output else script)
        ending = watch(job, consume, limit, lambda: bool(seen.current))
        ending = ending or Ending(128 + signal.SIGKILL, timeout=batch.timeout, in_doubt=True)
        if ending.timeout is not None:
            ending = replace(ending, timeout=batch.timeout)
        seen.finish(ending)
        output = seen.output if seen.current else printed.text

        fetching = shell.start(f'f={shlex.quote(file)}; cat "$f" 2>/dev/null; rm -f "$f"')
        for data in fetching.read_to_end(30):
            report.feed(data)
        conclusion = report.finish(ending)
        late = ending.timeout is not None or any(_overran(v, batch) for _, v in conclusion.verdicts)
        if late and ending.in_doubt:
            return _WITHDRAWN if cut_output else self._run_alone(shell, batch, case, observer, True)
        if not report.is_whole and free_bytes(shell, self.program.scratch) == 0:
            raise DeviceFault(
                "disk-full",
                f"There is no room for a report in {self.program.scratch}. Free some space there.",
            )
        if not conclusion.verdicts and (stranger := report.stranger):
            raise BundleFault(
                "cannot-start",
                f"{self.program.process.name} ran {stranger.name} of {stranger.file} "
                f"when asked for {case}. Its cases and their order must be the same at each start: "
                "have its `main` call `applyCommandLine` after it sets its own options.",
            )
        if not conclusion.verdicts and seen.current:
            return ending.verdict(output)
        if not conclusion.verdicts:
            raise self.program.cannot_start(f"starting {case}", ending, printed.text)
        [(_, verdict)] = conclusion.verdicts
        if _overran(verdict, batch):
            timed_out = Ending(0, verdict.seconds, batch.timeout).verdict(verdict.output)
            verdict = replace(timed_out, subcases=verdict.subcases)
        if conclusion.process:
            observer.finished(self.program.process, _with_output(conclusion.process, output))
        return _with_output(verdict, output)


class _Process(Struct):
    """What one process has shown."""

    batch: Batch
    verdicts: dict[Case, Verdict] = {}
    mistimed: set[Case] = set()
    """Cases that seem to have outlasted their limit, though the time may not have been theirs."""
    conclusion: Conclusion = field(default_factory=Conclusion)
    exit_seen: bool = False

    def is_held_back(self, case: Case) -> bool:
        """Whether its verdict has to wait for another run."""
        return case in self.mistimed or _ended_for_want_of_backend(self.verdicts[case], self.batch)


def _overran(verdict: Verdict, batch: Batch) -> bool:
    """By the test framework's own clock, which also runs while the case cannot."""
    return not verdict.outcome.is_failure and verdict.seconds > batch.timeout


def _ended_for_want_of_backend(verdict: Verdict, batch: Batch) -> bool:
    """Whether it may have, in a subcase of its own, with further ones left untried."""
    if not (verdict.subcases.ended_in and verdict.outcome.is_failure and batch.subcases.excluded):
        return False
    return verdict.subcases.refused or batch.is_probe


def _with_output(verdict: Verdict, printed: str) -> Verdict:
    output = "\n".join(filter(None, [printed.strip("\n"), verdict.output]))
    if len(output) > KEPT_BYTES:
        both = Capture()
        both.add(output.encode())
        output = both.text
    return replace(verdict, output=output)

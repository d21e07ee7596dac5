"""Running a batch of a test binary's cases, so that whatever one does costs no other."""

import posixpath
import signal
from collections.abc import Generator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.core.cells import Case, Kind
from farm.core.errors import BundleFault, DeviceFault
from farm.core.output import KEPT_BYTES, Ending
from farm.core.results import Outcome, Verdict
from farm.engine.work import Batch, Contents
from farm.engine.workloads.chaining import Chain
from farm.engine.workloads.listings import Listings
from farm.engine.workloads.processes import (
    WITHDRAWN,
    JobFollower,
    Process,
    ended_for_want_of_backend,
    overran,
    step_limit,
)
from farm.engine.workloads.program import START_UP, Program, take_file
from farm.engine.workloads.roles import Observer, Repetition
from farm.suites.framework import Stream
from farm.suites.sanitizers import (
    WatchedCapture,
    exit_verdict,
    failed_if_reported,
    split_at_exit,
)
from farm.targets.launch import Site, with_output_cut
from farm.targets.shell import Shell
from farm.targets.watching import WatchedEnding, watch
from farm.targets.workdir import free_bytes


class BinaryRunner(Struct, frozen=True):
    program: Program
    listings: Listings
    contents: Contents
    bundle: Bundle | None = None
    delegate: str | None = None
    """The file name of the delegate's library."""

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
            done: set[Case] = set()
            for process in self._run_together(shell, batch, left, observer):
                self._settle(shell, batch, process, observer)
                done.update(process.verdicts, process.in_doubt)
            left = [case for case in left if case not in done]

    def repetitions(self, shell: Shell, batch: Batch) -> Generator[Repetition]:
        yield self._repetition(shell, batch, batch.cases)
        if batch.after.count:
            yield self._repetition(shell, batch, (*batch.after.cases, *batch.cases))

    def _repetition(self, shell: Shell, batch: Batch, cases: Sequence[Case]) -> Repetition:
        assert batch.crash
        stream, crashed = self._stream(shell, batch, cases), batch.crash.case

        def script(site: Site) -> str:
            runner = replace(self, program=replace(self.program, site=site))
            return runner._script(shell, batch, cases[0], stream.arguments)

        def is_at_the_place() -> bool:
            if crashed.kind is Kind.PROCESS:
                return stream.is_exiting
            return stream.current == crashed and not stream.is_exiting

        return Repetition(
            site=self.program.site,
            bundle=self.bundle,
            program=self.program.path,
            folder=posixpath.dirname(self.program.path),
            script=script,
            consume=stream.feed,
            limit=lambda: step_limit(stream, batch),
            step=lambda: stream.step,
            is_at_the_place=is_at_the_place,
            delegate=self.delegate,
        )

    def _settle(self, shell: Shell, batch: Batch, process: Process, observer: Observer) -> None:
        """Give a verdict to each case that a process has left in doubt, or has held back."""
        in_doubt = process.in_doubt
        held_back = filter(process.is_held_back, process.verdicts)
        for case in dict.fromkeys([*held_back, *in_doubt]):
            if case in process.mistimed:
                verdict = self._run_alone(shell, batch, case, observer, cut_output=True)
            elif case in in_doubt:
                verdict = self._clear_doubt(shell, batch, case, observer, process)
            else:
                verdict = process.verdicts[case]
            verdict = self._run_past(shell, batch, case, verdict, observer)
            observer.finished(case, verdict)
            if verdict.outcome is not Outcome.NOT_RUN and not verdict.outcome.ends_its_process:
                observer.exit_seen([case])

    def _clear_doubt(
        self, shell: Shell, batch: Batch, case: Case, observer: Observer, process: Process
    ) -> Verdict:
        """Where the report just stopped in this case, that ending stands unless it muted it."""
        verdict = self._run_alone(shell, batch, case, observer)
        first_ending = None if process.mistimed else process.conclusion.unless_muted
        if not first_ending or verdict.outcome.ends_its_process or self._mutes(shell, batch, case):
            return verdict
        return first_ending

    def _run_past(
        self, shell: Shell, batch: Batch, case: Case, first: Verdict, observer: Observer
    ) -> Verdict:
        """Without those of its own subcases that are for other backends. Each would end it."""
        verdict, excluded, nested = first, batch.subcases.excluded, []
        while ended_for_want_of_backend(verdict, batch):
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

    def _script(self, shell: Shell, batch: Batch, first: Case, arguments: Sequence[str]) -> str:
        variables = self.listings.framework.variables(self.listings.under(shell, batch.env), first)
        return self.program.script(arguments, batch.env, variables)

    def _run_together(
        self, shell: Shell, batch: Batch, cases: Sequence[Case], observer: Observer
    ) -> list[Process]:
        """One process, or a chain of them once one has ended early.

        A chain copies all output twice more, which a batch with no crash is spared. It must hold
        all the cases that are left, or it would change which of them share a process.
        """
        stream = self._stream(shell, batch, cases)
        script, chain = self._script(shell, batch, cases[0], stream.arguments), None
        has_ended_early, holds_all = len(cases) < len(batch.cases), len(stream.cases) == len(cases)
        if stream.numbering and has_ended_early and holds_all and len(cases) > 1:
            chain = Chain()
            script = chain.script(script, stream.numbering)
        first = Process(stream, batch, observer, self.program.process)
        return JobFollower(shell.start(script), first, chain).follow()

    def _mutes(self, shell: Shell, batch: Batch, case: Case) -> bool:
        """Whether a case that can run to its end cuts off a report on standard output."""
        stream = self._stream(shell, batch, [case])
        job = shell.start(self._script(shell, batch, case, stream.arguments))
        watch(job, stream.feed, lambda: batch.timeout + START_UP)
        return stream.inside_case

    def _run_alone(
        self,
        shell: Shell,
        batch: Batch,
        case: Case,
        observer: Observer,
        cut_output: bool = False,
        lacked_report: bool = False,
    ) -> Verdict:
        """With the report in a file, apart from what the case prints.

        With `cut_output` the device drops the middle of that, so the link cannot hold the case up.
        """
        listing, seen = self.listings.under(shell, batch.env), self._stream(shell, batch, [case])
        file = self.program.new_report_file()
        to_file, report = self.listings.framework.report(listing, case, file, batch.subcases)
        printed = WatchedCapture()

        def consume(data: bytes) -> None:
            before = seen.current
            printed.add(data)
            seen.feed(data)
            if seen.current and not before:
                observer.started(case)

        def limit() -> float:
            """Where its opening cannot be seen from here, loading has to be allowed for."""
            return batch.timeout if seen.current else batch.timeout + START_UP

        script = self._script(shell, batch, case, [*seen.arguments, to_file])
        job = shell.start(with_output_cut(script) if cut_output else script)
        ending = watch(job, consume, limit, lambda: bool(seen.current))
        ending = ending or WatchedEnding(128 + signal.SIGKILL, timeout=batch.timeout, in_doubt=True)
        if ending.timeout is not None:
            ending = replace(ending, timeout=batch.timeout)
        seen.finish(ending)
        output = seen.output if seen.current else printed.text

        for data in take_file(shell, file):
            report.feed(data)
        conclusion = report.finish(ending)
        too_long = [each.seconds for _, each in conclusion.verdicts if overran(each, batch)]
        if ending.in_doubt or (too_long and ending.may_have_lost(too_long[0] - batch.timeout)):
            if cut_output:
                return WITHDRAWN
            return self._run_alone(shell, batch, case, observer, cut_output=True)
        if not report.is_whole and free_bytes(shell, self.program.scratch) == 0:
            raise DeviceFault(
                "disk-full",
                f"There is no room for a report in {self.program.scratch}. Free some space there.",
            )
        if not (conclusion.verdicts or lacked_report or ending.signal or ending.timeout):
            # The disk may have been full for a moment.
            return self._run_alone(shell, batch, case, observer, cut_output, lacked_report=True)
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
        if too_long:
            timed_out = Ending(0, verdict.seconds, batch.timeout).verdict(verdict.output)
            verdict = replace(timed_out, subcases=verdict.subcases)
        output, last_words = split_at_exit(output)
        outside = f"{seen.outside_output if seen.current else ''}\n{last_words}".strip()
        verdict = failed_if_reported(_with_output(verdict, output))
        by_status = conclusion.process and _with_output(conclusion.process, outside or output)
        if at_exit := exit_verdict(by_status, outside, ending, [verdict]):
            observer.finished(self.program.process, replace(at_exit, subcases=verdict.subcases))
        return verdict


def _with_output(verdict: Verdict, printed: str) -> Verdict:
    output = "\n".join(filter(None, [printed.strip("\n"), verdict.output]))
    if len(output) > KEPT_BYTES:
        both = WatchedCapture()
        both.add(output.encode())
        output = both.text
    return replace(verdict, output=output)

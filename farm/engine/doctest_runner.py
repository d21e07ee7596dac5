"""Running a batch of doctest cases, so that whatever one does costs no other."""

import posixpath
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from farm.core.cells import Case
from farm.core.errors import BundleFault
from farm.core.output import KEPT_BYTES, Capture, Ending
from farm.core.results import Outcome, Verdict
from farm.engine.work import Batch, Contents, Observer
from farm.suites import doctest
from farm.targets.launch import Environment, Site, watch
from farm.targets.shell import Shell

START_UP = 10.0
"""Seconds that a binary may always take to load, however short the limit for a case is."""

_WITHDRAWN = Verdict(Outcome.NOT_RUN, output="Its verdict was in doubt, and it did not run again.")
_LINES_QUOTED = 8


@dataclass(frozen=True, slots=True)
class Program:
    process: Case
    """What takes the blame for a failure after the last case."""
    site: Site
    path: str
    scratch: str

    def script(self, arguments: Sequence[str], env: Environment) -> str:
        return self.site.script([self.path, *arguments], posixpath.dirname(self.path), env)

    def cannot_start(self, task: str, ending: Ending | None, output: str) -> BundleFault:
        lines = [line[:300] for line in output.strip().splitlines()[-_LINES_QUOTED:]]
        return BundleFault(
            "cannot-start",
            f"{self.process.name} {ending or 'was stopped'} without {task}. Check that it is a "
            "doctest binary built for this device, and that the bundle holds its libraries."
            + (" It printed:\n" + "\n".join(lines) if lines else ""),
        )


@dataclass(frozen=True, slots=True)
class DoctestRunner:
    program: Program
    listing: doctest.Listing
    contents: Contents

    def run(self, shell: Shell, batch: Batch, observer: Observer) -> None:
        if strangers := [case for case in batch.cases if case not in self.listing.positions]:
            raise BundleFault(
                "cannot-start",
                f"{self.program.process.name} does not list {strangers[0]} on {shell.device.name}, "
                "as it did on another device. Give devices that differ a target each.",
            )
        left: Sequence[Case] = batch.cases
        while left:
            done, in_doubt = self._run_together(shell, batch, left, observer)
            if not done and not in_doubt:
                in_doubt = left[:1]  # Nothing started. Alone, it either will or says why not.
            for case in done.intersection(in_doubt):
                observer.finished(case, _WITHDRAWN)
            for case in in_doubt:
                self._run_alone(shell, batch, case, observer)
            done.update(in_doubt)
            left = [case for case in left if case not in done]

    def _run_together(
        self, shell: Shell, batch: Batch, cases: Sequence[Case], observer: Observer
    ) -> tuple[set[Case], Sequence[Case]]:
        """One process. Gives the cases that it finished, and those that it left in doubt."""
        invocation = doctest.select(self.listing, cases)
        stream = doctest.Stream(invocation)
        done: set[Case] = set()

        def report(verdicts: Sequence[tuple[Case, Verdict]]) -> None:
            for case, verdict in verdicts:
                done.add(case)
                observer.finished(case, verdict)

        def consume(data: bytes) -> None:
            before = stream.current
            report(stream.feed(data))
            if stream.confused:
                job.stop()
            elif stream.current and stream.current is not before:
                observer.started(stream.current)

        def limit() -> float:
            return batch.timeout if stream.step else max(batch.timeout, START_UP)

        job = shell.start(self.program.script(invocation.arguments, batch.env))
        conclusion = stream.finish(watch(job, consume, limit, lambda: stream.step))
        report(conclusion.verdicts)
        if conclusion.process:
            observer.finished(self.program.process, conclusion.process)
        return done, conclusion.in_doubt

    def _run_alone(self, shell: Shell, batch: Batch, case: Case, observer: Observer) -> None:
        """With the report in a file, apart from what the case prints."""
        observer.started(case)
        invocation = doctest.select(self.listing, [case])
        file = f"{self.program.scratch}/report-{secrets.token_hex(8)}.xml"
        script = self.program.script([*invocation.arguments, f"--dt-out={file}"], batch.env)
        printed = Capture()
        # The opening cannot be seen from here, so loading has to be allowed for.
        ending = watch(shell.start(script), printed.add, lambda: batch.timeout + START_UP)
        assert ending is not None
        if ending.timeout is not None:
            ending = replace(ending, timeout=batch.timeout)

        report = doctest.Stream(invocation, trusted=True)
        fetching = shell.start(f'f={shlex.quote(file)}; cat "$f"; rm -f "$f"')
        for data in fetching.read_to_end(30):
            report.feed(data)
        conclusion = report.finish(ending)
        if not conclusion.verdicts:
            raise self.program.cannot_start(f"starting {case}", ending, printed.text)
        [(_, verdict)] = conclusion.verdicts
        if not verdict.outcome.is_failure and verdict.seconds > batch.timeout:
            verdict = Ending(0, verdict.seconds, batch.timeout).verdict(verdict.output)
        observer.finished(case, _with_output(verdict, printed.text))
        if conclusion.process:
            observer.finished(self.program.process, _with_output(conclusion.process, printed.text))


def _with_output(verdict: Verdict, printed: str) -> Verdict:
    output = "\n".join(filter(None, [printed.strip("\n"), verdict.output]))
    if len(output) > KEPT_BYTES:
        both = Capture()
        both.add(output.encode())
        output = both.text
    return replace(verdict, output=output)

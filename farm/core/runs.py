"""A whole run, as the store gives it back and as reports read it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import IntEnum, StrEnum
from pathlib import Path

from msgspec import Struct

from farm.core.cells import Cell
from farm.core.criteria import NO_CRITERIA, Criteria
from farm.core.gate import Gate, GateAnswer
from farm.core.results import Outcome, Problem, Result
from farm.core.selection import Selection

# Keys of `observed`. Each goes on with the name of a binary.
LEFT_OUT = "left out of "
"""How many of its cases are for backends that the target lacks, as "12 for GpuAcc"."""
ENDED_EARLY = "ended early in "
"""How many cases failed before they entered any backend, where `common` was not selected."""


class ExitStatus(IntEnum):
    OK = 0
    FAILURES = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERNAL_ERROR = 70
    SIGINT = 130
    SIGTERM = 143


STATUS_OF_ANSWER = {
    GateAnswer.PASSED: ExitStatus.OK,
    GateAnswer.FAILED: ExitStatus.FAILURES,
    GateAnswer.UNDECIDED: ExitStatus.INCOMPLETE,
}


class CellStatus(StrEnum):
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    NOT_RUN = "not_run"
    EMPTY = "empty"

    @property
    def is_unfinished(self) -> bool:
        return self in (CellStatus.INCOMPLETE, CellStatus.NOT_RUN)


class CellRecord(Struct, frozen=True):
    cell: Cell
    listed: bool
    """Whether all its cases are known. If not, `results` may lack some."""
    results: Sequence[Result] = ()
    bundle: str | None = None
    observed: Mapping[str, str] = {}
    unnamed: Mapping[Outcome, int] | None = None
    """Set in a partial cell: the cases that an imported log counts and does not name."""
    loose_output: str = ""
    """Lines of an imported log that belong to no named case, each once."""
    unseen_exits: Sequence[Result] = ()
    """`process` results that are `not_run`. They are no news while some case is `not_run` too."""

    @property
    def partial(self) -> bool:
        """Whether a case that `results` lacks may still have run."""
        return self.unnamed is not None

    @property
    def unasked(self) -> bool:
        """Whether the config skips it, and its binary was not there to list its cases."""
        return "skipped" in self.observed

    @property
    def has_verdicts(self) -> bool:
        """Whether any of the cases that it names really ran."""
        return any(result.outcome.is_verdict for result in self.results)

    @property
    def unnamed_failures(self) -> int:
        return sum(count for outcome, count in (self.unnamed or {}).items() if outcome.is_failure)

    def observed_by_binary(self, start: str) -> dict[str, str]:
        return {k.removeprefix(start): v for k, v in self.observed.items() if k.startswith(start)}

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(result.outcome for result in self.results) + Counter(self.unnamed)

    @property
    def status(self) -> CellStatus:
        counts = self.counts
        not_run = counts[Outcome.NOT_RUN]
        if self.listed and not not_run:
            return CellStatus.COMPLETE if counts else CellStatus.EMPTY
        return CellStatus.NOT_RUN if not_run == counts.total() else CellStatus.INCOMPLETE


class Run(Struct, frozen=True):
    id: str
    started: datetime
    finished: datetime | None
    """None while it runs, and for good if the controller was killed."""
    selection: Selection
    cells: Sequence[CellRecord]
    problems: Sequence[Problem]
    stopped_with: ExitStatus | None = None
    """Set where a signal or a fault in farm ended it."""
    label: str | None = None
    imported: bool = False
    """Whether it was read from logs, and not run by farm."""
    criteria: Criteria = NO_CRITERIA
    incidents: Sequence[Problem] = ()
    """Trouble that it went on from."""
    models: str | None = None
    """The delegate and a hash of the models, by which a resumed run knows them again."""
    config: str | None = None
    """The name of the config whose history it is. Without one, it counts for every config."""
    revision: str | None = None
    """What was built, such as a commit."""
    gate: Gate | None = None
    """Set when a run that has a baseline has ended."""
    state_dir: Path | None = None
    """The folder that it was read from."""
    config_file: Path | None = None
    """Where its config is now, if it can be found."""
    server: str | None = None
    """The address of the server that it was read from."""

    @property
    def results(self) -> list[Result]:
        return [result for record in self.cells for result in record.results]

    @property
    def exit_code(self) -> ExitStatus:
        status = self.status_without_gate
        if self.criteria.baseline and status in (ExitStatus.OK, ExitStatus.FAILURES):
            return STATUS_OF_ANSWER[self.gate.answer if self.gate else GateAnswer.UNDECIDED]
        return status

    @property
    def status_without_gate(self) -> ExitStatus:
        if self.stopped_with is not None:
            return self.stopped_with
        statuses = {record.status for record in self.cells}
        if self.finished is None or any(status.is_unfinished for status in statuses):
            return ExitStatus.INCOMPLETE
        if CellStatus.COMPLETE not in statuses and {each.unasked for each in self.cells} != {True}:
            return ExitStatus.USAGE
        if any(map(self.is_failed_by, self.results)):
            return ExitStatus.FAILURES
        return ExitStatus.OK

    def is_failed_by(self, result: Result) -> bool:
        return result.is_unexpected_failure or any(f in self.criteria.fail_on for f in result.flags)

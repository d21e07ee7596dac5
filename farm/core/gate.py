"""A gate's baseline and its answer. Both are stored with the run, so the answer never changes."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from farm.core.cells import Case, Cell
from farm.core.results import Outcome

FLAKY_RETRIES = 3
"""The least number of retries for a case that the baseline's history shows as flaky."""


class Baseline(Struct, frozen=True):
    run: str
    """Its id, since a label comes to mean another run."""
    label: str | None = None
    revision: str | None = None
    flaky: frozenset[tuple[Cell, str]] = frozenset()
    """The cases that its history shows as flaky, each as a cell and a case's id."""
    unlucky: frozenset[tuple[Cell, str]] = frozenset()
    """Those of them that failed in it just after a pass, and so perhaps by chance."""
    started: datetime | None = None
    """It tells the run from one of another state folder that has the same id."""


class GateAnswer(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNDECIDED = "undecided"


class Doubt(StrEnum):
    """Why a run as a whole cannot be judged."""

    UNFINISHED = "unfinished"
    NOTHING_RAN = "nothing_ran"
    NOT_RUN = "not_run"
    UNNAMED_FAILURES = "unnamed_failures"
    DAMAGED = "damaged"


class Topic(StrEnum):
    """What a gate has to say of a case. The values are keys of the JSON."""

    REGRESSED = "regressions"
    UNCOMPARED = "uncompared"
    NO_VERDICT = "no_verdict"
    UNMEASURED = "unmeasured"
    GONE = "gone"
    EXCUSED = "excused"
    FLAKY = "flaky"


class BriefResult(Struct, frozen=True):
    outcome: Outcome
    cause: str | None = None
    flags: tuple[str, ...] = ()


class GateFinding(Struct, frozen=True):
    topic: Topic
    cell: Cell
    case: Case
    before: BriefResult | None
    now: BriefResult | None
    note: str = ""


class Gate(Struct, frozen=True):
    doubts: tuple[Doubt, ...] = ()
    findings: tuple[GateFinding, ...] = ()
    old_failures: int = 0
    fixed: int = 0
    uncompared_passes: int = 0

    def about(self, topic: Topic) -> list[GateFinding]:
        return [each for each in self.findings if each.topic is topic]

    @property
    def answer(self) -> GateAnswer:
        open_topics = (Topic.UNCOMPARED, Topic.NO_VERDICT, Topic.UNMEASURED)
        if self.doubts or any(map(self.about, open_topics)):
            return GateAnswer.UNDECIDED
        return GateAnswer.FAILED if self.about(Topic.REGRESSED) else GateAnswer.PASSED

"""Earlier runs, in brief."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from farm.core.backends import has_left_common
from farm.core.cells import Case, Cell, Kind
from farm.core.results import Flag, Outcome
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection, cell_matches


class Tally(Struct, frozen=True):
    passed: int = 0
    failed: int = 0
    """Unexpected failures, crashes and timeouts."""
    known: int = 0
    skipped: int = 0
    not_run: int = 0


class RunSummary(Struct, frozen=True):
    id: str
    label: str | None
    started: datetime
    exit_code: int
    imported: bool
    cells: Mapping[Cell, Tally]
    finished: datetime | None = None
    selection: Selection = field(default_factory=Selection)
    unlisted: int = 0
    """The number of cells whose cases are not all known, and so not all counted."""
    config: str | None = None
    revision: str | None = None
    live: bool = False
    """It is under way. A killed run is unfinished, but not live."""

    @property
    def total(self) -> Tally:
        return Tally(*map(sum, zip(*map(astuple, self.cells.values()), strict=True)))


class Visit(Struct, frozen=True):
    """One run's work in one cell, and what may be read into a result that it lacks."""

    run: str
    started: datetime
    selection: Selection
    imported: bool
    bundle: str | None
    listed: bool
    """False too where a skipped binary was never asked for its cases."""
    unnamed: Mapping[Outcome, int] | None
    some_ran: bool
    some_not_run: bool
    label: str | None = None
    revision: str | None = None

    @property
    def names_all(self) -> bool:
        """Whether a selected case without a result did not exist."""
        return self.listed and self.unnamed is None

    @property
    def names_failures(self) -> bool:
        """Whether a selected case without a result did not fail."""
        counted = {outcome for outcome, count in (self.unnamed or {}).items() if count}
        return self.listed and counted <= {Outcome.PASSED, Outcome.SKIPPED}

    def clears(self, crash: "Visit") -> bool:
        """Whether having no `process` result here shows that a crash at exit has gone."""
        whole = self.names_all and self.some_ran and not self.some_not_run
        return whole and self.has_tests_of(crash)

    def selects(self, cell: Cell, case: Case) -> bool:
        if self.selection.picked:
            return False
        if case.kind is Kind.PROCESS:
            return self.selection.wants_tests
        if self.imported and case.kind is Kind.MODEL:
            return False
        return self.selection.includes_in(cell, case)

    def has_tests_of(self, other: "Visit") -> bool:
        """Whether it selects every test that `other` does."""
        ours, theirs = self.selection, other.selection
        if ours.picked:
            return False
        if not (ours.wants_tests and theirs.wants_tests):
            return not theirs.wants_tests
        return covers(ours.suites, theirs.suites) and covers(ours.cases, theirs.cases)

    def has_cases_of(self, other: "Visit") -> bool:
        ours, theirs = self.selection, other.selection
        has_models = ours.wants_models and covers(ours.models, theirs.models)
        return self.has_tests_of(other) and (has_models or not theirs.wants_models)


class PastResult(Struct, frozen=True):
    """A result without its output."""

    visit: Visit
    outcome: Outcome
    seconds: float = 0.0
    flags: tuple[Flag, ...] = ()
    cause: str | None = None
    details: Mapping[str, Any] = {}
    """Only a model has them, since reading every test's would slow a diff down."""


class Past(Struct, frozen=True):
    """What is known of one cell. Both are newest first."""

    visits: Sequence[Visit] = ()
    cases: Mapping[Case, Sequence[PastResult]] = {}


_NO_PAST = Past()


def visit_of(run: Run, record: CellRecord) -> Visit:
    return Visit(
        run=run.id,
        started=run.started,
        selection=run.selection,
        imported=run.imported,
        bundle=record.bundle,
        listed=record.listed and not record.unasked,
        unnamed=record.unnamed,
        some_ran=record.has_verdicts,
        some_not_run=any(result.outcome is Outcome.NOT_RUN for result in record.results),
        label=run.label,
        revision=run.revision or record.observed.get("source"),
    )


def past_results_of(pasts: Mapping[Cell, Past], cell: Cell, case: Case) -> Sequence[PastResult]:
    """With those in `common` from before it moved out of there."""
    own = pasts.get(cell, _NO_PAST).cases.get(case, ())
    earlier = pasts.get(cell.common, _NO_PAST).cases.get(case, ())
    if not (earlier and has_left_common(cell, case)):
        return own
    since = next((each.visit.started for each in reversed(own) if each.outcome.is_verdict), None)
    return [*own, *(each for each in earlier if since is None or each.visit.started < since)]


def reaches(selection: Selection, cell: Cell) -> bool:
    return cell_matches(
        cell, selection.targets, selection.tflite, selection.backends, selection.axes
    )


def covers(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether our globs are sure to match all that theirs do."""
    return not ours or "*" in ours or (bool(theirs) and set(theirs) <= set(ours))

"""What a report says, in no format. The terminal, Markdown and HTML only lay it out.

Its strings are plain text that may hold anything a device printed. A format escapes them all.
"""

from collections.abc import Sequence

from msgspec import Struct

from farm.core.runs import Run
from farm.reports.commands import Commands, commands_of, with_whole_commands
from farm.reports.content.answers import Matrix, matrix_of
from farm.reports.content.causes import CauseEntry, ProblemEntry, causes_of, problems_of
from farm.reports.content.changes import VersionChange, changes_of
from farm.reports.content.gate import GateContent, gate_content_of
from farm.reports.content.grids import Entry, Grid
from farm.reports.content.known import Known, known_of
from farm.reports.content.models import models_of
from farm.reports.content.overview import Flagged, closing_of, facts_of, flagged_of, tested_of
from farm.reports.content.speed import measurements_of, speed_by_version, timing_cautions
from farm.reports.content.support import operators_of, suites_of


class ReportContent(Struct, frozen=True):
    """In the order of a full report. A part with nothing to say is empty, and is left out."""

    run: Run
    commands: Commands
    gate: GateContent | None
    closing: Entry
    """Such as "FAILED: 948 passed, 2 failed (run 20250114-031500, 1m 12s)"."""
    matrix: Matrix
    """It holds the answers too."""
    causes: Sequence[CauseEntry]
    """Every failure is in one of them. The unexpected come first, and then the largest."""
    problems: Sequence[ProblemEntry]
    flagged: Sequence[Flagged]
    changes: Sequence[VersionChange]
    suites: Grid
    models: Grid
    speed: Grid
    measurements: Grid
    timing_cautions: Sequence[str]
    """For a summary, which leaves out the measurements."""
    operators: Grid
    known: Known
    facts: Sequence[tuple[str, str]]
    """The run's id, label, start and selection."""
    tested: Grid


def content_of(run: Run) -> ReportContent:
    run = with_whole_commands(run)
    return ReportContent(
        run,
        commands_of(run),
        gate_content_of(run),
        closing_of(run),
        matrix_of(run),
        causes_of(run),
        problems_of(run),
        flagged_of(run),
        changes_of(run),
        suites_of(run),
        models_of(run),
        speed_by_version(run),
        measurements_of(run),
        timing_cautions(run),
        operators_of(run),
        known_of(run),
        facts_of(run),
        tested_of(run),
    )

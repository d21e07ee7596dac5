"""Earlier runs, in brief."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from farm.core.cells import Cell


@dataclass(frozen=True, slots=True)
class Tally:
    passed: int = 0
    failed: int = 0
    """Unexpected failures, crashes and timeouts."""
    known: int = 0
    skipped: int = 0
    not_run: int = 0


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    label: str | None
    started: datetime
    exit_code: int
    imported: bool
    cells: Mapping[Cell, Tally]

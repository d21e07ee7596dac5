"""Small builders of results and runs, with defaults for whatever a test does not care about."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome, Problem, Result
from farm.core.runs import CellRecord, ExitStatus, Run
from farm.core.selection import Selection

CELL = Cell("rpi4", "2.7", "CpuAcc")
STARTED = datetime(2025, 1, 14, 3, 15, tzinfo=UTC)


def a_case(name: str = "Add", suite: str = "Suite", repeat: int = 0) -> Case:
    return Case.named(Kind.TEST, name, binary="DelegateUnitTests", suite=suite, repeat=repeat)


def a_result(
    case: str | Case = "Add", outcome: Outcome = Outcome.PASSED, cell: Cell = CELL, **fields: Any
) -> Result:
    return Result(cell, a_case(case) if isinstance(case, str) else case, outcome, **fields)


def a_run(
    *results: Result,
    cells: Sequence[CellRecord] = (),
    problems: Sequence[Problem] = (),
    stopped_with: ExitStatus | None = None,
) -> Run:
    """A finished run: the listed cells that `results` belong to, and then `cells`."""
    records = [
        CellRecord(cell, True, tuple(result for result in results if result.cell == cell))
        for cell in dict.fromkeys(result.cell for result in results)
    ]
    return Run(
        id="20250114-031500",
        started=STARTED,
        finished=STARTED + timedelta(seconds=72),
        selection=Selection(),
        cells=(*records, *cells),
        problems=tuple(problems),
        stopped_with=stopped_with,
    )

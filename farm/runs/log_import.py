"""From log files to a stored run."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from farm.analysis.diagnosis import diagnose
from farm.analysis.logged import Imported, Origin, cells_of
from farm.analysis.merging import merged, one_log
from farm.core.criteria import Criteria
from farm.core.errors import UsageError
from farm.core.results import Outcome, Problem, Result
from farm.core.runs import CellRecord, Run
from farm.reports.commands import Commands
from farm.runs.input_files import STDIN, name_of, read_input
from farm.store import Store
from farm.suites.logs import clean_lines, read_runs

LARGEST_LOG = 64_000_000

_A_REPORT = re.compile(r'\W*\{\s*"schema":')


def read_log(file: Path) -> bytes:
    return read_input(file, LARGEST_LOG, "a log. Cut it down to the test run.")


def import_logs(
    files: Sequence[Path],
    origin: Origin,
    store: Store,
    name: str | None,
    label: str | None,
    revision: str | None,
) -> tuple[Run, list[str]]:
    """The run as it now stands, and warnings. If one log is refused, nothing is stored."""
    logs = [one_log(_processes_in(file, origin)) for file in files]
    warnings: list[str] = []

    def extend(stored: Run | None) -> tuple[Sequence[CellRecord], Sequence[Problem]]:
        whole = Imported(list(stored.cells), list(stored.problems)) if stored else Imported()
        for log in logs:
            whole = merged(whole, log)
        warnings.extend(whole.warnings)
        return [_diagnosed(record, origin.criteria) for record in whole.cells], whole.problems

    run_id = store.add_import(name, label, origin.criteria, extend, revision)
    return store.load(run_id), warnings


def _processes_in(file: Path, origin: Origin) -> list[Imported]:
    log = read_log(file)
    if _A_REPORT.match("".join(islice(clean_lines(log[:200]), 4))):  # Its outputs look like a log.
        raise UsageError(
            f"{name_of(file)} is a JSON report of farm's. Import it without --target and --tflite."
        )
    processes = [cells_of(run, origin) for run in read_runs(clean_lines(log))]
    if not any(process.cells for process in processes):
        raise UsageError(f"{name_of(file)} {_why_not(file, log, started=bool(processes))}")
    for position, process in enumerate(processes, start=1):
        if not process.cells:
            process.warnings.append(f"Run {position} in {name_of(file)} has no verdict to import.")
    return processes


def _why_not(file: Path, log: bytes, started: bool) -> str:
    explain = Commands().line("explain", arguments=["LOG" if file == STDIN else file])
    for line in clean_lines(log):
        if "[doctest] unskipped" in line or '<OverallResultsTestCases unskipped="' in line:
            return "is a listing of cases, and has no verdicts. Import the output of a run."
        if "<testsuite" in line:
            return "is JUnit XML, which lacks failures. Use doctest's `-r=xml`, or console output."
    if started:
        return (
            "is a test log, but has no verdict: no case matched the filters, or the log ends "
            f"before a case is named. `{explain}` looks for causes in what it has."
        )
    return (
        "is not a doctest or GoogleTest log: it has no `[doctest]`, `TEST CASE:`, `<doctest>` or "
        "`[ RUN      ]`. "
        f"For a model's run or any other log, use `{explain}`."
    )


def _diagnosed(record: CellRecord, criteria: Criteria) -> CellRecord:
    """Earlier imports too, since a run has one set of criteria."""
    return replace(
        record, results=[diagnose(_as_logged(each), criteria) for each in record.results]
    )


def _as_logged(result: Result) -> Result:
    if result.outcome is Outcome.NOT_RUN:
        return result
    details = {key: value for key, value in result.details.items() if key == "signal"}
    return replace(result, cause=None, blame=None, flags=(), details=details)

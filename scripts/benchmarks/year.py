"""Time the commands that read the store, with a year of nights in it."""

import hashlib
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from farm.core.cells import Case, Cell, Kind
from farm.core.events import CaseFinished, CellListed, CellObserved
from farm.core.results import Attempt, Outcome, Result
from farm.core.selection import Selection
from farm.reports import FORMATS
from farm.store import Store
from farm.store.folder import FILE_NAME
from scripts.benchmarks.timing import FARM, in_turn, timed

NIGHTS = 365
CASES_IN_A_CELL = 200
CELLS = [
    Cell(target, tflite, "CpuAcc")
    for target, tflite in product(
        ("desktop", "rpi4", "odroid", "jetson", "phone"), ("2.3", "2.5", "2.7", "2.8", "2.9")
    )
]
COMMANDS = [
    *((["report", "--format", format], 0) for format in FORMATS),
    (["diff"], 1),
    (["diff", "20250101"], 1),
    (["runs"], 0),
    (["runs", "--limit", str(NIGHTS)], 0),
    (["history", "Op7_CpuAcc_Test"], 0),
]
PULL_REQUESTS_A_DAY = 3
_FIRST_NIGHT = datetime(2025, 1, 1, 3, tzinfo=UTC)


def year(folder: Path, repeats: int) -> str:
    build_year(folder)
    megabytes = (folder / FILE_NAME).stat().st_size / 1e6
    results = len(CELLS) * CASES_IN_A_CELL
    lines = [f"{NIGHTS} nights of {results:,} results, in a store of {megabytes:.0f} MB:"]
    for arguments, status in COMMANDS:
        [took] = in_turn(repeats, timed([*FARM, *arguments, "--state", folder], folder, status))
        lines.append(f"  farm {' '.join(arguments)}: {took}, {took.cpu:.2f} s of CPU")
    return "\n".join([*lines, *_with_pull_requests(folder / "busy", repeats)])


def _with_pull_requests(folder: Path, repeats: int) -> list[str]:
    build_year(folder, pull_requests=PULL_REQUESTS_A_DAY)
    _record(folder, night=NIGHTS, failing=range(2, 9), label="pr-new")
    lines = [f"With {PULL_REQUESTS_A_DAY} runs of pull requests a day between the nights:"]
    for names in (["nightly", "nightly"], [], ["nightly~1", "nightly"]):
        [took] = in_turn(repeats, timed([*FARM, "diff", *names, "--state", folder], folder, 1))
        lines.append(f"  {' '.join(['farm diff', *names])}: {took}, {took.cpu:.2f} s of CPU")
    return lines


def build_year(folder: Path, nights: int = NIGHTS, pull_requests: int = 0) -> None:
    """The first night and the last are recorded. Those between are copies, which is quicker."""
    _record(folder, night=0, failing=range(2))
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection, connection:
        connection.execute("PRAGMA cache_size = -200000")
        for night in range(1, nights - 1):
            _copy_first_night(connection, night, 0, "nightly")
            for hour in range(1, pull_requests + 1):
                _copy_first_night(connection, night, hour, f"pr-{night}-{hour}")
    _record(folder, night=nights - 1, failing=range(1, 8))


def _record(folder: Path, night: int, failing: range, label: str = "nightly") -> None:
    with Store(folder, lambda: _FIRST_NIGHT + timedelta(days=night)) as store:
        recorder = store.begin(Selection(), CELLS, label=label)
        for cell in CELLS:
            recorder(CellObserved(cell, _bundle(night)))
            for number in range(CASES_IN_A_CELL):
                recorder(CaseFinished(result(cell, number, number in failing)))
            recorder(CellListed(cell))
        recorder.finish()


def _bundle(night: int) -> str:
    return hashlib.sha256(str(night).encode()).hexdigest()


def result(cell: Cell, number: int, fails: bool) -> Result:
    name, suite = f"Op{number}_CpuAcc_Test", f"Suite{number // 5}_CpuAccTests"
    case = Case.named(Kind.TEST, name, binary="DelegateUnitTests", suite=suite)
    outcome = Outcome.FAILED if fails else Outcome.PASSED
    output = "INFO: TfLiteArmnnDelegate: Created TfLite ArmNN delegate.\n"
    output += "OpTest.cpp:12: ERROR: CHECK( actual == expected ) is NOT correct!\n" * 20 * fails
    attempts = (Attempt(cell.target, outcome, 0.02),)
    return Result(cell, case, outcome, 0.02, output, attempts=attempts)


def _copy_first_night(connection: sqlite3.Connection, night: int, hour: int, label: str) -> None:
    started = _FIRST_NIGHT + timedelta(days=night, hours=hour)
    [[key]] = connection.execute("SELECT max(run_key) + 1 FROM runs")
    connection.execute(
        """INSERT INTO runs (run_key, id, started, finished, selection, label)
        SELECT ?1, ?2, ?3, ?3, selection, ?4 FROM runs WHERE run_key = 1""",
        (key, f"{started:%Y%m%d-%H%M%S}", started.isoformat(), label),
    )
    connection.execute(
        """INSERT INTO run_cells (run_key, cell_key, listed, bundle)
        SELECT ?, cell_key, listed, ? FROM run_cells WHERE run_key = 1""",
        (key, _bundle(night)),
    )
    columns = "cell_key, case_key, outcome, seconds, attempts, output"
    connection.execute(
        f"""INSERT INTO results (run_key, {columns})
        SELECT ?, {columns} FROM results WHERE run_key = 1 ORDER BY position""",
        (key,),
    )

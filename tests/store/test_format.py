import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import Cause, Criteria, Expectation
from farm.core.events import CaseFinished
from farm.core.results import Attempt, Blame, Flag, Outcome, Problem
from farm.core.runs import CellRecord, ExitStatus, Run
from farm.core.selection import Selection
from farm.store import Store, StoreError
from farm.store.database import Database
from farm.store.loading import load_run
from farm.store.schema import MIGRATIONS
from tests.builders import CELL, STARTED, a_case, a_result

VERSION_1_RUN = Run(
    id="20250114-031500",
    started=STARTED,
    finished=STARTED + timedelta(seconds=72),
    selection=Selection(tflite=("2.7",), suites=("*",), models=("mobile*",)),
    cells=(
        CellRecord(
            CELL,
            listed=True,
            results=(
                a_result("Add", seconds=0.25),
                a_result(
                    "Pad",
                    Outcome.CRASHED,
                    seconds=1.5,
                    output="caf\xe9\0\x1b[31m",
                    cause="rejected-model",
                    blame=Blame.DELEGATE,
                    flags=(Flag.EXPECTED, Flag.FALLBACK),
                    details={"signal": "SIGSEGV"},
                    attempts=(Attempt("rpi4-a.lab", Outcome.CRASHED, 1.5),),
                ),
                a_result(
                    Case.named(Kind.MODEL, "mobilenet"),
                    Outcome.NOT_RUN,
                    cause="device-lost",
                    blame=Blame.DEVICE,
                ),
            ),
            bundle="9f2c",
            observed={"tflite": "2.7.0"},
        ),
        CellRecord(
            Cell("phone", "2.7", "GpuAcc"),
            listed=False,
            unnamed={Outcome.PASSED: 3},
            loose_output="INFO: loose",
        ),
    ),
    problems=(Problem("rpi4", None, "device-lost", "The link dropped.", "rpi4-a.lab"),),
    stopped_with=ExitStatus.SIGTERM,
    label="nightly",
    incidents=(Problem("rpi4", None, "device-lost", "It came back.", "rpi4-b.lab"),),
    models="5d41",
    criteria=Criteria(
        (Cause("hot", Blame.DEVICE, "Too hot.", "Add a fan.", ("throttl",)),),
        (
            Expectation(
                "Old.", "known.yaml:1", tflite=("2.7",), name=("Pad",), outcomes=(Outcome.CRASHED,)
            ),
        ),
        (Flag.FLAKY,),
    ),
)


@pytest.fixture
def version_1(tmp_path) -> Path:
    file = tmp_path / "runs.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(Path(__file__).with_name("version-1.sql").read_text())
    return file


def test_a_version_1_store_opens_whole_and_takes_new_runs(version_1):
    with Store(version_1.parent) as store:
        assert store.load() == replace(VERSION_1_RUN, state_dir=version_1.parent)
        recorder = store.begin(Selection(), [CELL], VERSION_1_RUN.criteria, "again")
        recorder(CaseFinished(a_result("Pad")))
        recorder.finish(None)
        assert store.load().results == [a_result("Pad")]
        assert (store.load().criteria, store.load().label) == (VERSION_1_RUN.criteria, "again")
        assert store.load(VERSION_1_RUN.id) == replace(VERSION_1_RUN, state_dir=version_1.parent)


def test_an_upgraded_store_has_the_schema_of_a_new_one(version_1, tmp_path):
    query = "SELECT sql FROM sqlite_master ORDER BY name"
    with closing(Database(version_1)) as old, closing(Database(tmp_path / "new")) as new:
        assert old.execute(query) == new.execute(query)


def test_migrations_run_in_order_and_once(version_1):
    later = [*MIGRATIONS, ("ALTER TABLE runs ADD colour",), ("UPDATE runs SET colour = 'red'",)]
    for _ in range(2):
        with closing(Database(version_1, later)) as database:
            assert database.execute("SELECT colour FROM runs") == [["red"]]
            assert database.execute("PRAGMA user_version") == [[len(later)]]


def test_a_failed_migration_changes_nothing(version_1):
    with pytest.raises(StoreError):
        Database(version_1, [*MIGRATIONS, ("DELETE FROM problems",), ("DROP TABLE missing",)])
    with Store(version_1.parent) as store:
        assert store.load() == replace(VERSION_1_RUN, state_dir=version_1.parent)


def test_flags_and_blames_from_a_later_farm_are_passed_over(version_1):
    with closing(Database(version_1)) as database:
        database.execute("UPDATE results SET flags = 'slow flaky', blame = 'weather'")
        result = load_run(database, VERSION_1_RUN.id).results[0]
    assert (result.flags, result.blame) == ((Flag.FLAKY,), None)


class PlanSpy(Database):
    """Keeps SQLite's plan for each query."""

    steps: tuple[str, ...] = ()

    def execute(self, sql, *values):
        if sql.startswith("SELECT"):
            plan = super().execute(f"EXPLAIN QUERY PLAN {sql}", *values)
            self.steps += tuple(step[-1] for step in plan)
        return super().execute(sql, *values)


def test_loading_a_run_scans_no_table(version_1):
    with closing(PlanSpy(version_1)) as database:
        database.steps = ()
        load_run(database, VERSION_1_RUN.id)
    assert any("results" in step for step in database.steps)
    assert not [step for step in database.steps if step.startswith("SCAN")]


HISTORY = """SELECT run_key, outcome FROM results JOIN cases USING (case_key)
    WHERE id = ? AND outcome != 'not_run'"""
LAST_VERDICT = f"{HISTORY} AND cell_key = 1 AND run_key < 2 ORDER BY run_key DESC LIMIT 1"


@pytest.mark.parametrize("query", [HISTORY, LAST_VERDICT], ids=["history", "last verdict"])
def test_the_past_of_a_case_is_an_index_look_up(version_1, query):
    with closing(PlanSpy(version_1)) as database:
        database.steps = ()
        assert database.execute(query, a_case("Pad").id) == [[1, "crashed"]]
    assert any("verdicts_by_case" in step for step in database.steps)
    assert all(step.startswith("SEARCH") for step in database.steps)

"""One damaged value costs no other row, run or command, and never makes a run OK."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from farm.analysis.diff import diff_runs
from farm.analysis.history import histories
from farm.cli import main
from farm.core.events import CaseFinished, CellListed, CellObserved, IncidentNoted
from farm.core.results import Outcome, Problem
from farm.core.selection import Selection
from farm.reports import render
from farm.store import Store
from tests.builders import CELL, STARTED, a_result

BAD_NUMBERS = ["CAST(x'ce4f' AS TEXT)", "99"]
BAD_TEXTS = ["x'ff'", """'{"known":1}'"""]


def record(store, outcome=Outcome.FAILED):
    recorder = store.begin(Selection(), [CELL])
    recorder(CellObserved(CELL, "hash", {"kernel": "6"}))
    recorder(CaseFinished(a_result("sound")))
    recorder(CaseFinished(a_result("struck", outcome=outcome)))
    recorder(IncidentNoted(Problem(CELL.target, None, "device-lost", "It came back.")))
    recorder(CellListed(CELL))
    recorder.finish()
    return store.load(recorder.run_id)


def damage(folder, table, column, value):
    with closing(sqlite3.connect(folder / "runs.sqlite")) as connection, connection:
        last = f"SELECT max(rowid) FROM {table}"
        connection.execute(f"UPDATE {table} SET {column} = {value} WHERE rowid = ({last})")


@pytest.fixture
def sound(tmp_path):
    with Store(tmp_path / "sound", lambda: STARTED) as store:
        record(store, Outcome.PASSED)
        record(store)
    return tmp_path / "sound"


@pytest.mark.parametrize("table", ["runs", "cells", "cases", "run_cells", "results", "problems"])
def test_in_any_column(sound, tmp_path, table):
    with closing(sqlite3.connect(sound / "runs.sqlite")) as connection:
        info = connection.execute(f"PRAGMA table_info({table})").fetchall()
    for _, column, kind, *_ in (each for each in info if not each[-1]):  # Not the row's own number.
        for number, value in enumerate(BAD_TEXTS if kind == "TEXT" else BAD_NUMBERS):
            folder = shutil.copytree(sound, tmp_path / f"{column}{number}")
            damage(folder, table, column, value)
            print(column, value)
            with Store(folder, lambda: STARTED + timedelta(1)) as store:
                summaries = store.runs(9)
                assert [each.exit_code for each in summaries].count(0) <= 1
                if column != "id" or table != "runs":
                    struck = store.load()
                    assert struck.exit_code in (1, 3)
                    diff_runs(struck, store.past_of(struck))
                    for format in ("json", "junit", "html", "markdown"):
                        render(struck, format, store)
                if table not in ("cells", "cases"):
                    assert summaries[-1].exit_code == 0
                store.prune(0)
                store.placements(CELL.common, "hash")
                assert all(type(s) is float for s in store.durations([CELL])[CELL].values())
                later = record(store)
                assert later.exit_code == 1
                assert store.trend(later)[-1].id == later.id
                diff_runs(later, store.past_of(later))
                assert histories(store.past_of_cases(["*"], Selection()), Selection())


def test_a_damaged_failure_is_not_run_and_no_command_calls_it_ok(sound, capsys):
    damage(sound, "results", "outcome", "'fbiled'")
    with Store(sound) as store:
        results = store.load().results
        later = record(store)
        assert diff_runs(later, store.past_of(later)).regressed, "from the pass before the damage"
    assert [(each.outcome, each.cause) for each in results] == [
        ("passed", None),
        ("not_run", "store-damaged"),
    ]
    first, second = "20250114-031500", "20250114-031500-002"
    assert main(["--state", str(sound), "report", first]) == 0
    assert main(["--state", str(sound), "report", second]) == 3
    assert main(["--state", str(sound), "diff", first, second]) == 3
    assert "warning: The result of" in capsys.readouterr().err

"""Opening a store of format 1.

In the folder 129a6c8 are a store that `farm run` and `farm import` of that commit wrote, and what
its `farm report --format json` said of each run. Never edit them.
"""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier

import pytest
from msgspec.structs import replace

from farm.analysis.diff import diff_runs
from farm.core.events import CaseFinished, ProblemFound
from farm.core.results import Outcome, Problem
from farm.core.selection import Selection
from farm.reports import render
from farm.store import Store
from tests.lab.host import with_private_mounts
from tests.store.test_folder import READ_ONLY, run_script

RELEASED = Path(__file__).with_name("129a6c8")
REPORTS = json.loads((RELEASED / "reports.json").read_text())
TABLES = ("runs", "cells", "cases", "run_cells", "results", "problems")


@pytest.fixture
def folder(tmp_path):
    shutil.copy(RELEASED / "runs.sqlite", tmp_path)
    return tmp_path


def ask(folder, query):
    with closing(sqlite3.connect(folder / "runs.sqlite")) as connection:
        return connection.execute(query).fetchall()


def contents(folder):
    rows = {table: ask(folder, f"SELECT * FROM {table}") for table in (*TABLES, "sqlite_master")}
    return {**rows, "format": ask(folder, "PRAGMA user_version")}


def test_every_row_is_kept(folder):
    before = contents(folder)
    with Store(folder) as store:
        store.load()
    after = contents(folder)
    assert (before["format"], after["format"]) == ([(1,)], [(2,)])
    for table in TABLES:
        width = len(before[table][0])
        assert [row[:width] for row in after[table]] == before[table]
    assert ask(folder, "PRAGMA integrity_check") == [("ok",)]
    assert ask(folder, "PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("then", REPORTS, ids=lambda report: report["label"] or report["run"])
def test_a_run_reads_as_it_did(folder, then):
    with Store(folder, config="any") as store:
        now = json.loads(render(store.load(then["run"]), "json"))
    for key in ("started", "finished", "exit_code", "label", "imported"):
        assert now[key] == then[key]
    for key in ("results", "problems"):
        assert all(old.items() <= new.items() for old, new in zip(then[key], now[key], strict=True))
    assert [cell["status"] for cell in now["cells"]] == [cell["status"] for cell in then["cells"]]


def test_the_first_night_after_it_loses_no_alert(folder):
    with Store(folder, config="main-lab") as store:
        [two] = [each for each in store.load("nightly").results if each.case.name == "two"]
        recorder = store.begin(Selection(), [two.cell], label="nightly")
        recorder(CaseFinished(replace(two, outcome=Outcome.FAILED)))
        recorder.finish()
        run = store.load("nightly")
        assert diff_runs(run, store.past_of(run)).regressed
        assert (run.config, store.load("nightly~1").config) == ("main-lab", None)


def test_it_then_takes_variants_of_its_cells(folder):
    with Store(folder) as store:
        plain = store.load("nightly").cells[0].cell
        cells = [plain, *(replace(plain, variant=(("release", each),)) for each in ("1.1", "1.10"))]
        problem = Problem("desk", "2.7", "bundle-missing", "Gone.", variant=cells[1].variant)
        recorder = store.begin(Selection(), cells)
        recorder(ProblemFound(problem))
        recorder.finish()
        assert [record.cell for record in store.load().cells] == cells
        assert store.load().problems == (problem,)


KILLED = """
import os, pathlib, sys
from farm.store.database import Database

class Doomed(Database):
    def execute(self, sql, *values):
        super().execute("PRAGMA cache_size = 1")  # So that half-done work reaches the disk.
        if "RENAME" in sql:
            os.kill(os.getpid(), 9)
        return super().execute(sql, *values)

Doomed(pathlib.Path(sys.argv[1], "runs.sqlite"))
"""


def test_a_killed_migration_leaves_format_1(folder):
    before = contents(folder)
    assert subprocess.run([sys.executable, "-c", KILLED, folder]).returncode == -signal.SIGKILL
    assert contents(folder) == before


def test_on_a_full_disk_it_stays_format_1_and_is_read(folder):
    before, disk = contents(folder), folder / "disk"
    disk.mkdir()
    # There is room for the store and its log's index, but not for what a migration logs.
    mount = ["mount", "-t", "tmpfs", "-o", "size=100k", "tmpfs", disk]
    report = f"{sys.executable} -m farm report pr-7 --format json --state disk"
    script = f"cp runs.sqlite disk; {report}; cp disk/* ."
    command = with_private_mounts([mount], ["sh", "-ec", script])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["results"]) == len(REPORTS[1]["results"])
    assert contents(folder) == before


def test_farms_that_race_all_get_the_same_store(folder):
    start = Barrier(6)

    def load(_):
        start.wait()
        with Store(folder) as store:
            return store.load("pr-7")

    with ThreadPoolExecutor(start.parties) as pool:
        first, *others = pool.map(load, range(start.parties))
    assert first.results and all(run == first for run in others)


def test_in_a_read_only_folder_it_is_read_as_it_is(pytestconfig):
    # Not tmp_path, whose parents are closed to other users.
    with TemporaryDirectory() as name:
        file = Path(shutil.copy(RELEASED / "runs.sqlite", name))
        file.chmod(0o444)
        file.parent.chmod(0o555)
        script = f"{READ_ONLY}print(len(store.past_of(store.load('pr-7'))))"
        loaded, message, cells = run_script(script, file.parent, pytestconfig.rootpath)
        assert file.read_bytes() == (RELEASED / "runs.sqlite").read_bytes()
    assert (loaded, cells) == ("from-a-log", str(len(REPORTS[1]["cells"])))
    assert "a folder that you can read and write" in message

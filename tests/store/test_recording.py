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
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.events import (
    CaseFinished,
    CasesPlanned,
    CellListed,
    CellObserved,
    DeviceBusy,
    Event,
    ProblemFound,
)
from farm.core.results import Attempt, Blame, Flag, Outcome, Problem
from farm.core.runs import CellRecord, CellStatus, ExitStatus, Run
from farm.core.selection import Selection
from farm.store import Store
from farm.store.recorder import GROUP_SIZE
from tests.builders import CELL, STARTED, a_case, a_result


def stored(folder: Path, *events: Event, cells: tuple[Cell, ...] = (CELL,)) -> Run:
    with Store(folder) as store:
        recorder = store.begin(Selection(), cells)
        for event in events:
            recorder(event)
        recorder.finish(None)
    return latest(folder)


def latest(folder: Path) -> Run:
    with Store(folder) as store:
        return store.load()


def test_a_run_comes_back_whole(tmp_path):
    result = a_result(
        outcome=Outcome.CRASHED,
        seconds=1.5,
        output="boom",
        cause="rejected-model",
        blame=Blame.DELEGATE,
        flags=(Flag.EXPECTED, Flag.FALLBACK),
        details={"signal": "SIGSEGV", "first_bad_op": {"index": 3}, "max_error": float("inf")},
        attempts=(Attempt("a", Outcome.TIMEOUT, 9.0), Attempt("b", Outcome.CRASHED, 1.5)),
    )
    problem = Problem("rpi4", None, "unreachable", "Plug it in.", "c")
    selection = Selection(targets=("rpi*",), cases=("A*", "B?"))
    with Store(tmp_path, clock=lambda: STARTED) as store:
        recorder = store.begin(selection, [CELL])
        recorder(CellObserved(CELL, "9f2c", {"tflite": "?", "cpu": "A72"}))
        recorder(CellObserved(CELL, observed={"tflite": "2.7.0"}))
        recorder(CasesPlanned(CELL, (result.case,)))
        recorder(CellListed(CELL))
        recorder(CaseFinished(result))
        recorder(ProblemFound(problem))
        recorder.finish(ExitStatus.SIGINT)

    record = CellRecord(CELL, True, (result,), "9f2c", {"tflite": "2.7.0", "cpu": "A72"})
    assert latest(tmp_path) == Run(
        "20250114-031500",
        STARTED,
        STARTED,
        selection,
        (record,),
        (problem,),
        ExitStatus.SIGINT,
        state_dir=tmp_path,
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.text(st.characters(), min_size=1))
@example("a\0b\uffff\x1b[2J\udc80\r\n")
@example("2.10")
def test_any_text_survives(text):
    cell = Cell(text, text, text)
    case = Case(Kind.TEST, text, text, text, text)
    result = a_result(case, cell=cell, output=text, cause=text, details={text: text})
    problem = Problem(text, text, text, text, text)
    with TemporaryDirectory() as folder:
        run = stored(
            Path(folder),
            CellObserved(cell, text, {"kernel": text}),
            CaseFinished(result),
            ProblemFound(problem),
            cells=(cell,),
        )
    assert run.cells == (CellRecord(cell, False, (result,), text, {"kernel": text}),)
    assert run.problems == (problem,)


def test_results_keep_the_planned_order_and_the_last_word(tmp_path):
    a, b, c = map(a_case, "abc")
    process = Case.named(Kind.PROCESS, "DelegateUnitTests")
    stored(tmp_path, CasesPlanned(CELL, (a, b, c)))

    run = stored(
        tmp_path,
        CasesPlanned(CELL, (c, a, b)),
        CaseFinished(a_result(b, Outcome.FAILED, cause="wrong-output")),
        CaseFinished(a_result(process, Outcome.CRASHED)),
        CaseFinished(a_result(b)),
        CasesPlanned(CELL, (b,)),
    )
    assert [(result.case, result.outcome, result.cause) for result in run.results] == [
        (c, Outcome.NOT_RUN, "interrupted"),
        (a, Outcome.NOT_RUN, "interrupted"),
        (b, Outcome.PASSED, None),
        (process, Outcome.CRASHED, None),
    ]


def test_cases_that_did_not_run_take_the_cause_of_their_problem(tmp_path):
    cells = (CELL, replace(CELL, tflite="2.9"), replace(CELL, target="desktop"))
    run = stored(
        tmp_path,
        *(CasesPlanned(cell, (a_case(),)) for cell in cells),
        ProblemFound(Problem("rpi4", "2.7", "bundle-missing", "Build it.")),
        ProblemFound(Problem("rpi4", None, "unreachable", "Plug it in.")),
        ProblemFound(Problem("desktop", "2.5", "bundle-missing", "Build it.")),
        cells=cells,
    )
    assert [each.cause for each in run.results] == ["bundle-missing", "unreachable", "interrupted"]


def test_only_a_listed_cell_is_empty(tmp_path):
    run = stored(tmp_path, CellListed(CELL), cells=(replace(CELL, target="phone"), CELL))
    assert [record.status for record in run.cells] == [CellStatus.NOT_RUN, CellStatus.EMPTY]


def test_a_report_during_a_run_sees_each_committed_group(tmp_path):
    with Store(tmp_path) as store:
        recorder = store.begin(Selection(), [CELL])
        for n in range(GROUP_SIZE + 1):
            recorder(CaseFinished(a_result(f"Case{n}")))
        assert len(latest(tmp_path).results) == GROUP_SIZE
        recorder.flush()
        assert len(latest(tmp_path).results) == GROUP_SIZE + 1


def test_an_idle_flush_and_a_report_need_no_write_lock(tmp_path):
    with Store(tmp_path) as store:
        recorder = store.begin(Selection(), [CELL])
        with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as other_writer:
            other_writer.execute("BEGIN IMMEDIATE")
            recorder(DeviceBusy("rpi4", "rpi4", "sending 2.7"))
            recorder.flush()
            assert latest(tmp_path).id == recorder.run_id


def test_leaving_by_an_exception_keeps_what_had_finished(tmp_path):
    with pytest.raises(KeyboardInterrupt), Store(tmp_path) as store:
        store.begin(Selection(), [CELL])(CaseFinished(a_result()))
        raise KeyboardInterrupt
    assert latest(tmp_path).results == [a_result()]


KILLED_CONTROLLER = """
import os, pathlib, signal, sys
from farm.core.events import CaseFinished, CasesPlanned, CellListed
from farm.core.selection import Selection
from farm.store import Store
from tests.builders import CELL, a_case, a_result

recorder = Store(pathlib.Path(sys.argv[1])).begin(Selection(), [CELL])
recorder(CasesPlanned(CELL, (a_case("a"), a_case("b"))))
recorder(CellListed(CELL))
recorder(CaseFinished(a_result("a")))
recorder.flush()
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_controller_leaves_a_true_run(tmp_path, pytestconfig):
    command = [sys.executable, "-c", KILLED_CONTROLLER, tmp_path]
    assert subprocess.run(command, cwd=pytestconfig.rootpath).returncode == -signal.SIGKILL

    run = latest(tmp_path)
    assert [result.outcome for result in run.results] == [Outcome.PASSED, Outcome.NOT_RUN]
    assert (run.finished, run.exit_code) == (None, ExitStatus.INCOMPLETE)


def test_runs_that_start_together_in_a_new_folder_stay_apart(tmp_path):
    controllers = 6
    start = Barrier(controllers)

    def control(number: int) -> str:
        start.wait()
        with Store(tmp_path / "state", clock=lambda: STARTED) as store:
            recorder = store.begin(Selection(), [CELL])
            for n in range(20):
                recorder(CaseFinished(a_result(f"Case{n}", output=str(number))))
                recorder.flush()
        return recorder.run_id

    with ThreadPoolExecutor(controllers) as pool:
        run_ids = list(pool.map(control, range(controllers)))
    with Store(tmp_path / "state") as store:
        for number, run_id in enumerate(run_ids):
            assert [result.output for result in store.load(run_id).results] == [str(number)] * 20

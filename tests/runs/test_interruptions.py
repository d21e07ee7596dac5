"""Signals at awkward moments, and a state folder that is taken away."""

import os
import shutil
import socket
import time
from pathlib import Path
from signal import SIGINT, SIGTERM

import pytest

from farm.core.selection import Selection
from farm.store import Store
from tests.builders import CELL
from tests.project import eventually, target

LINGER = "echo $$ >pid.new; mv pid.new pid; exec sleep 300"


def ending_of(process):
    stderr = process.communicate(timeout=60)[1]
    assert "Traceback" not in stderr
    return process.returncode


def has_ended(pid):
    try:
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def assert_signals_end_its_command(project, process, number):
    eventually((project.folder / "pid").exists)
    while process.poll() is None:  # As someone does who holds the keys down.
        process.send_signal(number)
        time.sleep(0.01)
    assert ending_of(process) == 128 + number
    eventually(lambda: has_ended(int((project.folder / "pid").read_text())))


@pytest.mark.parametrize("number", [SIGINT, SIGTERM])
def test_a_signal_ends_the_recover_command(project, number):
    project.bundle("scripted")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = {"transport": "ssh", "host": "127.0.0.1", "port": closed.getsockname()[1]}
        project.configure({"board": target(**place, recover=LINGER)})
        assert_signals_end_its_command(project, project.start("run", "--json", "r.json"), number)
    assert project.read("r.json").report["exit_code"] == 128 + number


@pytest.mark.parametrize("number", [SIGINT, SIGTERM])
def test_a_signal_ends_the_regression_command(project, number):
    project.bundle("scripted")
    project.configure({"pc": target()})
    project.run()
    project.configure({"pc": target(env={"FAIL_AT": "one"})})
    assert_signals_end_its_command(project, project.start("run", "--on-regression", LINGER), number)
    assert project.stored().report["exit_code"] == 1


def test_ctrl_c_during_the_imports(project):
    project.bundle("scripted")
    project.configure({"pc": target(env={"RUN_AT": "one", "RUN": "sleep 300"})})
    process = project.start("run")
    while "msgspec" not in Path(f"/proc/{process.pid}/maps").read_text():
        assert process.poll() is None
    process.send_signal(SIGINT)
    assert ending_of(process) == 130


def test_a_signal_between_two_reports_spares_both(project):
    project.bundle("scripted")
    project.configure({"pc": target()})
    os.mkfifo(fifo := project.folder / "fifo")
    process = project.start("run", "--json", "r.json", "--junit", fifo)
    eventually((project.folder / "r.json").exists)
    process.send_signal(SIGTERM)
    assert fifo.read_text().rstrip().endswith("</testsuites>")
    assert ending_of(process) == 143


def test_a_run_outlives_its_state_folder_and_leaves_the_new_store_alone(project):
    project.bundle("scripted")
    waiting, go, state = (project.folder / name for name in ("waiting", "go", ".farm"))
    wait = f": >{waiting}; until [ -e {go} ]; do sleep 0.05; done"
    env = {"RUN_AT": "two", "RUN": wait, "FAIL_AT": "one"}
    project.configure({"pc": target(env=env, workdir=str(project.folder / "work"))})
    process = project.start("run", "--json", "r.json", "--html", "r.html", "--on-regression", ":")
    eventually(waiting.exists)
    shutil.rmtree(state)
    with Store(state) as store:
        store.begin(Selection(), [CELL], label="other").finish()
        go.touch()
        assert "removed or replaced" in process.communicate(timeout=60)[1]
    assert process.returncode == project.read("r.json").report["exit_code"] == 1
    assert (project.folder / "r.html").exists()
    with Store(state) as store:
        assert [(run.label, run.total.failed) for run in store.runs(9)] == [("other", 0)]

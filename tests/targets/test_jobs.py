"""What `Shell.start` promises on every transport."""

import os
import signal
import threading
import time
from pathlib import Path
from shlex import quote

import pytest

from farm.core.errors import DeviceLost

STUBBORN_CHILD = "trap '' HUP TERM; sleep 300 & echo $!"


def finish(job):
    output = b"".join(job.read_to_end(30))
    return job.status, output


def first_line(job):
    line = b""
    while not line.endswith(b"\n"):
        piece = job.read(30)
        assert piece
        line += piece
    return line


def dies(machine, pid):
    for _ in range(1000):
        try:
            if (
                Path(f"/proc/{machine.host_pid(pid)}/stat")
                .read_text()
                .rpartition(") ")[2]
                .startswith("Z")
            ):
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False


def test_output_comes_while_the_job_runs(machine, shell):
    gate = machine.new_workdir()
    job = shell.start(f"echo a; until [ -e {gate} ]; do sleep 0.02; done; printf b >&2; exit 7")
    assert first_line(job) == b"a\n"
    with pytest.raises(TimeoutError):
        job.read(0.05)
    assert job.status is None
    machine.host_path(gate).touch()
    assert finish(job) == (7, b"b")


@pytest.mark.parametrize("name", ["SEGV", "ABRT", "KILL", "TERM", "INT", "QUIT", "HUP", "PIPE"])
def test_a_signal_gives_its_status_and_no_words(machine, shell, name):
    # Not sh itself: mksh catches some signals, and busybox ignores SIGQUIT.
    job = shell.start("ulimit -c 0; exec sh -c 'echo $$; exec sleep 300'")
    pid = machine.host_pid(int(first_line(job)))
    while b"sleep\0" not in Path(f"/proc/{pid}/cmdline").read_bytes():
        time.sleep(0.01)
    number = signal.Signals[f"SIG{name}"]
    os.kill(pid, number)
    assert finish(job) == (128 + number, b"")


def test_stop_kills_the_whole_group(machine, shell):
    job = shell.start(f"{STUBBORN_CHILD}; wait")
    child = int(first_line(job))
    job.stop()
    job.stop()
    assert finish(job) == (137, b"")
    assert dies(machine, child)
    assert finish(shell.start("echo next")) == (0, b"next\n")


@pytest.mark.parametrize("ending", ["stop", "exit", "close"])
def test_a_launcher_s_own_group_dies_too(machine, shell, ending):
    rest = "" if ending == "exit" else "; wait"
    job = shell.start(f"exec timeout 100 sh -c {quote(STUBBORN_CHILD + rest)}")
    child = int(first_line(job))
    if ending == "exit":
        finish(job)
    (shell.close if ending == "close" else job.stop)()
    assert dies(machine, child)


def test_a_signal_reaches_the_job_and_leaves_the_shell_usable(shell):
    job = shell.start("trap 'echo caught; exit 5' TERM; echo ready; while :; do :; done")
    first_line(job)
    job.signal("TERM")
    assert finish(job) == (5, b"caught\n")
    assert finish(shell.start("echo next")) == (0, b"next\n")


def test_stop_at_once(shell):
    for _ in range(20):
        job = shell.start("sleep 300")
        job.stop()
        assert finish(job) == (137, b"")


def test_a_child_that_holds_the_pipe(machine, shell):
    status, child = finish(shell.start(f"{STUBBORN_CHILD}; exit 4"))
    assert status == 4
    assert shell.run("echo next").text == "next"
    assert dies(machine, int(child))


@pytest.mark.parametrize("closed", ["shell", "device"])
def test_the_group_dies_with_the_channel(machine, request, shell, closed):
    child = int(first_line(shell.start(f"{STUBBORN_CHILD}; wait")))
    request.getfixturevalue(closed).close()
    assert dies(machine, child)
    assert shell.run("echo again").text == "again"


def test_an_abandoned_job_dies_when_the_next_starts(machine, shell):
    child = int(first_line(shell.start(f"{STUBBORN_CHILD}; wait")))
    assert finish(shell.start("echo next")) == (0, b"next\n")
    assert dies(machine, child)


@pytest.mark.parametrize("escape", ["", "setsid"])
def test_the_next_job_sees_nothing_of_the_last(shell, escape):
    chatter = f"x=1; {escape} sh -c 'while echo noise; do sleep 0.01; done' & sleep 0.05"
    for _ in range(3):
        assert finish(shell.start(chatter))[0] == 0
        assert finish(shell.start('sleep 0.05; cat; echo "[$x]"')) == (0, b"[]\n")


def test_a_job_that_signals_its_own_group(machine, shell):
    status, child = finish(shell.start(f"( {STUBBORN_CHILD} ); kill 0; sleep 300"))
    assert status == 143
    assert shell.run("echo next").text == "next"
    assert dies(machine, int(child))


def test_a_job_that_kills_its_own_group(shell):
    assert finish(shell.start("kill -KILL 0")) == (137, b"")
    assert finish(shell.start("echo next")) == (0, b"next\n")


def test_a_job_too_long_to_start_says_so(shell):
    status, output = finish(shell.start(f": {'a' * 200_000}"))
    assert status != 0
    assert b"too long" in output


@pytest.mark.parametrize("closed", ["shell", "device"])
def test_closing_from_another_thread_frees_a_reader(request, shell, closed):
    job = shell.start("sleep 300")
    closer = threading.Timer(0.1, request.getfixturevalue(closed).close)
    closer.start()
    with pytest.raises(DeviceLost, match="closed"):
        job.read(60)
    closer.join()
    assert job.status is None

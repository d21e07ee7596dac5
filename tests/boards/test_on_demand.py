"""A board that is off until something logs in, as in the demo with the real Arm NN."""

import shutil
import signal
import subprocess

import pytest
from msgspec.structs import replace

from farm.boards import BoardSpec, create_board
from farm.core.errors import DeviceFault, RuntimeFault, UsageError
from tests.lab import Unavailable
from tests.project import Project, eventually

pytestmark = pytest.mark.xdist_group("board_on_demand")

SPEC = BoardSpec(architecture="arm64", idle_seconds=3)


@pytest.fixture
def project(tmp_path):
    """Its path is too long for a socket, and has what a shell or ssh_config would expand."""
    folder = tmp_path / ('it\'s 100%d "my" $HOME ' + "long" * 30)
    folder.mkdir()
    return Project(folder)


@pytest.fixture
def board(project):
    try:
        board = create_board(project.folder / "board", "rpi4", SPEC)
    except RuntimeFault as fault:
        raise Unavailable(str(fault)) from fault
    yield board
    board.cut_power()


def configure(project, **keys):
    project.bundle("scripted", "linux-aarch64")
    reach = {"transport": "ssh", "host": "rpi4", "ssh_config": "board/ssh_config"}
    kind = {"platform": "linux-aarch64", "backends": ["CpuAcc"]}
    project.configure({"rpi4": reach | kind | keys})


def start_ssh(board, script):
    command = ["ssh", "-F", board.ssh_config, "rpi4", script]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)


def test_a_run_starts_it_and_it_turns_itself_off(project, board, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    configure(project)
    assert not board.is_on()
    run = project.run("--backend", "CpuAcc")
    assert (run.status, run.outcomes) == (0, {"three": "passed"})
    eventually(lambda: not board.is_on())
    assert "Power down" in board.console.read_text()
    assert not (tmp_path / "home/.ssh").exists()


def test_logins_at_once_share_it_and_it_does_not_outlive_a_killed_farm(project, board):
    configure(project)
    script = "cat /proc/sys/kernel/random/boot_id"
    with project.start("exec", "rpi4", "--", "sh", "-c", f"{script}; sleep 600") as farm:
        try:
            other, _ = start_ssh(board, script).communicate()
            assert other and farm.stdout.readline() == other
            assert board.is_on()
        finally:
            farm.send_signal(signal.SIGKILL)
    eventually(lambda: not board.is_on())


def test_a_board_that_cannot_start_says_why(project, board):
    create_board(board.folder, "rpi4", replace(SPEC, cpu="cortex-none"))
    configure(project)
    run = project.run()
    [problem] = run.report["problems"]
    assert run.status == 3 and "cortex-none" in problem["message"]
    assert not board.is_on()


def test_making_it_again_keeps_its_keys_and_follows_a_move(project, board):
    key = board.known_hosts.read_text()
    moved = shutil.move(board.folder, project.folder / "moved")
    with pytest.raises(DeviceFault, match="has moved"), board.in_use():
        pass
    again = create_board(moved, "rpi4", SPEC)
    assert again.known_hosts.read_text() == key
    assert "/moved/known_hosts" in again.ssh_config.read_text()
    moved.rename(board.folder)


def test_a_path_that_ssh_would_expand_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Choose a folder"):
        create_board(tmp_path / "${HOME}", "rpi4", SPEC)

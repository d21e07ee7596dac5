"""What only a device with a kernel and a processor of its own can do to a run."""

import pytest

from tests.project import target

ALL_PASSED = dict.fromkeys(["one", "two", "four", "five"], "passed")
ON_ARM64 = pytest.mark.xdist_group("arm64_board")
ON_ARMHF = pytest.mark.xdist_group("armhf_board")


@pytest.fixture(
    params=[pytest.param("arm64", marks=ON_ARM64), pytest.param("armhf", marks=ON_ARMHF)]
)
def board(request):
    return request.getfixturevalue(f"{request.param}_board")


def run_scripted(project, board, **keys):
    project.bundle("scripted", board.platform)
    project.configure({"board": target(board, board.platform, **keys)})
    return project.run("--backend", "CpuRef")


def boot_id(board):
    return board.run("cat /proc/sys/kernel/random/boot_id")


def panics(board):
    return board.board.console.read_text().count("Kernel panic - not syncing: sysrq")


def test_an_instruction_that_the_processor_lacks_is_named(project, board):
    project.bundle("newer_cpu", board.platform)
    project.configure({"board": target(board, board.platform)})
    run = project.run()
    assert (run.status, run.outcomes) == (1, {"newer": "crashed", "older": "passed"})
    assert run.result("newer")["cause"] == "illegal-instruction"


def test_the_oom_killer_is_named_though_the_login_cannot_read_dmesg(project, board):
    assert board.run("dmesg >/dev/null 2>&1 || echo closed") == "closed\n"
    run = run_scripted(project, board, env={"EAT_AT": "two"})
    assert (run.status, run.outcomes) == (1, ALL_PASSED | {"two": "crashed"})
    assert (run.result("two")["cause"], run.result("two")["blame"]) == ("out-of-memory", "device")
    assert "Out of memory: Killed process" in board.run("dmesg", user="root")


@ON_ARMHF
def test_a_reboot_that_empties_the_workdir_costs_no_verdict(project, armhf_board):
    board, before = armhf_board, boot_id(armhf_board)
    mark = board.new_workdir()
    env = {"RUN_AT": "four", "RUN": f"[ -e {mark} ] || {{ : >{mark}; sync; reboot -f; }}"}
    run = run_scripted(project, board, user="root", workdir="/tmp/in-memory", env=env)
    assert (run.status, run.causes, run.outcomes) == (0, [], ALL_PASSED)
    assert [each["cause"] for each in run.report["incidents"]] == ["device-lost"]
    assert boot_id(board) != before


@ON_ARM64
def test_a_case_that_panics_the_kernel_is_blamed_and_the_board_is_recovered(project, arm64_board):
    board, before = arm64_board, panics(arm64_board)
    env = {"RUN_AT": "two", "RUN": "echo c >/proc/sysrq-trigger"}
    run = run_scripted(project, board, user="root", env=env, recover=board.board.command("reset"))
    assert (run.status, run.outcomes) == (1, ALL_PASSED | {"two": "crashed"})
    assert (run.result("two")["cause"], run.result("two")["blame"]) == ("takes-device-down", "test")
    assert panics(board) > before
    assert board.run("echo alive") == "alive\n"

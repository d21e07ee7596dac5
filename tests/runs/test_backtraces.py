"""A crash or a hang is run again for a core, and its result gets the stack or says why not."""

import resource
import signal
from pathlib import Path

import pytest

from tests.project import eventually
from tests.runs import test_native_models
from tests.runs.crashing import LIBRARY, check_each_kind, in_library, lay_out

pytestmark = pytest.mark.skipif(
    Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "@", "/"))
    or resource.getrlimit(resource.RLIMIT_CORE)[1] == 0,
    reason="this computer does not write cores to a process's own folder",
)


def cores_in(folder):
    return [*folder.rglob("core"), *folder.rglob("core.*"), *folder.rglob("cores-*")]


def reasons(run):
    failures = (each for each in run.results if each["outcome"] != "passed")
    return {each["name"]: each["details"].get("no_backtrace") for each in failures}


def test_each_kind_of_crash_gets_its_function_and_line_and_no_core_is_left(project):
    lay_out(project)

    run = check_each_kind(project)

    frames = run.result("abort")["details"]["backtrace"]
    assert all(list(frame) == ["function", "file", "line", "library"] for frame in frames)
    libraries = list(dict.fromkeys(frame["library"] for frame in frames))
    assert libraries == ["libc.so.6", LIBRARY, "DelegateUnitTests"]
    assert cores_in(project.folder) == []
    assert project.stored().result("abort")["details"]["backtrace"] == frames


@pytest.mark.parametrize(
    ("platform", "case", "place"),
    [
        ("linux-aarch64", "hang", ("kernels::wait_for_gpu", 8)),
        ("linux-armv7", "in a thread", ("kernels::read", 7)),
    ],
)
def test_under_qemu_user_the_stack_is_the_guest_s(project, sshd, platform, case, place):
    lay_out(project, sshd, platform)
    assert in_library(project.run("--case", case).results[0]) == place


@pytest.mark.parametrize("name", ["docker", "dropbear"])
def test_in_docker_and_with_busybox(project, request, name):
    lay_out(project, request.getfixturevalue(name))
    assert in_library(project.run("--case", "null read").results[0]) == ("kernels::read", 7)


@pytest.mark.parametrize("platform", ["linux-x86_64", "linux-aarch64"])
def test_a_handler_that_aborts_does_not_take_the_blame(project, sshd, platform):
    lay_out(project, sshd, platform)

    run = project.run("--case", "under a handler")

    assert run.report["causes"][0]["site"] == "kernels::read"
    assert run.results[0]["blame"] == "delegate"
    assert run.stderr.count("FAIL  ") == 1  # The stack's arrival is no second failure.


def test_pytest_s_failure_waits_for_the_stack(project):
    lay_out(project)

    done = project.pytest("--farm", "farm.yaml", "-k", "under and handler")

    assert done.status == 1
    assert "kernels::read at" in (project.folder / "junit.xml").read_text()


def test_the_budget_goes_to_crashes_that_differ(project):
    lay_out(project, backtraces=0)
    selection = ("--suite", "Alike,Others")

    run = project.run(*selection, "--backtraces", "4")

    spent = "`backtraces` allows 4 in each cell"
    assert {name for name, why in reasons(run).items() if why == spent} == {
        "null read 2",
        "null read 3",
    }
    plain = project.run(*selection)
    assert (plain.status, plain.outcomes) == (run.status, run.outcomes)
    assert plain.result("abort")["details"] == {"signal": "SIGABRT"}


def test_only_the_same_crash_counts(project):
    lay_out(project)

    run = project.run("--suite", "Awkward")

    assert reasons(run) == {
        "only once": "it did not crash again",
        "another way": "it did not crash in the same way again: the second time it died of SIGABRT",
        "killed": "SIGKILL leaves no core",
        "after another": None,
        "deaf hang": None,
        "DelegateUnitTests": None,
    }
    assert run.outcomes["only once"] == "crashed"
    assert in_library(run.result("after another"))[0] == "kernels::read"
    assert in_library(run.result("deaf hang"))[0] == "kernels::wait_for_gpu"
    assert in_library(run.result("DelegateUnitTests"))[0] == "kernels::give_up"
    assert cores_in(project.folder) == []


def test_a_crash_that_passes_its_retry_stays_flaky(project):
    lay_out(project)
    with (project.folder / "farm.yaml").open("a") as config:
        config.write("retries: 1\n")

    run = project.run("--case", "only once,null read")

    assert (run.outcomes["only once"], run.result("only once")["flags"]) == ("passed", ["flaky"])
    assert in_library(run.result("null read")) == ("kernels::read", 7)


@pytest.mark.parametrize(("fault", "outcome"), [("crashes", "crashed"), ("hangs", "timeout")])
def test_a_model_s_stack_goes_through_its_delegate(project, fault, outcome):
    test_native_models.lay_out(project, fault=f"{fault}-softmax", odd_one="SOFTMAX")
    with (project.folder / "farm.yaml").open("a") as config:
        config.write("timeout: 1s\nlocate: 0\n")

    [result] = project.run("--backtraces", "1").results

    assert result["outcome"] == outcome
    libraries = [frame["library"] for frame in result["details"]["backtrace"]]
    assert next(each for each in libraries if each != "libc.so.6") == "libexample.so"


def test_without_gdb_the_verdict_stands(project, tmp_path_factory, monkeypatch):
    lay_out(project)
    tools = tmp_path_factory.mktemp("tools")
    for tool in Path("/usr/bin").iterdir():
        if tool.name != "gdb-multiarch":
            (tools / tool.name).symlink_to(tool)
    monkeypatch.setenv("PATH", str(tools))

    run = project.run("--case", "abort")

    assert (run.status, run.outcomes) == (1, {"abort": "crashed"})
    assert "no gdb-multiarch" in reasons(run)["abort"]


def test_a_core_that_outgrows_its_limit_is_not_read(project):
    lowering = '[ "$(ulimit -c)" = 0 ] || ulimit -c 200; exec "$0" "$@"'
    lay_out(project, launcher=["sh", "-c", lowering])

    assert "no room for the core" in reasons(project.run("--case", "abort"))["abort"]
    assert cores_in(project.folder) == []


def test_a_bundle_s_own_file_named_core_is_left_alone(project):
    lay_out(project)
    (project.folder / "bundle/core").write_text("data")

    run = project.run("--case", "abort")

    if not Path("/proc/sys/kernel/core_uses_pid").read_text().startswith("1"):
        assert "which farm did not make" in reasons(run)["abort"]
    assert [each.read_text() for each in cores_in(project.folder)] == ["data", "data"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_core_goes_however_farm_ends(project, sshd, ending):
    lay_out(project, sshd, workdir=(workdir := sshd.new_workdir()))
    workdir = sshd.host_path(workdir)
    with project.start("run", "--case", "lingers") as farm:
        eventually(lambda: list(workdir.rglob("core")))
        farm.send_signal(ending)
    eventually(lambda: not cores_in(workdir), 20)

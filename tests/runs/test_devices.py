"""Android's releases, small Linux boards, and logins that talk or start another shell."""

import os
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest

from tests.lab.compilers import compile_cxx
from tests.lab.host import with_private_mounts
from tests.lab.phone_root import LOADER
from tests.lab.quirks import (
    STALE_PRELOAD,
    Android7,
    Android11,
    Buildroot,
    Login,
    Yocto,
    chatty_board,
    replace_tool,
)
from tests.project import FIXTURES, target

KINDS = {
    "android-7": Android7,
    "android-11": Android11,
    "buildroot": Buildroot,
    "yocto": Yocto,
    "chatty": chatty_board,
    "fish": partial(Login, "fish"),
    "tcsh": partial(Login, "tcsh"),
    "exec-zsh": partial(Login, bashrc="exec {zsh}"),
    "exec-tcsh": partial(Login, bashrc="exec {tcsh}"),
}


def identities(folder):
    """What changes when a file is written anew."""
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in folder.rglob("*")}


@pytest.mark.parametrize("kind", KINDS)
def test_each_ending_is_told_apart_and_nothing_is_sent_twice(project, kind):
    bundle = project.bundle("scripted")
    (bundle / "link").symlink_to("delegate")
    (bundle / "another link").symlink_to("link")
    with KINDS[kind]() as machine:
        keys = target(machine, env={"FAIL_AT": "two", "CRASH_AT": "four", "HANG_AT": "five"})
        project.configure({"device": keys}, timeout="2s")
        run = project.run("--backend", "CpuRef")
        assert {each["name"]: (each["outcome"], each["cause"]) for each in run.results} == {
            "one": ("passed", None),
            "two": ("failed", None),
            "four": ("crashed", "abort"),
            "five": ("timeout", "hang"),
        }
        assert (run.status, run.causes) == (1, [])

        bundles = machine.host_path(keys["workdir"]) / "bundles"
        before = identities(bundles)
        assert project.run("--case", "one").status == 0
        assert identities(bundles) == before != {}


def test_what_every_program_prints_is_left_out_and_the_doctor_names_it(project):
    gtest = project.gtest_bundle()
    project.bundle("scripted")
    with chatty_board() as board:
        env = {"RUN_AT": "one", "RUN": "cat /dev/null", "FAIL_AT": "one"}
        project.configure({"board": target(board, env=env)})
        result = project.run("--case", "one").result("one")
        assert (result["cause"], "ld.so" in result["output"]) == (None, False)
        assert project.farm("exec", "board", "--", "echo", "only this").stdout == "only this\n"
        doctor = project.farm("doctor")
        assert (doctor.status, STALE_PRELOAD in doctor.stdout) == (0, True)

        project.configure({"chatty": target(board), "quiet": target()}, bundle=gtest)
        listed = [project.farm("list", "--target", name).stdout for name in ("chatty", "quiet")]
        assert listed[0].replace("chatty", "quiet").split() == listed[1].split()

        project.configure({"board": target(board, workdir="/dev/null/farm")})
        [problem] = project.run().report["problems"]
        assert "Not a directory" in problem["message"] and "ld.so" not in problem["message"]


@pytest.mark.parametrize("stream", ["1", "2"], ids=["stdout", "stderr"])
def test_an_adb_that_first_replaces_its_server(project, adbd, monkeypatch, stream):
    project.bundle("scripted")
    adb = project.folder / "tools/adb"
    replace_tool(
        adb,
        f'mkdir "$0.restarted" 2>/dev/null && cat >&{stream} <<END\n'
        "adb server version (40) doesn't match this client (41); killing...\n"
        "* daemon started successfully\nEND\n"
        f'exec {adbd.adb_command()[0]} "$@"',
    )
    monkeypatch.setenv("PATH", f"{adb.parent}:{os.environ['PATH']}")
    project.configure({"phone": target(adbd)})
    assert project.run("--case", "one").outcomes == {"one": "passed"}


def test_what_other_apps_log_decides_no_cause(project):
    project.bundle("scripted")
    lines = [
        "I lmkd    : Kill 'com.example.mail' (4242), uid 10123, oom_score_adj 905",
        "E chromium: Out of memory: Killed the renderer",
        'E linker  : library "libads.so" not found',
    ]
    with Android11() as phone:
        log = f"printf '%s\\n' {shlex.join(lines)} >>{phone.LOGCAT}"
        env = {"RUN_AT": "one", "RUN": f"{log}; kill -KILL $PPID"}
        project.configure({"phone": target(phone, env=env)})
        result = project.run("--case", "one").result("one")
    assert (result["outcome"], result["cause"], result["blame"]) == ("crashed", "killed", None)
    assert result["details"]["device_log"] == lines


@pytest.fixture(scope="module")
def phone():
    """glibc's loader stands at the place of Bionic's."""
    with Android11() as phone:
        phone.host_path("/system/bin/linker64").symlink_to(LOADER)
        yield phone


def needing(project, library, folder, *flags):
    """A bundle whose test binary needs a library that lies in `folder` alone."""
    built = compile_cxx([FIXTURES / "empty.cpp"], flags=["-shared"], name=library)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(built, folder)
    main = project.folder / "main.cpp"
    main.write_text('#include <cstdio>\nint main() { puts("started with [doctest] "); }')
    link = ["-Wl,--no-as-needed,--dynamic-linker=/system/bin/linker64", f"-L{built.parent}"]
    program = compile_cxx([main], flags=[*link, f"-l:{library}", *flags])
    shutil.copy(program, project.bundle("scripted") / "delegate/DelegateUnitTests")


def test_mali_s_library_is_found_where_android_keeps_it(project, phone):
    needing(project, "libGLES_mali.so", phone.host_path("/vendor/lib64/egl"))
    project.configure({"phone": target(phone)})
    assert project.farm("exec", "phone", "--", "DelegateUnitTests").stdout.startswith("started")


@pytest.mark.parametrize(("tags", "status"), [("enable", 0), ("disable", 3)])
def test_bionic_honours_a_runpath_and_ignores_an_rpath(project, phone, tags, status):
    flag = f"-Wl,--{tags}-new-dtags,-rpath,/data/own"
    needing(project, "libown.so", phone.host_path("/data/own"), flag)
    project.configure({"phone": target(phone)})
    doctor = project.farm("doctor")
    assert (doctor.status, "needs libown.so" in doctor.stdout) == (status, bool(status))


def test_a_launcher_s_tool_that_the_board_lacks(project):
    project.bundle("scripted")
    with Buildroot() as board:
        project.configure({"board": target(board, launcher=["env", "taskset", "-c", "0"])})
        [problem] = project.run().report["problems"]
    assert (problem["cause"], "has no `taskset`" in problem["message"]) == ("tool-missing", True)


def test_a_library_for_another_cpu_is_seen_with_yocto_s_od(project):
    foreign = compile_cxx([FIXTURES / "empty.cpp"], "linux-aarch64", ["-shared"], name="libown.so")
    binary = project.bundle("scripted") / "delegate/DelegateUnitTests"
    binary.write_bytes(binary.read_bytes().replace(b"libgcc_s.so.1", b"libown.so\0\0\0\0"))
    with Yocto() as board:
        project.configure({"board": target(board, env={"LD_LIBRARY_PATH": str(foreign.parent)})})
        assert "needs libown.so, which is neither" in project.farm("doctor").stdout


def test_the_doctor_says_that_a_workdir_is_in_ram(project):
    (project.bundle("scripted") / "data").write_bytes(bytes(30_000_000))
    size = sum(file.stat().st_size for file in project.folder.rglob("*") if file.is_file())
    volatile = project.folder / "volatile memory"
    volatile.mkdir()
    (project.folder / "tmp").symlink_to(volatile)
    project.configure({"desk": target(workdir=str(project.folder / "tmp/farm"))})
    mount = ["mount", "-t", "tmpfs", "none", volatile]
    command = with_private_mounts([mount], [sys.executable, "-m", "farm", "doctor"])
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    said = " ".join(done.stdout.split())
    assert done.returncode == 0
    assert f"The workdir is in RAM. The bundles will take {size / 1e6:.0f} MB of the " in said

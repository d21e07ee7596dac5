"""Stacks from logcat, over a real adbd. debuggerd and logcat are stand-ins."""

import shutil

import pytest

from tests.lab.compilers import compile_cxx
from tests.lab.quirks import Android11
from tests.project import FIXTURES
from tests.runs.crashing import in_library, lay_out


@pytest.fixture(scope="module")
def phone():
    with Android11() as phone:
        yield phone


def test_each_crash_gets_its_own_dump_with_lines_and_blame(project, phone):
    lay_out(project, phone, env={"LD_PRELOAD": "{bundle}/debuggerd.so"})
    flags = ["-shared", "-fPIC"]
    debuggerd = compile_cxx([FIXTURES / "debuggerd.cpp"], flags=flags, name="debuggerd.so")
    shutil.copy(debuggerd, project.folder / "bundle")

    run = project.run("--case", "null read,hang")

    assert in_library(run.result("null read")) == ("kernels::read(int const*)", 7)
    assert in_library(run.result("hang")) == ("kernels::wait_for_gpu()", 8)
    assert run.result("null read")["blame"] == "delegate"


def test_another_app_s_dump_is_never_taken(project, phone):
    line = "01-14 03:15:00.000  9  9 F DEBUG   : "
    phone.host_path(phone.LOGCAT).write_text(
        f"{line}pid: 7, tid: 7, name: app  >>> com.example <<<\n{line}  #00 pc 0010  /libapp.so\n"
    )
    lay_out(project, phone)

    [result] = project.run("--case", "null read").results

    assert result["outcome"] == "crashed"
    assert result["details"]["no_backtrace"].startswith("logcat has no crash dump")

"""A bundle whose library crashes and hangs, and what its stacks should say."""

import shutil

from tests.lab.compilers import build_doctest, compile_cxx
from tests.lab.host import program
from tests.project import FIXTURES, NATIVE, target

LIBRARY = "libarmnnDelegate.so"


def lay_out(project, machine=None, platform=NATIVE, backtraces=9, **keys):
    program("gdb-multiarch", "gdb-multiarch")
    flags = ["-g", "-shared", "-fPIC", f"-Wl,-soname,{LIBRARY}"]
    library = compile_cxx([FIXTURES / "crashing/library.cpp"], platform, flags, LIBRARY)
    binary = build_doctest([FIXTURES / "crashing/cases.cpp"], platform, flags=[str(library)])
    (project.folder / "bundle").mkdir()
    for file in (library, binary):
        shutil.copy(file, project.folder / "bundle")
    project.configure(
        {"board": target(machine, platform, **keys)},
        bundle={"path": "bundle"},
        backtraces=backtraces,
        overrides=[{"when": {"name": "*hang"}, "timeout": "0.5s"}],
    )


def in_library(result):
    """The function and the line of the innermost frame in the library."""
    assert "backtrace" in result["details"], result["details"]
    frame = next(each for each in result["details"]["backtrace"] if each["library"] == LIBRARY)
    assert frame["file"].endswith("library.cpp")
    return frame["function"], frame["line"]


def check_each_kind(project):
    run = project.run("--suite", "Others")
    assert run.outcomes == {"in a thread": "crashed", "abort": "crashed", "hang": "timeout"}
    assert {result["name"]: in_library(result) for result in run.results} == {
        "in a thread": ("kernels::read", 7),
        "hang": ("kernels::wait_for_gpu", 8),
        "abort": ("kernels::give_up", 9),
    }
    return run

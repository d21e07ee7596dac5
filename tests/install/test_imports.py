"""What the source imports, against what an install has. The dev extra would hide any gap."""

import ast
import sys
from functools import cache

from packaging.utils import canonicalize_name

from tests.install.plain import PROJECT, ROOT, names_of

MODEL_LIBRARIES = {"numpy", "ai_edge_litert"}
FETCHED = {*MODEL_LIBRARIES, "rattler"}
PACKAGE_OF = {"_pytest": "pytest", "elftools": "pyelftools", "yaml": "pyyaml"}
IN_A_FETCHED_RUNTIME = {"farm.models.runners.runner", "farm.demo.run_models"}
LINUX_ONLY = {
    *("posix_fallocate", "posix_fadvise", "fdatasync", "pipe2", "memfd_create", "pidfd_open"),
    *("sched_getaffinity", "sched_setaffinity", "prctl", "prlimit", "epoll", "eventfd"),
    *("getxattr", "setxattr", "copy_file_range", "getrandom", "waitid", "O_PATH", "O_TMPFILE"),
    *("TCP_QUICKACK", "TCP_KEEPIDLE", "TCP_USER_TIMEOUT", "SO_PEERCRED", "CLOCK_BOOTTIME"),
}


@cache
def modules():
    files = (file.relative_to(ROOT) for file in (ROOT / "farm").rglob("*.py"))
    by_name = {".".join(f.with_suffix("").parts).removesuffix(".__init__"): f for f in files}
    return {
        name: ast.parse((ROOT / file).read_text())
        for name, file in by_name.items()
        if name not in IN_A_FETCHED_RUNTIME
    }


@cache
def nodes_of(module):
    return list(ast.walk(modules()[module]))


def imported_by(nodes):
    """The modules that these statements load, with the packages above them."""
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}


def test_the_declared_packages_are_the_imported_ones():
    imported = {name for module in modules() for name in imported_by(nodes_of(module))}
    foreign = {name for name in imported if "." not in name} - sys.stdlib_module_names - {"farm"}
    needed = {canonicalize_name(PACKAGE_OF.get(name, name)) for name in foreign - FETCHED}
    extras = PROJECT["optional-dependencies"]
    declared = names_of([*PROJECT["dependencies"], *extras["lab"], *extras["pytest"]])
    assert needed == declared - {"pip", "numpy"}  # pip is run, and NumPy is mostly fetched.


def test_the_model_libraries_are_provided_before_they_are_imported():
    at_the_top = {name: imported_by(tree.body) for name, tree in modules().items()}
    needy = set(MODEL_LIBRARIES)
    while more := {name for name, its in at_the_top.items() if its & needy} - needy:
        needy |= more
    entrances = ("farm.cli", "farm.api", "farm.plugin", "farm.server", "farm.worker", "farm.client")
    assert [name for name in needy if name.startswith(entrances)] == []

    def comes_too_soon(function):
        for statement in function.body:
            if isinstance(statement, ast.FunctionDef):
                continue  # It has a turn of its own.
            if imported_by(ast.walk(statement)) & needy:
                return True
            if "provide_model_libraries()" in ast.unparse(statement):
                break
        return False

    unprovided = [
        f"{module}.{node.name}"
        for module in modules().keys() - needy
        if imported_by(nodes_of(module)) & needy
        for node in nodes_of(module)
        if isinstance(node, ast.FunctionDef) and comes_too_soon(node)
    ]
    assert unprovided == ["farm.fetching.packages.provide_model_libraries"]


def test_only_what_needs_linux_makes_calls_that_only_linux_has():
    users = {
        module
        for module in modules()
        for node in nodes_of(module)
        if isinstance(node, ast.Attribute) and node.attr in LINUX_ONLY
    }
    assert users == {
        # These run Debian's or conda-forge's programs for Linux, and say so elsewhere.
        *("farm.boards.board", "farm.boards.emulator", "farm.demo.armnn.building"),
        "farm.server.temporal.embedded",
        "farm.targets.ssh.fabric_link",  # It asks first.
    }

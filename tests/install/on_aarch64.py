"""farm itself on Debian's Python for aarch64, under qemu-user. It is too slow for CI.

Run it with `python3 scripts/dev.py test -n0 tests/install/on_aarch64.py`.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from farm.debian import Apt, unpack
from tests.demo.delegates import example_delegate
from tests.install.plain import ROOT
from tests.lab import host
from tests.models.networks import chain
from tests.project import NATIVE, target

TOOLS = """
import platform, subprocess, sys
from farm.demo.toolchains import doctest_header
from farm.fetching import provide_uv

print(platform.machine(), doctest_header(print).name)
print(subprocess.check_output([*sys.argv[1:], provide_uv(), "--version"], text=True))
"""


@pytest.fixture(scope="module")
def qemu(tmp_path_factory):
    """With a root that holds Python."""
    root = tmp_path_factory.mktemp("arm64")
    with Apt("bookworm", "arm64", print) as apt:
        unpack(apt.download_closure(["python3.11", "libstdc++6"]), root)
    return [str(host.program("qemu-aarch64-static", "qemu-user-static")), "-L", str(root)]


@pytest.fixture(scope="module")
def python(qemu, tmp_path_factory):
    """That of a plain install. It is a script, so that it can start itself with no binfmt_misc."""
    venv, root = tmp_path_factory.mktemp("venv"), qemu[-1]
    (venv / "pyvenv.cfg").write_text(f"home = {root}/usr/bin\n")
    script = venv / "bin/python"
    script.parent.mkdir()
    command = shlex.join([*qemu, "-0", str(script), f"{root}/usr/bin/python3.11"])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    host.run(
        *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable),
        *("--python-platform=aarch64-manylinux_2_36", "--python-version=3.11"),
        *("--constraint", ROOT / "constraints.txt", "--compile-bytecode"),
        *("--target", venv / "lib/python3.11/site-packages", ROOT),
    )
    return script


def run(command, folder):
    env = {**os.environ, "FARM_CACHE": str(folder / "cache")}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_it_gives_the_verdicts_that_x86_64_gives(python, project, sshd):
    bundle = project.bundle("unit_tests")
    shutil.copy(example_delegate(NATIVE, "wrong-tanh"), bundle)
    (project.folder / "right.tflite").write_bytes(chain(5))
    (project.folder / "wrong.tflite").write_bytes(chain(5, odd_one="TANH", at=2))
    project.configure(
        {"board": target(sshd, backends=["CpuRef"])},
        models=["*.tflite"],
        delegate="libexample.so",
        overrides=[{"when": {"kind": "model"}, "runtime": sys.executable}],
    )
    native = project.run()
    assert (native.outcomes["right"], native.outcomes["wrong"]) == ("passed", "failed")

    reports = ("--json", "arm.json", "--html", "arm.html", "--junit", "arm.xml")
    emulated = run([python, "-m", "farm", "run", *reports], project.folder)
    assert emulated.returncode == native.status, emulated.stderr
    assert "Fetching numpy" in emulated.stderr
    results = json.loads((project.folder / "arm.json").read_text())["results"]
    assert {each["name"]: each["outcome"] for each in results} == native.outcomes
    [wrong] = [each for each in results if each["name"] == "wrong"]
    assert wrong["details"]["first_bad_op"] == {"index": 2, "name": "TANH"}


def test_the_tools_that_it_fetches_run(python, qemu, tmp_path):
    done = run([python, "-c", TOOLS, *qemu], tmp_path)
    assert "aarch64 doctest.h" in done.stdout, done.stderr
    assert "aarch64-unknown-linux" in done.stdout, done.stderr

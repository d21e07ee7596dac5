"""The lab of `farm demo --armnn`, and what its cases say when farm has no part in it."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

from farm.boards import Board
from farm.core.errors import RuntimeFault
from farm.debian import no_progress
from farm.demo.armnn.lab import create_armnn_lab
from tests.lab.host import Unavailable, program
from tests.project import Finished, Project

BUNDLE = "builds/linux-aarch64/tflite-2.14"


@contextmanager
def needing_debian() -> Iterator[None]:
    try:
        yield
    except RuntimeFault as fault:
        if fault.cause != "debian-unavailable":
            raise
        raise Unavailable(str(fault)) from fault


@contextmanager
def real_lab(folder, only=None) -> Iterator[Project]:
    with needing_debian():
        create_armnn_lab(folder, no_progress, only)
    try:
        yield Project(folder)
    finally:
        Board(folder / "board").cut_power()


def qemu_target(root, backend: str) -> dict:
    """The keys of a target that runs programs under qemu-user, with the libraries in `root`."""
    qemu = program("qemu-aarch64-static", "qemu-user-static")
    return {
        "transport": "local",
        "platform": "linux-aarch64",
        "backends": [backend],
        "launcher": [str(qemu), "-cpu", "cortex-a72", "-L", str(root)],
    }


def verdicts(run: Finished) -> list[tuple[str, str, str]]:
    """Each suite, name and outcome. It is no dict, since Arm NN has cases of the same name."""
    return sorted((result["suite"], result["name"], result["outcome"]) for result in run.results)


def verdicts_alone(lab: Project, doctest_filter: str) -> list[tuple[str, str, str]]:
    """Likewise, for each case that the filter selects, from a process of its own."""
    archive = subprocess.check_output(["tar", "-cC", lab.folder / BUNDLE, "."])
    _on_board(lab, "mkdir -p /tmp/alone && tar -xC /tmp/alone", archive)
    binary = (
        f"LD_LIBRARY_PATH=/tmp/alone /tmp/alone/DelegateUnitTests {shlex.quote(doctest_filter)}"
    )
    cases = ElementTree.fromstring(_on_board(lab, f"{binary} -ltc -r=xml")).findall("TestCase")
    printed = _on_board(
        lab,
        f"for n in $(seq {len(cases)}); do"
        f'  {binary} --first=$n --last=$n --duration 2>&1; echo "exit status $?"; done',
    )
    endings = re.findall(r"(.*?)exit status (\d+)\n", printed, re.DOTALL)
    return sorted(
        (case.get("testsuite", ""), case.get("name"), _outcome(case.get("name"), *ending))
        for case, ending in zip(cases, endings, strict=True)
    )


def _outcome(name: str, output: str, status: str) -> str:
    if int(status) > 128:
        return "crashed"
    assert re.findall(r"^[\d.]+ s: (.*)", output, re.MULTILINE) == [name], output
    return "passed" if status == "0" else "failed"


def _on_board(lab: Project, script: str, stdin: bytes = b"") -> str:
    ssh = [program("ssh", "openssh-client"), "-F", lab.folder / "board/ssh_config", "rpi4"]
    return subprocess.check_output([*ssh, script], input=stdin).decode(errors="replace")

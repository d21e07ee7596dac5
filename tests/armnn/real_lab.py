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


def verdicts(run: Finished) -> dict[tuple[str, str], str]:
    """By suite and name."""
    found = {(result["suite"], result["name"]): result["outcome"] for result in run.results}
    assert len(found) == len(run.results)
    return found


def verdicts_alone(lab: Project, doctest_filter: str) -> dict[tuple[str, str], str]:
    """Likewise, for each case that a filter selects, from a process of its own."""
    archive = subprocess.check_output(["tar", "-cC", lab.folder / BUNDLE, "."])
    _on_board(lab, "mkdir -p /tmp/alone && tar -xC /tmp/alone", archive)
    enter = "cd /tmp/alone && export LD_LIBRARY_PATH=$PWD"
    listing = _on_board(
        lab, f"{enter} && ./DelegateUnitTests -ltc -r=xml {shlex.quote(doctest_filter)}"
    )
    cases = [
        (case.get("testsuite", ""), case.get("name"))
        for case in ElementTree.fromstring(listing).iter("TestCase")
    ]
    script = [enter]
    for suite, name in cases:
        command = shlex.join(["./DelegateUnitTests", f"-ts={suite}", f"-tc={name}"])
        script.append(f'{command} </dev/null 2>&1; echo "exit status $?"')
    printed = _on_board(lab, "sh", "\n".join(script).encode())
    outputs = re.findall(r"(.*?)exit status (\d+)\n", printed, re.DOTALL)
    return {case: _verdict(*output) for case, output in zip(cases, outputs, strict=True)}


def _verdict(output: str, status: str) -> str:
    if int(status) > 128:
        return "crashed"
    assert re.search(r"test cases: +1 \|", output), output
    return "passed" if status == "0" else "failed"


def _on_board(lab: Project, script: str, stdin: bytes = b"") -> str:
    ssh = [program("ssh", "openssh-client"), "-F", lab.folder / "board/ssh_config", "rpi4"]
    return subprocess.check_output([*ssh, script], input=stdin).decode(errors="replace")

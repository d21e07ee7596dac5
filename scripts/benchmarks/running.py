"""Running cases on one device."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.benchmarks.setting import by_hand, configure
from scripts.benchmarks.timing import FARM, Took, against, in_turn, timed
from tests.demo.delegates import example_delegate
from tests.lab import Sshd
from tests.lab.host import program
from tests.lab.proxy import Proxy
from tests.models.networks import chain
from tests.project import Project, target

CRASHING = {"CASES": 200, "CRASH_EVERY": 4}
_CTEST_FAILED = 8


def overhead(folder: Path, repeats: int) -> str:
    return _beside_ssh(folder, repeats, "600 cases of 20 ms", {"CASES": 600, "MS": 20})


def flood(folder: Path, repeats: int) -> str:
    return _beside_ssh(folder, repeats, "a case that prints 200 MB", {"CASES": 1, "PRINT_MB": 200})


def crashes(folder: Path, repeats: int) -> str:
    lines = []
    with Sshd() as sshd, ctest_over_ssh(folder, sshd) as ctest:
        for slots in (1, 2):
            configure(folder, sshd, CRASHING, slots=slots)
            ours = timed([*FARM, "run"], folder, 1)
            ours()
            farm, peer = in_turn(repeats, ours, ctest(slots))
            line = against(f"200 cases, 50 crashing, {slots} at once", farm, "ctest", peer)
            lines.append(f"{line}, or {peer.seconds / farm.seconds:.1f} times as fast")
    return "\n".join(lines)


@contextmanager
def ctest_over_ssh(
    folder: Path, sshd: Sshd, proxy: Proxy | None = None
) -> Iterator[Callable[[int], Callable[[], Took]]]:
    """Gives ctest's run of the crashing cases, by its number of slots, on one shared connection."""
    ssh, *options, _ = sshd.shell_command("")
    if proxy:  # The first value of an option wins.
        port, known_hosts = proxy.settings["port"], proxy.settings["known_hosts"]
        options = [f"-p{port}", f"-oUserKnownHostsFile={known_hosts}", *options]
    shared = [ssh, f"-oControlPath={folder}/socket", *options]
    # With `exit`, a crash is a status, as it is for farm.
    remote = (f"{by_hand(folder, CRASHING)} -tc=Case{n}_*; exit $?" for n in range(200))
    tests = (" ".join(f"[[{word}]]" for word in [*shared, each]) for each in remote)
    listed = (f"add_test(case{n} {test})\n" for n, test in enumerate(tests))
    (folder / "CTestTestfile.cmake").write_text("".join(listed))
    subprocess.run([ssh, "-fNM", *shared[1:]], check=True)
    try:
        yield lambda slots: timed([program("ctest", "cmake"), f"-j{slots}"], folder, _CTEST_FAILED)
    finally:
        subprocess.run([ssh, "-Oexit", *shared[1:]], capture_output=True)


def start(folder: Path, repeats: int) -> str:
    libraries = "import click, fabric, pydantic.main, yaml, os; os._exit(0)"
    scripts = (timed([sys.executable, "-c", code], folder) for code in ("pass", libraries))
    ours, bare, imports = in_turn(7 * repeats, timed([*FARM, "--help"], folder), *scripts)
    figures = f"{ours.seconds * 1000:.0f} ms, python -c pass {bare.seconds * 1000:.0f} ms"
    return (
        f"farm --help: {figures}, {ours.seconds / bare.seconds:.1f} x\n"
        f"importing only click, fabric, pydantic and PyYAML: {imports}"
    )


def locating(folder: Path, repeats: int) -> str:
    (folder / "bundle").mkdir()
    shutil.copy(example_delegate(fault="wrong-tanh"), folder / "bundle")
    (folder / "net.tflite").write_bytes(chain(200, odd_one="TANH", at=190))
    project = Project(folder)
    project.configure(
        {"desktop": target(backends=["CpuRef"])},
        tflite=["2.9"],
        bundle={"path": "bundle", "tests": []},
        delegate="libexample.so",
        models=["net.tflite"],
    )
    located = project.run().result("net")["details"]["first_bad_op"]
    [took] = in_turn(repeats, timed([*FARM, "run"], folder, 1))
    return f"locating in a model of 200 operators: {took}, and it names {located}"


def _beside_ssh(folder: Path, repeats: int, work: str, env: dict) -> str:
    with Sshd() as sshd:
        configure(folder, sshd, env)
        timed([*FARM, "run", "--case", "Case0_*"], folder)()
        bare = timed(sshd.shell_command(by_hand(folder, env)), folder)
        ours, theirs = in_turn(repeats, timed([*FARM, "run"], folder), bare)
    return against(work, ours, "bare ssh", theirs)

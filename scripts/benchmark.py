"""Time farm beside its peers over the loopback lab, as ratios of medians of whole processes."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.benchmarks.year import year
from tests.demo.delegates import example_delegate
from tests.lab import Sshd
from tests.lab.browser import report_opening
from tests.lab.compilers import build_doctest
from tests.models.networks import chain
from tests.project import Project, target

FARM = [sys.executable, "-m", "farm"]


@dataclass
class Measured:
    seconds: float
    megabytes: float


def measure(command: Sequence[str], folder: Path, status: int = 0) -> Measured:
    # An installed farm has its bytecode.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=quiet, stderr=quiet)
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    if process.returncode != status:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return Measured(time.perf_counter() - start, usage.ru_maxrss / 1024)


def median_seconds(runs: Sequence[Measured]) -> float:
    return statistics.median(run.seconds for run in runs)


def overhead(folder: Path, repeats: int) -> str:
    source = folder / "naps.cpp"
    cases = (f'TEST_CASE("Nap{n}_CpuRef_Test") {{ usleep(20000); }}' for n in range(600))
    source.write_text("\n".join(["#include <doctest/doctest.h>", "#include <unistd.h>", *cases]))
    (folder / "bundle").mkdir()
    binary = shutil.copy(build_doctest([source]), folder / "bundle")
    with Sshd() as sshd:
        Project(folder).configure({"board": target(sshd)}, bundle={"path": "bundle"})
        measure([*FARM, "run", "--case", "Nap0_*"], folder)
        pairs = [
            (measure([*FARM, "run"], folder), measure(sshd.shell_command(str(binary)), folder))
            for _ in range(repeats)
        ]
    ours, bare = (median_seconds(runs) for runs in zip(*pairs, strict=True))
    memory = max(run.megabytes for run, _ in pairs)
    return (
        f"600 cases of 20 ms over SSH, warm: farm {ours:.2f} s in {memory:.0f} MB, "
        f"bare ssh {bare:.2f} s, {ours / bare:.3f} x"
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
    seconds = median_seconds([measure([*FARM, "run"], folder, 1) for _ in range(repeats)])
    return f"locating in a model of 200 operators: {seconds:.1f} s, and it names {located}"


BENCHMARKS = {"overhead": overhead, "locating": locating, "year": year, "page": report_opening}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else BENCHMARKS:
        with TemporaryDirectory(prefix="farm-benchmark-") as scratch:
            print(BENCHMARKS[name](Path(scratch), arguments.repeats), flush=True)

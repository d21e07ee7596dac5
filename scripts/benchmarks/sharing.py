"""One cell on many devices, beside the ideal. They are workdirs behind one sshd."""

import fcntl
import shutil
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from scripts.benchmarks.setting import configure
from scripts.benchmarks.timing import FARM, Watch, cpu_seconds, timed
from tests.lab import Sshd
from tests.project import eventually


class Shared(NamedTuple):
    start_up: float
    """Seconds until every device is in its first case."""
    seconds: float
    """From then until the last case ends."""
    cpu: float
    """The controller's, in that time."""
    megabytes: float


def fleet(folder: Path, repeats: int) -> str:
    lines = []
    for count in (8, 32, 100):
        took = _share(folder, repeats, ["even"] * count, {"CASES": 32 * count, "MS": 250})
        lines.append(
            f"{count} devices, 32 cases of 250 ms each: {8 / took.seconds:.0%} of the ideal, "
            f"in {took.megabytes:.0f} MB, after {took.start_up:.1f} s of start-up, "
            f"with the controller at {took.cpu / took.seconds:.0%} of a core"
        )
    return "\n".join(lines)


def uneven(folder: Path, repeats: int) -> str:
    devices, env = ["even"] * 4 + ["slow"] * 4, {"CASES": 400, "MS": 100, "UNEVEN": 1}
    ideal = (390 + 10 * 20) * 0.1 / (4 + 4 / 2)
    first, later = (_share(folder, repeats, devices, env, warm) for warm in (False, True))
    return (
        f"uneven cases and devices: {ideal / later.seconds:.0%} of the ideal, "
        f"and {ideal / first.seconds:.0%} with no stored durations"
    )


def saturation(folder: Path, repeats: int) -> str:
    """The cases are short, so that few devices are enough to keep the controller busy."""
    lines = []
    for count in (4, 8, 16, 32):
        took = _share(folder, repeats, ["even"] * count, {"CASES": 10_000, "MS": 4})
        lines.append(
            f"{count} devices, cases of 4 ms: {10_000 / took.seconds:.0f} cases a second, "
            f"with the controller at {took.cpu / took.seconds:.0%} of a core"
        )
    return "\n".join(lines)


def _share(folder: Path, repeats: int, kinds: list[str], env: dict, warm: bool = False) -> Shared:
    gate, state = folder / "gate", folder / ".farm"
    with Sshd() as sshd:
        devices = [{"workdir": f"{sshd.new_workdir()}-{kind}"} for kind in kinds]
        configure(folder, sshd, env | {"GATE": str(gate)}, devices=devices)
        runs = []
        for _ in range(repeats):
            shutil.rmtree(state, ignore_errors=True)
            if warm:
                gate.touch()
                timed([*FARM, "run"], folder)()
            runs.append(_gated_run(folder, gate, len(kinds)))
    return Shared(*map(median, zip(*runs, strict=True)))


def _gated_run(folder: Path, gate: Path, devices: int) -> Shared:
    with gate.open("wb") as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        started, farm = time.time(), Watch([*FARM, "run"], folder)
        eventually(lambda: gate.stat().st_size >= devices, 120)
        opened, cpu_before = time.time(), cpu_seconds(farm.pid)
    took = farm.took()
    seconds = gate.stat().st_mtime - opened
    return Shared(opened - started, seconds, took.cpu - cpu_before, took.megabytes)

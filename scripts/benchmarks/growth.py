"""A run with ten times the cases, the devices or the stored runs, beside the usual one."""

from pathlib import Path

from scripts.benchmarks.setting import configure
from scripts.benchmarks.timing import FARM, Took, in_turn, timed
from scripts.benchmarks.year import build_year
from tests.lab import Sshd
from tests.project import Project


def growth(folder: Path, repeats: int) -> str:
    with Sshd() as sshd:

        def run(cases: int = 600, devices: int = 1, nights: int = 0) -> Took:
            here = folder / f"{cases}-{devices}-{nights}"
            workdirs = [{"workdir": sshd.new_workdir()} for _ in range(devices)]
            configure(here, sshd, {"CASES": cases, "MS": 100 * (devices > 1)}, devices=workdirs)
            if nights:
                build_year(here / ".farm", nights)
                with (here / "farm.yaml").open("a") as config:
                    config.write("keep: {run_days: 36500}\n")
            command = timed([*FARM, "run", "--html", "report.html"], here)
            command()
            return in_turn(repeats, command)[0]

        pairs = {
            "600 to 6,000 empty cases": (run(), run(cases=6000)),
            "8 to 80 devices, with 20 cases of 100 ms each": (run(160, 8), run(1600, 80)),
            "36 to 360 stored nights": (run(nights=36), run(nights=360)),
        }
    return "\n".join(
        f"{work}: {usual} to {large}, {large.seconds / usual.seconds:.1f} x; "
        f"{usual.megabytes:.0f} to {large.megabytes:.0f} MB"
        for work, (usual, large) in pairs.items()
    )


def failures(folder: Path, repeats: int) -> str:
    """Each retry is a process that registers every case, so the run is cut off among them."""
    with Sshd() as sshd:
        configure(folder, sshd, {"CASES": 50_000, "FAIL": 1})
        with (folder / "farm.yaml").open("a") as config:
            config.write("retries: 1\n")
        took = timed([*FARM, "run", "--deadline", "60s"], folder, 1)()
    results = Project(folder).stored().results
    retried = sum(len(each["attempts"]) > 1 for each in results)
    return f"{len(results):,} failing cases, {retried:,} of them retried: {took.megabytes:.0f} MB"

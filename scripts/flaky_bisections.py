"""Count how often `farm bisect` puts a flaky failure on the right build, out of 32.

The seeded searches run the real judge on drawn outcomes. The real ones run the command on bundles
of a binary that fails by chance, one time in three.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.bisecting.histories import COMMITS, breaking_bundle, seeded_search
from tests.project import Project, target

RATES = [(1, 0), (0.8, 0), (1 / 3, 0), (0.1, 0), (1, 0.2), (1 / 3, 0.02)]
"""How often a bad build fails, and a good one."""


def count_seeded(searches: int) -> None:
    for bad_rate, good_rate in RATES:
        made = [seeded_search(seed, bad_rate, good_rate) for seed in range(searches)]
        right = sum(each.found == each.culprit for each in made)
        unanswered = sum(each.found is None for each in made)
        print(
            f"bad {bad_rate:.0%}, good {good_rate:.0%}: {right} right, "
            f"{searches - right - unanswered} wrong, {unanswered} without an answer, "
            f"a median of {median(each.runs for each in made):.0f} runs",
            flush=True,
        )


def real_search_is_right(seed: int) -> bool:
    culprit = random.Random(seed).randrange(1, COMMITS)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.configure({"board": target()})
        bundles = [
            breaking_bundle(Path(folder, f"{n}"), First=f"check {(n >= culprit) / 3}")
            for n in range(COMMITS)
        ]
        done = project.farm("bisect", "--case", "First", "--format", "json", "--bundles", *bundles)
        return bool(json.loads(done.stdout)["first_bad"] == str(bundles[culprit]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeded", type=int, default=1000, help="searches for each pair of rates")
    parser.add_argument("--real", type=int, default=20, help="searches with the real binary")
    arguments = parser.parse_args()
    if arguments.seeded:
        count_seeded(arguments.seeded)
    if arguments.real:
        right = sum(map(real_search_is_right, range(arguments.real)))
        print(f"real: {right} of {arguments.real} right")


if __name__ == "__main__":
    main()

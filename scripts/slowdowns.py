"""Count false alarms and missed slowdowns, in real runs of farm with the other cores kept busy.

Each trial is two runs with new bundles: a nightly that does the same work as before, and a pull
request that does 1.25 times the work.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.project import Project
from tests.runs.slowing import SlowingLab

WAYS = {"in_turn": {}, "spread": {"keep": {"bundle_days": 0}}}
"""Each with the config that leads to it. A device that keeps no old bundle cannot run it again."""
RUNS = {
    "unchanged": (1, ["--label", "nightly"]),
    "slowed": (1.25, ["--label", "change", "--baseline", "nightly"]),
}
NIGHTS_BEFORE = 5
MOST_FALSE_ALARMS, LEAST_CAUGHT = 0.01, 0.95


@contextmanager
def other_cores_busy() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(max(len(os.sched_getaffinity(0)) - 1, 1)):
            spinner = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(spinner.kill)
        yield


def count(way: str, trials: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        lab = SlowingLab(Project(Path(folder)))
        lab.configure(**WAYS[way])
        for _ in range(NIGHTS_BEFORE):
            lab.run(1, "--label", "nightly")
        for trial in range(1, trials + 1):
            for kind, (work, arguments) in RUNS.items():
                run = lab.run(work, *arguments, "--fail-on", "slower")
                result = run.result("net")
                is_alarm = "slower" in result["flags"]
                made = result["details"]["speed"]["comparisons"]
                if (run.status == 1) != is_alarm or any(each["way"] != way for each in made):
                    sys.exit(f"This run is no trial of {way}:\n{run.stdout}{run.stderr}{made}")
                counts[f"{kind} alarms"] += is_alarm
                counts[f"{kind} suspected"] += bool(made)
                verdict = "right" if is_alarm == (kind == "slowed") else "WRONG"
                found = "".join(f", {each['finding']} at {each['ratio']:.2f}" for each in made)
                print(f"{way} {trial}, {kind}: {verdict}{found}", file=sys.stderr)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="how many for each way")
    parser.add_argument("--way", choices=WAYS, action="append", help="of confirming a slowdown")
    arguments = parser.parse_args()
    ways, trials, holds = arguments.way or list(WAYS), arguments.trials, True
    # Side by side takes less time, and each way is further noise to the other.
    with other_cores_busy(), ThreadPoolExecutor() as pool:
        for way, counts in zip(ways, pool.map(partial(count, trials=trials), ways), strict=True):
            false_alarms, caught = counts["unchanged alarms"], counts["slowed alarms"]
            print(
                f"{way}: {false_alarms} false alarms in {trials} unchanged runs, of which "
                f"{counts['unchanged suspected']} were timed again. Caught {caught} of {trials} "
                "slowdowns."
            )
            holds &= false_alarms <= MOST_FALSE_ALARMS * trials and caught >= LEAST_CAUGHT * trials
    sys.exit(not holds)

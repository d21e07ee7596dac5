"""Count false alarms and missed slowdowns, in real runs of farm with the other cores kept busy.

Each trial is two runs with new bundles: a nightly that does the same work as before, and a pull
request that does 1.25 times the work.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.project import Project
from tests.runs.slowing import SlowingLab

WAYS = {"in_turn": {}, "spread": {"keep": {"bundle_days": 0}}}
"""Each with the config that leads to it. A device that keeps no old bundle cannot run it again."""
SLOWDOWN = 1.25
NIGHTS_BEFORE = 5
MOST_FALSE_ALARMS, LEAST_CAUGHT = 0.01, 0.95


@contextmanager
def other_cores_busy() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(max(len(os.sched_getaffinity(0)) - 1, 1)):
            spinner = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(spinner.kill)
        yield


def count(lab: SlowingLab, way: str, trials: int) -> Counter[str]:
    lab.configure(**WAYS[way])
    for _ in range(NIGHTS_BEFORE):
        lab.run(1, "--label", "nightly")
    counts: Counter[str] = Counter()
    for trial in range(trials):
        for kind, work, arguments in (
            ("unchanged", 1, ["--label", "nightly"]),
            ("slowed", SLOWDOWN, ["--label", "change", "--baseline", "nightly"]),
        ):
            run = lab.run(work, *arguments, "--fail-on", "slower")
            result = run.result("net")
            is_alarm, made = "slower" in result["flags"], result["details"]["speed"]["comparisons"]
            if run.status != is_alarm or any(each["way"] != way for each in made):
                sys.exit(f"This run is no trial of {way}:\n{run.stdout}{run.stderr}{made}")
            counts[f"{kind} alarms"] += is_alarm
            counts[f"{kind} suspected"] += bool(made)
            if is_alarm != (kind == "slowed"):
                print(f"{way}, trial {trial + 1}, {kind}: wrong, after {made}", flush=True)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="how many for each way")
    parser.add_argument("--way", choices=WAYS, action="append", help="of confirming a slowdown")
    arguments = parser.parse_args()
    trials, holds = arguments.trials, True
    for way in arguments.way or WAYS:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder, other_cores_busy():
            counts = count(SlowingLab(Project(Path(folder))), way, trials)
        false_alarms, caught = counts["unchanged alarms"], counts["slowed alarms"]
        print(
            f"{way}: {false_alarms} false alarms in {trials} unchanged runs, of which "
            f"{counts['unchanged suspected']} were looked into. Caught {caught} of {trials} "
            f"slowdowns. It took {time.monotonic() - started:.0f} s.",
            flush=True,
        )
        holds &= false_alarms <= MOST_FALSE_ALARMS * trials and caught >= LEAST_CAUGHT * trials
    sys.exit(not holds)

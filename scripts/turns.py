"""Count the round trips of a warm run. Unlike a timing, the count holds on a busy machine."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.benchmarks.round_trips import crashing, few, lab_for, models

WORK = {each.__name__: each for each in (few, crashing, models)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=WORK)
    parser.add_argument("--adb", action="store_true", help="to a phone through `via`")
    parser.add_argument("--trace", action="store_true", help="show the scripts of each turn")
    arguments = parser.parse_args()
    with (
        TemporaryDirectory(prefix="farm-turns-") as scratch,
        lab_for(Path(scratch), WORK[arguments.work], adb=arguments.adb) as lab,
    ):
        print(f"{lab.count(arguments.trace):g} round trips")

"""Run the engine under the simulator, for many seeds or for one."""

import argparse
import gc
import sys
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.simulator.scenarios import draw_many_crashes, draw_scenario, draw_unlike_siblings
from tests.simulator.simulation import World, failure_of


def replay(draw, seed):
    world = World(seed, draw)
    try:
        world.simulate()
    finally:
        print(world.trace(), flush=True)


def try_seed(draw, seed):
    began = time.process_time()
    return failure_of(seed, draw), time.process_time() - began


def try_seeds(draw, seeds, jobs):
    """Gives how many failed. Only the first has its whole trace printed."""
    counts = Counter()
    gc.freeze()  # Else each collection goes through all that was imported.
    with Pool(jobs) as pool:
        tried = pool.imap(partial(try_seed, draw), seeds, 100)
        for seed, (failure, seconds) in zip(seeds, tried, strict=True):
            counts.update(done=1, seconds=seconds)
            if failure:
                print(f"seed {seed}: {failure.splitlines()[-2]}" if counts["failed"] else failure)
                counts.update(failed=1)
            if counts["done"] % 10_000 == 0 or counts["done"] == len(seeds):
                each = 1000 * counts["seconds"] / counts["done"]
                print(
                    f"{counts['done']} seeds, {counts['failed']} failed, {each:.1f} ms of CPU each",
                    flush=True,
                )
    return counts["failed"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100_000, help="how many to try")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print this seed's trace")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--siblings", action="store_true", help="draw labs with ailing devices")
    kinds.add_argument("--crashes", action="store_true", help="draw binaries that crash often")
    arguments = parser.parse_args()
    draw = draw_scenario
    if arguments.siblings:
        draw = draw_unlike_siblings
    elif arguments.crashes:
        draw = draw_many_crashes
    if arguments.replay is None:
        seeds = range(arguments.first, arguments.first + arguments.seeds)
        sys.exit(bool(try_seeds(draw, seeds, arguments.jobs)))
    replay(draw, arguments.replay)

"""Time farm beside its peers over the loopback lab, as ratios of medians of whole processes."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.benchmarks import (
    deploying,
    growth,
    lab_hosts,
    page,
    results,
    round_trips,
    running,
    serving,
    sharing,
    year,
)

BENCHMARKS = {
    each.__name__: each
    for each in (
        *(running.overhead, running.crashes, running.flood, running.start, running.locating),
        *(round_trips.few_cases, round_trips.crashing_cases, round_trips.tiny_models),
        *(deploying.deploy, deploying.slow_link),
        *(sharing.fleet, sharing.uneven, sharing.saturation),
        *(lab_hosts.through_server, lab_hosts.workers, results.result_cost),
        *(growth.growth, growth.failures, year.year, page.page, serving.serve),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, nargs="+", default=list(BENCHMARKS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--round-trip",
        type=float,
        default=50,
        metavar="MS",
        help="of the slow link. On a busy machine a longer one is measured more exactly.",
    )
    arguments = parser.parse_args()
    round_trips.ROUND_TRIP = arguments.round_trip / 1000
    for name in arguments.only:
        with TemporaryDirectory(prefix="farm-benchmark-") as scratch:
            print(BENCHMARKS[name](Path(scratch), arguments.repeats), flush=True)

"""Run farm under many faults at any moment, against the loopback lab's sshd and adbd."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import cycle, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab.chaos import ALL, SERVERS, campaign

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--labs", type=int, default=10, help="how many run side by side")
    arguments = parser.parse_args()
    labs, faults = arguments.labs, islice(cycle(ALL), arguments.faults)
    found = []
    with ThreadPoolExecutor(labs) as pool:
        shares = [list(islice(faults, len(range(n, arguments.faults, labs)))) for n in range(labs)]
        futures = [
            pool.submit(campaign, server, arguments.seed * labs + number, share)
            for number, (share, server) in enumerate(zip(shares, cycle(SERVERS)))
        ]
        for future in as_completed(futures):
            found.append(future.result())
            for story in found[-1]["wrong"]:
                print(story, end="\n\n", flush=True)
    for heading in ("kinds", "moments", "runs"):
        print(heading)
        for what, count in sum((Counter(each[heading]) for each in found), Counter()).most_common():
            print(f"{count:5} {what}")
    wrong = sum(len(each["wrong"]) for each in found)
    print(f"{wrong} runs with something lost, doubled or wrong")
    sys.exit(bool(wrong))

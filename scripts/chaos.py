"""Run farm under many faults at any moment, against the loopback lab's sshd and adbd.

With --rooms, the runs go through a server and two workers, and the faults strike those.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from itertools import cycle, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab import chaos as one_host
from tests.rooms import chaos as two_rooms

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", action="store_true")
    parser.add_argument("--faults", type=int, help="500, or 100 with --rooms")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--labs", type=int, help="how many side by side: 10, or 5 with --rooms")
    arguments = parser.parse_args()
    if arguments.rooms:
        total, labs, kinds = arguments.faults or 100, arguments.labs or 5, two_rooms.ALL
        campaigns = [two_rooms.campaign]
    else:
        total, labs, kinds = arguments.faults or 500, arguments.labs or 10, one_host.ALL
        campaigns = [partial(one_host.campaign, server) for server in one_host.SERVERS]
    faults = cycle(kinds)
    found = []
    with ThreadPoolExecutor(labs) as pool:
        shares = [list(islice(faults, len(range(n, total, labs)))) for n in range(labs)]
        futures = [
            pool.submit(campaign, arguments.seed * labs + number, share)
            for number, (share, campaign) in enumerate(zip(shares, cycle(campaigns)))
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

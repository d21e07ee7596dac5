"""Run farm under many seeded faults, against the loopback lab's sshd and adbd."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab.chaos import ALL, campaign

SERVERS = ["sshd", "adbd"] * 2

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    share = arguments.faults // len(SERVERS)
    with ThreadPoolExecutor(len(SERVERS)) as pool:
        futures = [
            pool.submit(campaign, server, arguments.seed * len(SERVERS) + number, share, ALL)
            for number, server in enumerate(SERVERS)
        ]
    found = [future.result() for future in futures]
    for what, count in sum((Counter(each["made"]) for each in found), Counter()).items():
        print(f"{count:5} {what}")
    wrong = [line for each in found for line in each["wrong"]]
    print(*wrong, f"{len(wrong)} lost, doubled or wrong", sep="\n")
    sys.exit(bool(wrong))

"""Judge many generated models, each with a right delegate and with one that has a planted fault."""

import argparse
import contextlib
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.models.campaign import KINDS, try_seed

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100, help="how many of each kind")
    parser.add_argument("--seed", type=int, default=0, help="the first model's")
    parser.add_argument("--kind", choices=KINDS, action="append")
    arguments = parser.parse_args()
    mistakes = 0
    for kind in arguments.kind or KINDS:
        total = Counter()
        for seed in range(arguments.seed, arguments.seed + arguments.models):
            with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
                tally, wrong = try_seed(Path(folder), kind, seed)
            total += tally
            mistakes += len(wrong)
            for story in wrong:
                print(story, flush=True)
        print(f"{kind}: {'; '.join(f'{n} {what}' for what, n in total.items())}", flush=True)
    print(f"{mistakes} wrong verdicts")
    sys.exit(bool(mistakes))

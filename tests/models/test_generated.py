"""Verdicts on generated models, in the real TFLite. scripts/verdicts.py tries many more."""

from collections import Counter

import pytest

from tests.models.campaign import try_seed
from tests.models.generated import HEADS

# The detectors are every head after int8 layers, and two after float ones.
SEEDS = {
    "float": range(4),
    "int8": range(5),
    "stateful": range(5),
    "detector": range(len(HEADS) + 2),
}


@pytest.mark.parametrize("kind", SEEDS)
def test_no_right_delegate_is_blamed_and_no_fault_is_missed(tmp_path, kind):
    total = Counter()
    for seed in SEEDS[kind]:
        tally, wrong = try_seed(tmp_path, kind, seed)
        assert not wrong, "\n".join(wrong)
        total += tally
    # Or else these seeds would put nothing to the test.
    assert total["faults caught and located"] > len(SEEDS[kind]) / 2
    if kind in ("int8", "detector"):
        assert total["right, and out of tolerance"] > len(SEEDS[kind]) / 2

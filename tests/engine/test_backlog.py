"""Cutting cases into batches."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.engine.scheduling.backlog import Backlog
from farm.engine.workloads.work import Batch
from tests.builders import CELL, a_case


def batches(seconds, workers, launch=0, real=None):
    """Each case takes `real` seconds if that is given, and else what is stored."""
    cases = [a_case(f"Case{number}") for number in range(len(seconds))]
    known = {case.id: each for case, each in zip(cases, seconds, strict=True) if each is not None}
    backlog = Backlog({CELL: known})
    backlog.add(Batch(CELL, tuple(cases), 1))
    taken, out = [], []
    while not backlog.is_done:
        if backlog.has_batches and len(out) < workers:
            out.append(backlog.take(workers))
            taken.append([cases.index(case) for case in out[-1].cases])
        else:
            batch = out.pop(0)
            times = [real or seconds[cases.index(case)] or 0 for case in batch.cases]
            backlog.ended(batch, launch, times)
    return taken


@given(st.lists(st.none() | st.floats(0, 600), min_size=1), st.integers(1, 9), st.floats(0, 9))
def test_each_case_is_taken_once_and_in_order_within_its_batch(seconds, workers, launch):
    taken = batches(seconds, workers, launch)
    assert sorted(at for batch in taken for at in batch) == list(range(len(seconds)))
    assert all(batch == sorted(batch) for batch in taken)
    assert workers > 1 or len(taken) == 1


def test_the_longest_go_first_and_alone():
    assert batches([0.1] * 20 + [30, 0.1, 90], workers=4)[:2] == [[22], [20]]


def test_batches_shrink_to_one_case_where_a_launch_is_cheap():
    sizes = [len(batch) for batch in batches([1] * 64, workers=2, launch=0.01)]
    assert (sizes[0], sizes[-3:]) == (16, [1, 1, 1])


@pytest.mark.parametrize("stored", [None, 0.25, 8])
def test_batches_stay_worth_a_slow_launch_whatever_was_expected_of_their_cases(stored):
    sizes = [len(batch) for batch in batches([stored] * 64, workers=2, launch=0.5, real=0.25)]
    assert sizes == [16, 12, 9, 7, 6, 6, 6, 2]


def test_quick_cases_never_win_a_batch_more_than_the_first_one_had():
    sizes = [len(batch) for batch in batches([None] * 64, workers=2, launch=9, real=0.001)]
    assert sizes == [16, 12, 16, 16, 4]

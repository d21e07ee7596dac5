"""Cutting cases into batches."""

from hypothesis import given
from hypothesis import strategies as st

from farm.engine.scheduling.backlog import Backlog
from farm.engine.work import Batch
from tests.builders import CELL, a_case


def batches(seconds, workers):
    cases = [a_case(f"Case{number}") for number in range(len(seconds))]
    known = {case.id: each for case, each in zip(cases, seconds, strict=True) if each is not None}
    backlog = Backlog({CELL: known}, is_shared=workers > 1)
    backlog.add(Batch(CELL, tuple(cases), 1))
    taken = []
    while backlog.has_batches:
        taken.append([cases.index(case) for case in backlog.take(workers).cases])
    return taken


@given(st.lists(st.none() | st.floats(0, 600), min_size=1), st.integers(1, 9))
def test_each_case_is_taken_once_and_in_order_within_its_batch(seconds, workers):
    taken = batches(seconds, workers)
    assert sorted(at for batch in taken for at in batch) == list(range(len(seconds)))
    assert all(batch == sorted(batch) for batch in taken)
    assert workers > 1 or len(taken) == 1


def test_the_longest_go_first_and_alone():
    assert batches([0.1] * 20 + [30, 0.1, 90], workers=4)[:2] == [[22], [20]]

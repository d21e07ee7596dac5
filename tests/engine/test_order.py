"""Finding the earlier case that breaks a later one."""

from itertools import cycle

from hypothesis import given
from hypothesis import strategies as st

from farm.engine.workers.culprits import find_culprit
from tests.builders import a_case

CASES = [a_case(f"Case{number}") for number in range(200)]


@given(st.sets(st.sampled_from(CASES), min_size=1, max_size=3))
def test_it_names_the_last_of_those_that_it_takes_in_few_runs(needed):
    runs = []

    def fails_after(earlier):
        runs.append(earlier)
        return needed <= set(earlier)

    assert find_culprit(CASES, fails_after) == max(needed, key=CASES.index)
    assert len(runs) <= 15


@given(st.sampled_from([[True], [False], [True, True, False], [False, True, False]]))
def test_a_case_that_fails_whatever_comes_before_has_no_culprit(pattern):
    verdicts = cycle(pattern)
    assert find_culprit(CASES, lambda earlier: next(verdicts)) is None

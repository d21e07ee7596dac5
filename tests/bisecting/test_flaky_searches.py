"""The real judge, on runs that are drawn from a seed."""

from pathlib import Path
from statistics import mean

import pytest

from farm.bisecting.evidence import CONFIDENCE, Judgement
from farm.bisecting.failures import FailureJudge
from farm.core.errors import DeviceLost
from tests.bisecting.histories import FAILURE, PASS, seeded_search

GOOD, BAD, CANDIDATE = map(Path, ("good", "bad", "candidate"))


def scripted(**scripts):
    """Each build shows its script's runs, and then the last one for ever."""

    def observe(build, focus):
        script = scripts[build.name]
        while True:
            if isinstance(shown := script.pop(0) if script[1:] else script[0], Exception):
                raise shown
            yield shown

    return FailureJudge(observe)


def test_a_failure_that_shows_one_time_in_three_is_put_on_the_right_commit():
    searches = [seeded_search(seed, 1 / 3) for seed in range(100)]
    assert sum(each.found == each.culprit for each in searches) >= 95
    assert all(CONFIDENCE <= each.confidence < 1 for each in searches if each.found)


def test_a_steady_failure_takes_few_runs():
    searches = [seeded_search(seed, 1) for seed in range(20)]
    assert all(each.found == each.culprit for each in searches)
    assert mean(each.runs for each in searches) < 30


@pytest.mark.parametrize(("bad_rate", "good_rate"), [(1, 0.2), (0.5, 0.05)])
def test_a_flaky_good_end_gives_no_false_blame(bad_rate, good_rate):
    searches = [seeded_search(seed, bad_rate, good_rate) for seed in range(40)]
    assert sum(each.found == each.culprit for each in searches) >= 38


def test_ends_that_are_equally_flaky_blame_nobody():
    assert not any(seeded_search(seed, 1 / 3, 1 / 3).found for seed in range(5))


def test_passes_at_the_bad_end_do_not_end_the_search():
    judge = scripted(good=[PASS], bad=[*[PASS] * 20, FAILURE])
    assert judge.check_ends(GOOD, BAD, 5).differ


def test_a_bad_end_that_never_fails_says_what_is_ruled_out():
    ends = scripted(good=[PASS], bad=[PASS]).check_ends(GOOD, BAD, 5)
    assert ends.differ is False
    assert "48 runs" in ends.summary
    assert "more than 9% of runs" in ends.summary


def test_a_failure_that_only_looked_steady_is_still_found():
    judge = scripted(good=[PASS], bad=[FAILURE], candidate=[PASS, PASS, FAILURE] * 100)
    judge.check_ends(GOOD, BAD, 5)
    assert judge.judge(CANDIDATE).judgement is Judgement.BAD
    assert "flaky" in judge.conclude().notes[-1]


def test_a_build_that_the_device_cannot_bear_is_no_evidence():
    judge = scripted(good=[PASS], bad=[FAILURE], candidate=[DeviceLost("It is gone.")])
    judge.check_ends(GOOD, BAD, 5)
    evidence = judge.judge(CANDIDATE)
    assert (evidence.judgement, evidence.cause) == (Judgement.NO_EVIDENCE, "device-lost")


def test_a_device_that_comes_back_costs_no_commit():
    judge = scripted(good=[PASS], bad=[FAILURE], candidate=[DeviceLost("It is gone."), PASS])
    judge.check_ends(GOOD, BAD, 5)
    assert judge.judge(CANDIDATE).judgement is Judgement.GOOD

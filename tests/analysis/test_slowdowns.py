import random
from itertools import cycle, islice
from statistics import median

import pytest
from msgspec import to_builtins

from farm.analysis.estimates import MOST_ROUNDS, compare_by_spread, compare_in_turn, noise_bound
from farm.analysis.slowdowns import describe, level_after, precedents, slowdown
from farm.core.cells import Case, Cell, Kind
from farm.core.history import PastResult
from farm.core.results import Outcome, Result
from farm.core.speed import (
    Comparison,
    Measurement,
    Method,
    Speed,
    SpeedFinding,
    TimedBundle,
    stored_speed,
)


def in_turn(seed, ratio):
    """On a board that warms up, and where every eighth process is badly disturbed."""
    chance = random.Random(seed)
    old, new = [], []
    for round_ in range(MOST_ROUNDS):
        for latencies, work in ((old, 1), (new, ratio)):
            disturbance = chance.uniform(1.2, 2) if chance.random() < 1 / 8 else 1
            latencies.append(work * 1.02**round_ * chance.lognormvariate(0, 0.04) * disturbance)
        if (finding := compare_in_turn(old, new).finding) is not SpeedFinding.UNSURE:
            break
    return finding


@pytest.mark.parametrize(
    ("ratio", "finding", "least", "most"),
    [
        (1, SpeedFinding.SLOWER, 0, 1),
        (1.25, SpeedFinding.SLOWER, 95, 100),
        (0.8, SpeedFinding.FASTER, 95, 100),
    ],
)
def test_rounds_in_turn_see_through_noise(ratio, finding, least, most):
    assert least <= sum(in_turn(seed, ratio) is finding for seed in range(100)) <= most


@pytest.mark.parametrize(
    ("ratio", "rounds", "finding"),
    [
        (1.25, 7, "unsure"),
        (1.25, 8, "slower"),
        (1.08, 8, "same"),
        (900, 2, "unsure"),
        (900, 3, "slower"),
        (1, 3, "unsure"),
        (1, 4, "same"),
    ],
)
def test_how_many_rounds_it_takes(ratio, rounds, finding):
    estimate = compare_in_turn([2.0] * rounds, [2.0 * ratio] * rounds)
    assert (estimate.finding, estimate.ratio) == (finding, pytest.approx(ratio))


def test_a_clock_too_coarse_for_the_model_shows_no_change():
    assert compare_in_turn([0.0] * 8, [0.0] * 8).finding is SpeedFinding.SAME


def test_the_bound_grows_with_noise_and_not_with_creep_or_a_past_change():
    assert noise_bound([1.03**night for night in range(20)]) == 1.1
    assert noise_bound([1] * 10 + [900] * 10) == 1.1
    assert noise_bound([1, 1.3, 0.9, 1.2, 1.1, 0.8, 1.25, 1]) > 1.5
    assert noise_bound([1, 1]) == 1.5


@pytest.mark.parametrize(
    ("ratio", "reference", "finding"),
    [(2, 1, "slower"), (2, None, "slower"), (2, 2, "same"), (1, 0.5, "same"), (1.2, 1, "unsure")],
)
def test_what_the_reference_did_too_is_not_the_delegate_s(ratio, reference, finding):
    assert compare_by_spread(ratio, reference, 1.3).finding == finding


class Series:
    """Nights on a device that keeps no old bundle."""

    def __init__(self, *latencies):
        self.speeds = []
        for latency in latencies:
            self.night(latency)

    def night(self, latency, *, device="a", bundle=None, throttled=False):
        number = len(self.speeds)
        timed = TimedBundle(f"{number if bundle is None else bundle:032x}", "", (), None)
        now = Measurement(f"night-{number}", device, timed, latency, 1.0, throttled)
        earlier = self.speeds[::-1]
        made = [
            each.by_spread([now], "it is gone")
            for each in precedents(now, earlier, counts_creep=True)
            if each.neighbours and each.looks_unlike(now)
        ]
        self.speeds.append(Speed("setup", now, level_after(now, earlier, made), tuple(made)))
        return self.diff(number - 1, number, counts_creep=True) if earlier else None

    def change_in_turn(self, latencies):
        """A run that is held to the first night, with the latency of each of its rounds."""
        number, baseline = len(self.speeds), self.speeds[0]
        then = baseline.measured
        timed = TimedBundle(f"{number:032x}", "", (), None)
        now = Measurement(f"change-{number}", "a", timed, median(latencies))
        estimate = compare_in_turn([then.latency] * len(latencies), latencies)
        made = Comparison(
            finding=estimate.finding,
            way=Method.IN_TURN,
            run=then.run,
            bundle=then.bundle_hash,
            ratio=estimate.ratio,
            before=then.latency,
            now=now.latency,
            bound=estimate.least,
        )
        self.speeds.append(Speed("setup", now, level_after(now, [baseline], [made]), (made,)))

    def diff(self, old, new, counts_creep=False):
        before, now = ({"speed": to_builtins(self.speeds[each])} for each in (old, new))
        cell, case = Cell("board", "2.9", "CpuRef"), Case.named(Kind.MODEL, "net")
        result = Result(cell, case, Outcome.PASSED, details=now)
        found = slowdown(result, [PastResult(None, Outcome.PASSED, details=before)], counts_creep)
        return found and found[1]


def test_creep_is_reported_against_where_it_began_and_not_against_the_night_before():
    series = Series(1)
    alarms = {night: found for night in range(1, 11) if (found := series.night(1.03**night))}
    night = min(alarms)
    assert alarms[night].run == "night-0"
    assert night + 1 not in alarms
    assert series.diff(0, night) == alarms[night]
    assert series.diff(night - 1, night) is None


def test_a_slowdown_is_reported_once_and_shows_in_any_diff_across_it():
    series = Series(*[1] * 5)
    assert describe(series.night(1.25)) == (
        "1.25 times as slow as in night-4: 1 s, now 1.25 s. Confirmed by the series' spread (noise "
        "explains up to 1.1 times) and the reference's latency (1 times), since it is gone"
    )
    assert [series.night(1.25) for _ in range(10)] == [None] * 10
    assert series.diff(2, 12).way == "other_runs"
    assert series.diff(12, 2) is series.diff(6, 12) is None


def test_losing_a_speed_up_is_a_slowdown():
    series = Series(*[1] * 5, 0.5)
    assert series.night(0.8).ratio == pytest.approx(1.6)
    assert series.diff(0, 6) is None


def test_a_speed_up_on_the_way_does_not_hide_a_greater_slowdown():
    assert Series(*[1] * 5, 1.6, 1.4).diff(0, 6).ratio == pytest.approx(1.4)


def test_the_error_of_a_slowdown_and_its_revert_is_no_slowdown():
    series = Series(*[1] * 5, 20, 1.15)
    assert [each.finding for each in series.speeds[-1].comparisons] == ["faster"]
    assert series.diff(0, 6) is None


@pytest.mark.parametrize(
    ("first", "second", "rounds", "is_slower"),
    [(20, 30, 3, False), (20, 900, 3, True), (1.3, 1.45, 8, False), (1.3, 1.8, 8, True)],
)
def test_two_changes_to_one_baseline_must_differ_by_more_than_their_errors(
    first, second, rounds, is_slower
):
    series = Series(1)
    for latency in (first, second):
        series.change_in_turn([latency * error for error in islice(cycle([1, 0.9, 1.1]), rounds)])
    assert [each.comparisons[0].finding for each in series.speeds[1:]] == ["slower"] * 2
    assert bool(series.diff(1, 2)) == is_slower


@pytest.mark.parametrize("excuse", [{"device": "b"}, {"bundle": 5}, {"throttled": True}])
def test_a_slow_device_is_no_alarm_and_hides_none(excuse):
    series = Series(*[1] * 6)
    assert series.night(3, **excuse) is None
    assert series.night(3)


def test_by_spread_a_model_is_timed_until_it_is_quick_once_or_the_reference_is_often_calm():
    earlier = Series(*[1] * 5).speeds[::-1]
    quick, slow, disturbed = (
        Measurement("now", "a", None, *times) for times in [(1.02, 1), (1.3, 1), (1.35, 1.25)]
    )
    precedent = precedents(slow, earlier, counts_creep=False)[0]
    assert not precedent.is_settled_by([slow] * 5 + [disturbed] * 9)
    assert precedent.by_spread([slow] + [disturbed] * 9, "").finding is SpeedFinding.SAME
    for again, finding in ([slow, quick], "same"), ([slow] * 6 + [disturbed] * 9, "slower"):
        assert precedent.is_settled_by(again)
        assert precedent.by_spread(again, "").finding == finding


def test_damaged_evidence_is_no_evidence():
    stored = to_builtins(Series(1).speeds[0])
    assert stored_speed({"speed": stored})
    stored["measured"]["bundle"]["hash"] = "../elsewhere"
    assert stored_speed({"speed": stored}) is stored_speed({"speed": 7}) is None

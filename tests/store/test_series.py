"""Runs of several labels and configs in one store."""

import pytest

from farm.core.errors import UsageError
from tests.builders import CELL, a_case
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def ids(runs):
    return [run.id for run in runs]


@pytest.mark.parametrize(("own", "other"), [("nightly", "pr-7"), (None, "pr-7"), ("nightly", None)])
def test_another_label_neither_silences_an_alert_nor_raises_one(nights, own, other):
    nights.run(passed("Add"), failed("Pad"), label=own)
    nights.run(failed("Add"), passed("Pad"), passed("Added"), label=other)
    nights.run(failed("Add"), failed("Pad"), label=own)
    assert nights.news() == {"Add": "regressions", "Pad": "still_failing"}


def test_the_series_speaks_however_long_its_board_was_dead(nights):
    nights.run(passed(), label="nightly")
    for _ in range(35):
        nights.run(not_run(), label="nightly")
        nights.run(failed(), label="pr-7")
    nights.run(failed(), label="nightly")
    assert nights.news() == {"Add": "regressions"}


def test_the_config_serves_where_the_series_has_no_verdict(nights):
    nights.run(passed("Add"), skipped("Pad"), not_run("Mul"), label="nightly")
    nights.run(passed("Add"), passed("Pad"), failed("Mul"), label="pr-7")
    nights.run(passed("Add"), failed("Pad"), failed("Mul"), label="nightly")
    assert nights.news() == {"Pad": "regressions", "Mul": "still_failing"}
    nights.run(failed("Add"), failed("Pad"), label="pr-8")
    assert nights.news() == {"Add": "regressions", "Pad": "still_failing", "Mul": "missing"}


def test_a_case_that_has_left_common_is_compared_within_its_series(nights):
    nights.run(passed("Add", cell=CELL.common), failed("Pad", cell=CELL.common), label="nightly")
    nights.run(failed("Add"), passed("Pad"), passed("Mul"), label="pr-7")
    nights.run(failed("Add"), failed("Pad"), failed("Mul"), label="nightly")
    assert nights.news() == {"Add": "regressions", "Pad": "still_failing", "Mul": "regressions"}


def test_a_case_is_missed_by_the_series_that_had_it(nights):
    nights.run(passed(), passed("Gone"), label="nightly")
    nights.run(passed(), label="pr-7")
    nights.run(passed(), label="nightly")
    assert nights.news() == {"Gone": "missing"}


def test_a_crash_at_exit_is_compared_within_the_series(nights):
    nights.run(passed(), label="nightly")
    nights.run(passed(), crashed(BINARY), label="pr-7")
    nights.run(passed(), label="nightly")
    assert nights.news() == {}
    nights.run(passed(), crashed(BINARY), label="pr-7")
    nights.run(passed(), crashed(BINARY), label="nightly")
    assert nights.news() == {BINARY.name: "regressions"}
    nights.run(passed(), label="pr-7")
    nights.run(passed(), crashed(BINARY), label="nightly")
    assert nights.news() == {BINARY.name: "still_failing"}


def test_configs_share_only_the_runs_that_have_none(nights):
    old = nights.run(passed("Add"), label="nightly")
    nights.use_config("a")
    of_a = nights.run(failed("Add"), passed("Pad", seconds=9), label="nightly")
    nights.use_config("b")
    assert nights.store.durations([CELL]) == {CELL: {a_case("Add").id: old.results[0].seconds}}
    assert ids(map(nights.store.load, [None, "nightly", of_a.id])) == ids([old, old, of_a])
    of_b = nights.run(failed("Add"), label="nightly")
    assert nights.news() == {"Add": "regressions"}
    assert ids(nights.store.trend(of_b)) == ids([old, of_b])
    for at_hand in ("b", None):
        nights.use_config(at_hand)
        assert nights.store.load("nightly~1").id == old.id
        assert [each.visit.run for each in nights.history()[0].past_results] == ids([of_b, old])


def test_a_label_of_another_config_is_refused_by_name(nights):
    nights.use_config("a")
    nights.run(passed(), label="nightly")
    nights.use_config("b")
    for name in (None, "nightly", "nightly~1"):
        with pytest.raises(UsageError, match="another config than b: a"):
            nights.store.load(name)


def test_steps_back_along_a_label(nights):
    runs = [nights.run(passed(), label=label) for label in ("n", "n", "pr", "n")]
    assert ids(map(nights.store.load, ["n~0", "n~1", "n~2"])) == ids([runs[3], runs[1], runs[0]])
    with pytest.raises(UsageError, match=r"no run n~3\. The oldest with that label is n~2"):
        nights.store.load("n~3")
    for name in ("n~", "n~-1", "~1", "x~1", f"n~{'9' * 5000}"):
        with pytest.raises(UsageError, match="No run in"):
            nights.store.load(name)
    spelled_so = [nights.run(passed(), label="n~1") for _ in range(2)]
    assert ids(map(nights.store.load, ["n~1~1", "n~1"])) == ids(spelled_so)


def test_durations_come_from_the_series_first(nights):
    nights.run(passed("Add", seconds=1), label="nightly")
    nights.run(passed("Add", seconds=7), passed("Pad", seconds=2), label="pr-7")
    expected = {a_case("Add").id: 1, a_case("Pad").id: 2}
    assert nights.store.durations([CELL], "nightly") == {CELL: expected}


def test_pruning_spares_what_a_series_or_another_config_needs(nights):
    shared = nights.run(passed())
    nights.use_config("b")
    nights.run(passed())
    nights.use_config("a")
    for label in ("weekly", "weekly", "first"):
        nights.run(passed(), label=label)
    once = [nights.run(passed(), label=f"commit-{number}") for number in range(32)]
    gone = nights.store.prune(0, next_label="first")
    assert sorted(gone) == ids(once[:2])
    assert nights.store.load(shared.id) == shared


def test_a_revision_is_the_one_given_else_the_one_built(nights):
    assert nights.run(passed()).revision is None
    assert nights.run(passed(), observed={"source": "def456"}).revision == "def456"
    assert nights.run(failed(), observed={"source": "0f0f"}, revision="abc123").revision == "abc123"
    [history] = nights.history()
    assert [each.visit.revision for each in history.past_results] == ["abc123", "def456", None]

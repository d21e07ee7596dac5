import pytest

from farm.analysis.changes import ChangeKind
from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import Criteria
from farm.core.results import Flag, Outcome
from farm.core.selection import Selection
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped

KNOWN = {"flags": (Flag.EXPECTED,)}
PHONE = Cell("phone", "2.7", "GpuAcc")
MODEL = Case.named(Kind.MODEL, "mobilenet")
ONLY_ADD = Selection(cases=("Add",))


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


@pytest.mark.parametrize(
    ("before", "now", "kind"),
    [
        (passed(), passed(), None),
        (passed(), failed(), "regressions"),
        (passed(), failed(**KNOWN), "changed"),
        (passed(), passed(flags=(Flag.FLAKY,)), "flaky"),
        (passed(), passed(flags=(Flag.FALLBACK,)), "changed"),
        (passed(flags=(Flag.FLAKY,)), failed(), "regressions"),
        (passed(), skipped(), "no_verdict"),
        (failed(), passed(), "fixed"),
        (failed(), passed(flags=(Flag.FLAKY,)), "flaky"),
        (failed(), passed(flags=(Flag.ORDER_DEPENDENT,)), "flaky"),
        (failed(), failed(), "still_failing"),
        (failed(), failed(**KNOWN), "changed"),
        (failed(cause="one"), failed(cause="another"), "changed"),
        (failed(), crashed(), "regressions"),
        (failed(), skipped(), "no_verdict"),
        (failed(), not_run(), "no_verdict"),
        (crashed(), failed(), "changed"),
        (failed(**KNOWN), failed(**KNOWN), "still_failing"),
        (failed(**KNOWN), failed(), "changed"),
        (failed(**KNOWN), failed(cause="another"), "regressions"),
        (failed(**KNOWN), crashed(), "regressions"),
        (failed(**KNOWN), passed(flags=(Flag.UNEXPECTED_PASS,)), "fixed"),
        (skipped(), skipped(), None),
        (skipped(), failed(), "uncompared"),
        (not_run(), failed(), "uncompared"),
        (not_run(), passed(), "uncompared"),
    ],
)
def test_what_becomes_of_a_case(nights, before, now, kind):
    first = nights.run(before)
    nights.run(now)
    assert nights.news() == nights.news(first) == ({"Add": kind} if kind else {})
    assert nights.diff().regressed == (kind == "regressions")


def test_a_first_run_has_no_regressions(nights):
    nights.run(failed())
    assert (nights.news(), nights.diff().sources) == ({"Add": "uncompared"}, {})


def test_a_night_with_a_dead_board_hides_nothing(nights):
    first = nights.run(passed("Add"), failed("Pad"), passed("Gone"))
    dead = nights.run(listed=False)
    assert nights.news() == dict.fromkeys(["Add", "Pad", "Gone"], "no_verdict")
    nights.run(not_run("Add"), skipped("Pad"), not_run("Gone"), not_run("New"))
    nights.run(failed("Add"), passed("Pad"), failed("New"))
    assert nights.news() == {
        "Add": "regressions",
        "New": "regressions",
        "Pad": "fixed",
        "Gone": "missing",
    }
    assert nights.diff().sources == {first.id: 2}
    assert set(nights.news(dead).values()) == {"uncompared"}


def test_new_and_missing_cases_are_news_once(nights):
    first = nights.run(passed("Add"), failed("Gone"))
    now = [passed("Add"), passed("Good"), failed("Bad"), failed("Known", **KNOWN)]
    nights.run(*now)
    expected = {"Good": "new", "Known": "new", "Bad": "regressions", "Gone": "missing"}
    assert nights.news() == nights.news(first) == expected
    nights.run(*now)
    assert nights.news() == {"Bad": "still_failing", "Known": "still_failing"}


def test_a_case_outside_a_selection_is_neither_missing_nor_new(nights):
    first = nights.run(passed(), failed("Pad"), passed("Gone"), failed(MODEL), failed(cell=PHONE))
    narrow = nights.run(passed(), selection=Selection(targets=("rpi4",), cases=("Add",)))
    assert nights.news() == nights.news(first) == {}
    nights.run(passed(), failed("Pad"), passed(MODEL), passed(cell=PHONE))
    assert nights.news() == {
        "Add": "fixed",
        "mobilenet": "fixed",
        "Pad": "still_failing",
        "Gone": "missing",
    }
    assert set(nights.news(narrow).values()) == {"uncompared"}


def test_a_cell_that_left_the_config_is_missing_and_one_that_joined_is_not_compared(nights):
    first = nights.run(passed(), failed("Pad", cell=PHONE))
    nights.run(passed(), failed("Mul", cell=Cell("rpi4", "2.9", "CpuAcc")))
    assert nights.news() == nights.news(first) == {"Pad": "missing", "Mul": "uncompared"}


def test_the_cases_of_a_skipped_binary_are_not_missing(nights):
    first = nights.run(failed())
    unasked = nights.run(observed={"skipped": "never built"})
    assert nights.news()["Add"] == nights.news(first)["Add"] == "no_verdict"
    nights.run(failed())
    assert nights.news() == {"Add": "still_failing"}
    assert nights.news(unasked) == {"Add": "uncompared"}


def test_a_crash_at_exit_comes_and_goes(nights):
    clean = nights.run(passed())
    crash = nights.run(passed(), crashed(BINARY))
    assert nights.news() == nights.news(clean) == {BINARY.name: "regressions"}
    nights.run(passed(), selection=ONLY_ADD)
    assert nights.news() == nights.news(crash) == {}
    nights.run(passed(), not_run("Pad"))
    assert nights.news()[BINARY.name] == "no_verdict"
    nights.run(passed(), passed("Pad"), crashed(BINARY))
    assert nights.news()[BINARY.name] == "still_failing"
    nights.run(passed(), passed("Pad"))
    assert nights.news() == {BINARY.name: "fixed"}
    nights.run(passed(), passed("Pad"))
    assert nights.news() == {}
    nights.run(passed(), passed("Pad"), crashed(BINARY))
    assert nights.news() == {BINARY.name: "regressions"}


def test_a_crash_at_exit_is_no_regression_where_the_binary_never_got_that_far(nights):
    nights.run(passed(), not_run("Pad"))
    nights.run(passed(), crashed(BINARY))
    assert nights.news()[BINARY.name] == "uncompared"


def test_absence_from_a_console_log_is_no_fix(nights):
    first = nights.log(failed("Add"), unnamed={Outcome.PASSED: 9})
    nights.log(failed("Pad"), unnamed={Outcome.PASSED: 9})
    assert nights.news() == nights.news(first) == {"Add": "no_verdict", "Pad": "regressions"}


def test_a_log_that_lost_some_failures_proves_no_regression(nights):
    nights.log(unnamed={Outcome.FAILED: 1})
    nights.run(failed())
    assert nights.news() == {"Add": "uncompared"}


def test_a_log_is_a_baseline_only_where_farm_has_seen_nothing(nights):
    nights.run(passed("Add"))
    log = nights.log(failed("Add"), failed("Pad"), passed("Foreign"))
    nights.run(failed("Add"), passed("Pad"))
    assert nights.news() == {"Add": "regressions", "Pad": "fixed"}
    assert nights.news(log) == {"Add": "still_failing", "Pad": "fixed", "Foreign": "missing"}


def test_a_log_says_nothing_of_models_or_other_targets(nights):
    first = nights.run(passed(), failed(MODEL), failed("Pad", cell=PHONE))
    nights.log(passed())
    assert nights.news() == nights.news(first) == {}


def test_gaining_a_flag_that_fails_the_run_is_a_regression(nights):
    nights.run(passed())
    for expected in ({"Add": "regressions"}, {}):
        nights.run(passed(flags=(Flag.FALLBACK,)), criteria=Criteria(fail_on=(Flag.FALLBACK,)))
        assert nights.news() == expected


@pytest.mark.parametrize(
    ("seconds", "slower"),
    [
        ([1, 2], True),
        ([0.01, 0.9], False),
        ([10, 19], False),
        ([3, 1, 1, 1, 1, 5], False),
        ([3, 1, 1, 1, 1, 1, 5], True),
    ],
)
def test_a_slowdown_is_twice_and_a_second_past_the_slowest_of_five(nights, seconds, slower):
    for each in seconds:
        nights.run(passed(seconds=each))
    assert nights.news() == ({"Add": "slower"} if slower else {})
    assert not nights.diff().regressed


def test_regressions_are_grouped_by_cause(nights):
    nights.run(*map(passed, "ABC"), failed("Old", cause="hang"))
    crashes = [crashed(name, cause="segfault") for name in "BC"]
    nights.run(failed("A", output="ERROR: 3 != 4"), *crashes, failed("Old", cause="hang"))
    diff = nights.diff()
    assert len(diff.changes[ChangeKind.REGRESSED]) == 3
    groups = [(group.cause and group.cause.id, len(group.results)) for group in diff.causes]
    assert groups == [("segfault", 2), (None, 1)]

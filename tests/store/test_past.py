from contextlib import closing

import pytest

from farm.core.cells import Cell
from farm.core.criteria import Criteria
from farm.core.errors import UsageError
from farm.core.history import Tally
from farm.core.results import Flag, Outcome
from farm.core.selection import Selection
from farm.store import histories, pasts, summaries
from tests.builders import CELL
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped
from tests.store.test_format import PlanSpy


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def ids(runs):
    return [run.id for run in runs]


def test_a_summary_agrees_with_its_run(nights):
    known = failed("Known", flags=(Flag.EXPECTED,))
    runs = [
        nights.run(passed("A"), passed("B"), crashed("C"), known, skipped("S"), not_run("N")),
        nights.run(passed(), known),
        nights.run(passed(flags=(Flag.FLAKY,)), criteria=Criteria(fail_on=(Flag.FLAKY,))),
        nights.run(passed(), listed=False),
        nights.run(),
        nights.log(failed(), unnamed={Outcome.PASSED: 7}),
    ]
    found = nights.store.runs(limit=9)[::-1]
    assert [each.exit_code for each in found] == [run.exit_code for run in runs]
    assert [each.exit_code for each in found] == [3, 0, 1, 3, 2, 1]
    assert found[0].cells == {CELL: Tally(passed=2, failed=1, known=1, skipped=1, not_run=1)}
    assert found[-1].cells == {CELL: Tally(passed=7, failed=1)}


def test_a_trend_is_thirty_runs_that_end_with_this_one(nights):
    runs = [nights.run(passed()) for _ in range(33)]
    assert ids(nights.store.trend(runs[-2])) == ids(runs[2:-1])


def test_a_trend_leaves_out_other_selections_labs_series_and_logs(nights):
    first = nights.run(passed(), label="nightly")
    one_suite = nights.run(failed(), selection=Selection(suites=("Suite",)), label="nightly")
    nights.run(failed(cell=Cell("phone", "2.7", "GpuAcc")), label="nightly")
    nights.log(failed())
    commit = nights.run(failed(), label="3f2a")
    last = nights.run(passed(), label="nightly")
    assert ids(nights.store.trend(last)) == ids([first, last])
    assert ids(nights.store.trend(one_suite)) == ids([one_suite])
    assert ids(nights.store.trend(commit)) == ids([first, commit])


def test_a_label_names_its_latest_run_unless_it_is_an_id(nights):
    first = nights.run(passed(), label="2025")
    second = nights.run(passed(), label="2025")
    nights.run(passed(), label=first.id)
    assert ids(map(nights.store.load, ["2025", first.id])) == ids([second, first])
    assert ids(nights.store.runs(9, "2025")) == ids([second, first])
    with pytest.raises(UsageError, match="empty"):
        nights.store.load("")


def test_a_history_past_the_limit_is_refused(nights, monkeypatch):
    monkeypatch.setattr(histories, "MOST_IN_A_HISTORY", 2)
    nights.run(passed("A"), passed("B"), passed("C"))
    assert len(nights.history("A")) == 1
    with pytest.raises(UsageError, match="more than 2 stored verdicts"):
        nights.history("*")


def test_every_question_about_the_past_is_an_index_look_up(nights):
    for _ in range(7):
        nights.run(passed(), passed("Gone"), crashed(BINARY))
    run = nights.run(failed(), passed("New"), not_run("Pad"))
    with closing(PlanSpy(nights.folder / "runs.sqlite")) as database:
        summaries.trend_of(database, run)
        counting = [step for step in database.steps if " results " in step]
        pasts.past_of(database, run)
        histories.past_of_cases(database, ["Add"], Selection())
    assert counting
    assert all("COVERING INDEX outcomes_by_run" in step for step in counting)
    look_ups = {step for step in database.steps if " results" in step}
    by_case = ("verdicts_by_case (case_key=?", "(run_key=? AND cell_key=?")
    assert not [step for step in look_ups if not any(key in step for key in by_case)]
    assert any("case_key=? AND cell_key=? AND run_key>? AND run_key<?" in each for each in look_ups)

import pytest

from farm.analysis.history import Flakiness
from farm.core.cells import Cell
from farm.core.results import Flag
from farm.core.selection import Selection
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def test_a_failure_is_dated_across_nights_without_a_verdict(nights):
    nights.run(failed(), bundle="a")
    good = nights.run(passed(), bundle="b")
    nights.run(not_run(), bundle="c")
    bad = nights.run(failed(), bundle="d")
    nights.run(skipped(), bundle="e")
    nights.log(passed())
    nights.run(crashed(), bundle="f")
    [history] = nights.history()
    assert (history.last_good.visit.run, history.last_good.visit.bundle) == (good.id, "b")
    assert (history.failures[-1].visit.run, history.failures[-1].visit.bundle) == (bad.id, "d")
    assert len(history.failures) == 2
    assert not history.flakiness.is_flaky


@pytest.mark.parametrize(
    ("results", "flakiness", "flaky"),
    [
        ([passed(), failed(), failed()], Flakiness(3, 0, 1), False),
        ([passed(), failed(), passed()], Flakiness(3, 0, 2), True),
        ([passed(flags=(Flag.FLAKY,)), passed()], Flakiness(2, 1, 0), True),
        ([passed(flags=(Flag.FLAKY,)), *[passed()] * 30], Flakiness(30, 0, 0), False),
    ],
)
def test_flakiness_with_one_bundle(nights, results, flakiness, flaky):
    for result in results:
        nights.run(result)
    [history] = nights.history()
    assert (history.flakiness, history.flakiness.is_flaky) == (flakiness, flaky)


def test_a_binary_passes_where_it_exits_cleanly(nights):
    good = nights.run(passed())
    nights.run(passed(), crashed(BINARY))
    nights.run(passed(), selection=Selection(cases=("Add",)))
    nights.run(listed=False)
    [history] = nights.history(BINARY.name)
    assert (history.last_good.visit.run, len(history.failures)) == (good.id, 1)
    nights.run(passed())
    assert not nights.history(BINARY.name)[0].failures


def test_patterns_and_cells_narrow_it_and_failures_come_first(nights):
    phone = Cell("phone", "2.7", "GpuAcc")
    nights.run(passed("Add"), passed("Pad"), failed("Pad", cell=phone))

    def found(*arguments):
        return [(each.case.name, each.cell.target) for each in nights.history(*arguments)]

    assert found("suite") == [("Pad", "rpi4"), ("Pad", "phone"), ("Add", "rpi4")]
    assert found("Suite / a?d") == [("Add", "rpi4")]
    assert found("*d", Selection(backends=("gpu*",))) == [("Pad", "phone")]
    assert found("Ad") == found("%") == []

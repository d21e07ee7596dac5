"""The first runs after an axis is added, removed or renamed."""

import pytest
from msgspec.structs import replace

from farm.analysis.changes import ChangeKind
from farm.analysis.gate import decide_gate
from farm.reports.diff import render_markdown
from tests.builders import CELL
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def cell(**variant):
    return replace(CELL, variant=tuple(sorted(variant.items())))


OLD, NEW = cell(release="old"), cell(release="new")


def regressions(diff):
    return [(each.case.name, each.cell) for each in diff.changes[ChangeKind.REGRESSED]]


@pytest.mark.parametrize(("before", "now"), [(CELL, NEW), (NEW, CELL), (NEW, cell(armnn="new"))])
def test_that_night_s_regressions_are_reported_once(nights, before, now):
    baseline = nights.run(*(passed(name, cell=before) for name in ("Add", "Pad", "Gone")))
    tonight = [passed("Pad", cell=now), failed(cell=now), failed("Mul", cell=now)]
    tonight.append(crashed(BINARY, cell=now))
    nights.run(*tonight)
    for diff in (nights.diff(), nights.diff(baseline)):
        assert set(regressions(diff)) == {("Add", now), ("Mul", now), (BINARY.name, now)}
        assert [each.case.name for each in diff.changes[ChangeKind.MISSING]] == ["Gone"]
        assert "now failed; the axes have changed" in render_markdown(diff)
    nights.run(*tonight)
    assert not nights.diff().regressed


def test_neither_a_dead_board_nor_a_pull_request_hides_them(nights):
    nights.run(passed(), label="nightly")
    nights.run(failed(cell=NEW), label="pr")
    nights.run(not_run(cell=NEW), label="nightly")
    nights.run(failed(cell=NEW), label="nightly")
    assert regressions(nights.diff()) == [("Add", NEW)]


def test_the_axes_that_stay_must_agree_and_an_old_failure_excuses_nothing(nights):
    nights.run(failed(cell=OLD), passed(cell=NEW))
    old, new = (cell(release=each, precision="fp16") for each in ("old", "new"))
    nights.run(failed(cell=old), failed(cell=new))
    assert regressions(nights.diff()) == [("Add", new)]
    assert decide_gate(nights.diff()).answer == "undecided"


def test_a_value_added_later_is_not_compared_with_the_time_before_the_axis(nights):
    nights.run(passed())
    nights.run(passed(cell=OLD))
    nights.run(passed(cell=OLD), failed(cell=NEW))
    assert nights.news() == {"Add": "uncompared"}


def test_a_case_that_every_new_variant_skips_is_named(nights):
    nights.run(passed(), passed("Pad"))
    nights.run(passed(cell=NEW), skipped("Pad", cell=NEW))
    assert nights.news() == {"Add": "uncompared", "Pad": "missing"}

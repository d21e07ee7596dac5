"""A delegate that becomes slower, from the command line, with a real TFLite."""

import json
import shutil

import pytest

from tests.runs.slowing import SlowingLab


@pytest.fixture
def lab(project):
    lab = SlowingLab(project)
    lab.write_model(layers=1)
    lab.configure(timing="0.05s")
    return lab


def diff(lab, *arguments):
    done = lab.project.farm("diff", "--format", "json", *arguments)
    return done.status, [each["slower"] for each in json.loads(done.stdout)["slower"]]


def comparisons(run):
    return run.result("net")["details"]["speed"]["comparisons"]


def test_a_model_that_becomes_900_times_slower_is_reported_once(lab):
    first = lab.run(1, "--label", "nightly").report["run"]
    alerting = ("--label", "nightly", "--fail-on", "slower", "--on-regression", "cat >alert.md")
    slow = lab.run(900, *alerting)
    found = slow.result("net")["details"]["slower"]
    assert (slow.status, slow.result("net")["flags"]) == (1, ["slower"])
    assert (found["way"], found["run"]) == ("in_turn", first)
    assert 200 < found["ratio"] < 4000
    assert "running both bundles in turn" in found["summary"]
    assert "times as slow" in slow.stdout
    alert = lab.project.folder / "alert.md"
    assert "times as slow" in alert.read_text()
    assert diff(lab) == diff(lab, first) == (1, [found])

    alert.unlink()
    assert (lab.run(900, *alerting).status, alert.exists()) == (0, False)
    assert diff(lab) == diff(lab, "nightly~1") == (0, [])
    assert [each["way"] for each in diff(lab, first)[1]] == ["other_runs"]


def test_a_gate_holds_a_change_to_its_baseline_and_not_to_its_own_last_run(lab):
    nightly = lab.run(1, "--label", "nightly").report
    mark = lab.work / "board-a/used" / nightly["cells"][0]["bundle"]
    mark.unlink()
    mark.symlink_to("1")  # Its bundle was last wanted in 1970, and is due to be removed.
    gate = ("--label", "change", "--baseline", "nightly")
    assert lab.run(20, *gate).status == 0
    again = lab.run(20, *gate, "--fail-on", "slower")
    found = again.result("net")["details"]["slower"]
    assert (again.status, found["run"], found["way"]) == (1, nightly["run"], "in_turn")
    assert diff(lab, "change~1", "change") == (0, [])


def test_where_the_old_bundle_has_been_altered_the_series_decides(lab):
    old = lab.run(1).report["cells"][0]["bundle"]
    (lab.work / "board-a/bundles" / old / "files/work").write_text("20")
    found = lab.run(20).result("net")["details"]["slower"]
    assert found["way"] == "spread"
    assert "reference's latency" in found["summary"]
    assert "can no longer be had" in found["summary"]


def test_a_sibling_device_is_sent_the_old_bundle_or_leaves_the_gate_undecided(lab):
    lab.run(1, "--label", "nightly")
    change = shutil.copytree(lab.bundle, lab.project.folder / "change")
    (change / "work").write_text("20")
    gate = ("--bundle", change, "--label", "change", "--baseline", "nightly", "--fail-on", "slower")
    lab.configure("board-b", timing="0.05s")
    run = lab.project.run(*gate)
    assert (run.status, comparisons(run)[0]["way"]) == (1, "in_turn")

    lab.build()
    lab.configure("board-c", timing="0.05s")
    run = lab.project.run(*gate)
    assert (run.status, comparisons(run)[0]["finding"]) == (3, "unsure")
    assert "board-c has no latency to go by" in " ".join(run.stdout.split())


def test_another_model_or_setting_is_not_compared(lab):
    lab.run(1)
    lab.write_model(layers=2)
    assert comparisons(lab.run(20)) == []
    lab.configure(timing="0.05s", overrides=[{"when": {"name": "net"}, "env": {"THREADS": "1"}}])
    assert comparisons(lab.run(100)) == []
    assert diff(lab) == (0, [])

"""From real cores to findings, blame and a gate."""

from tests.runs import test_backtraces
from tests.runs.crashing import lay_out

pytestmark = test_backtraces.pytestmark


def test_real_crashes_are_one_finding_and_their_stacks_change_no_old_failure(project):
    lay_out(project, backtraces=0)
    before = project.run("--suite", "Alike")
    assert "--backtraces" in before.stdout

    run = project.run("--suite", "Alike", "--backtraces", "2", "--baseline", before.report["run"])

    assert (run.status, run.report["gate"]["old_failures"]) == (0, 3)
    [cause] = run.report["causes"]
    assert (cause["site"], cause["count"], cause["likely"]) == ("kernels::read", 3, 1)
    assert [each["blame"] for each in project.stored().results] == ["delegate", "delegate", None]

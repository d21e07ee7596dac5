"""Judging real bundles on real devices."""

import shutil
from itertools import count

import pytest

from farm.bisecting.evidence import Judgement
from farm.bisecting.judges import make_judge
from farm.bisecting.observations import Observation
from farm.config import load_config
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import DeviceFault, UsageError
from farm.core.events import CaseFinished, CasesPlanned, CellListed, IncidentNoted, ProblemFound
from farm.core.results import Outcome, Problem, Result
from farm.core.selection import EVERYTHING
from farm.engine.connecting import Connector
from tests.bisecting.histories import breaking_bundle, search
from tests.demo.delegates import example_delegate
from tests.lab.ssh import Sshd
from tests.models.networks import network
from tests.project import target
from tests.runs.slowing import SlowingLab

CHECK, SEGFAULT = "check 1", "segfault 1"


@pytest.fixture
def build(project):
    project.configure({"board": target(backends=["CpuRef"], preflight=False)})
    numbers = count()
    return lambda **keys: breaking_bundle(project.folder / f"{{{next(numbers)}}}", **keys)


@pytest.fixture
def own_sshd():
    with Sshd() as server:
        yield server


def judge_in(project, **options):
    config = load_config(project.folder / "farm.yaml")
    return make_judge(config, EVERYTHING, project.folder / "state", **options)


def test_only_the_bad_ends_own_failure_is_evidence(project, build):
    judge = judge_in(project)
    assert judge.check_ends(build(), build(First=SEGFAULT), 4).differ
    other = judge.judge(build(First=CHECK))
    assert other.judgement is Judgement.NO_EVIDENCE
    assert "the sum is wrong" in other.output
    broken = build()
    (broken / "delegate/DelegateUnitTests").unlink()
    assert judge.judge(broken).judgement is Judgement.NO_EVIDENCE
    assert judge.judge(build(Second=CHECK)).judgement is Judgement.GOOD
    bad = judge.judge(build(First=SEGFAULT))
    assert (bad.judgement, bad.cause) == (Judgement.BAD, "segfault")
    assert [each.name for each in (project.folder / "state").iterdir()] == ["work"]


def test_of_cases_that_broke_apart_the_earlier_is_found_and_the_other_named(project, build):
    builds = [build(), build(Second=CHECK), build(First=CHECK, Second=CHECK)]
    judge = judge_in(project)
    assert search(judge, builds) == 1
    conclusion = judge.conclude()
    assert [each.split()[0] for each in conclusion.sought] == ["Second"]
    assert "does not account for this at the bad end: First" in conclusion.notes[0]


def test_a_case_that_fails_at_the_good_end_too_is_left_out(project, build):
    builds = [build(First=CHECK), build(First=CHECK), build(First=CHECK, Second=CHECK)]
    judge = judge_in(project)
    assert search(judge, builds) == 2
    assert "the good end has it too: First" in judge.conclude().notes[0]


def test_ends_that_fail_alike_do_not_differ_and_unalike_cannot_be_told(project, build):
    bad = build(First=CHECK, Second=CHECK)
    assert judge_in(project).check_ends(bad, bad, 1).differ is False
    assert judge_in(project).check_ends(build(First=SEGFAULT, Second=CHECK), bad, 1).differ is None


def test_retries_and_known_failures_hide_nothing_and_runs_share_a_connection(
    project, build, monkeypatch
):
    (project.folder / "known.yaml").write_text("- {when: {name: First}, reason: old}\n")
    project.configure({"board": target()}, retries=9, expectations="known.yaml")
    connections, connect = [], Connector.connect
    monkeypatch.setattr(
        Connector, "connect", lambda *a, **k: connections.append(1) or connect(*a, **k)
    )
    ends = judge_in(project).check_ends(build(), build(First="check 0.6"), 1)
    assert ends.differ
    assert len(connections) <= (ends.good.runs + ends.bad.runs) / 2


def test_only_what_failed_is_repeated_unless_it_needs_the_cases_before_it(project, build):
    events = []
    judge = judge_in(project, listener=events.append)
    assert search(judge, [build(), build(), build(Second=CHECK)]) == 2
    names = [each.result.case.name for each in events if isinstance(each, CaseFinished)]
    assert names.count("First") == 1
    assert search(judge_in(project), [build(), build(), build(Second="after-first 1")]) == 2


def test_a_link_that_drops_costs_no_commit(project, build, own_sshd):
    project.configure({"board": target(own_sshd, preflight=False)})
    losses, incidents = [], []

    def drop_once(event):
        if isinstance(event, IncidentNoted):
            incidents.append(event.problem.cause)
        if isinstance(event, CaseFinished) and losses == ["due"]:
            losses.append("made")
            own_sshd.cut()

    judge = judge_in(project, listener=drop_once)
    judge.check_ends(build(), build(First=CHECK), 1)
    losses.append("due")
    assert judge.judge(build()).judgement is Judgement.GOOD
    assert incidents == ["device-lost"]


def test_a_crash_at_exit_is_found_unless_another_crash_hides_it(project, build):
    judge = judge_in(project)
    assert search(judge, [build(), build(), build(First="at-exit 1")]) == 2
    assert "crash-at-exit" in judge.conclude().sought[0]
    hidden = judge.judge(build(First="at-exit 1", Second=SEGFAULT))
    assert (hidden.judgement, hidden.cause) == (Judgement.NO_EVIDENCE, "segfault")


def test_a_case_yet_to_be_added_is_good_and_one_taken_away_is_no_evidence(project, build):
    without, sound, bad = build(), build(with_added=True), build(with_added=True, Added=CHECK)
    judge = judge_in(project)
    assert search(judge, [without, without, without, sound, bad]) == 4
    assert "The good end does not have Added" in judge.conclude().notes[0]
    judge = judge_in(project)
    judge.check_ends(sound, bad, 1)
    assert judge.judge(without).cause == "case-gone"


def test_a_device_that_stays_dead_ends_the_search(project, build, monkeypatch):
    monkeypatch.setattr("farm.bisecting.trying._SECONDS_BETWEEN_TRIES", 0)
    work = project.folder / "device"
    project.configure({"board": target(workdir=str(work / "farm"))})
    judge = judge_in(project)
    judge.check_ends(build(), build(First=CHECK), 1)
    shutil.rmtree(work)
    work.write_text("No folder can be made here.")
    with pytest.raises(DeviceFault):
        judge.judge(build())


def copy_of(lab, name, work=1):
    lab.build(work)
    return shutil.copytree(lab.bundle, lab.project.folder / name)


def test_a_models_wrong_output_is_found(project):
    lab = SlowingLab(project)
    (project.folder / "models/net.tflite").write_bytes(network("ADD", "TANH"))
    sound, wrong = copy_of(lab, "sound"), copy_of(lab, "wrong")
    shutil.copy(example_delegate(fault="wrong-tanh"), wrong)
    ends = judge_in(project).check_ends(sound, wrong, 1)
    assert (ends.differ, ends.bad.cause) == (True, "wrong-output")


def test_a_large_slowdown_is_not_put_on_a_slight_one_before_it(project):
    lab = SlowingLab(project)
    lab.configure(timing=0.02)
    builds = [copy_of(lab, f"{work}", work) for work in (1, 1.25, 10)]
    judge = judge_in(project, slower=True)
    assert search(judge, builds) == 2
    assert judge.conclude().confidence >= 0.99
    (builds[1] / example_delegate().name).write_text("no library")
    assert judge.judge(builds[1]).judgement is Judgement.NO_EVIDENCE


def test_a_slowdown_needs_a_model(project, build):
    with pytest.raises(UsageError, match="--model"):
        judge_in(project, slower=True)


def test_a_reserved_device_is_in_the_way_only_until_a_sibling_gives_a_verdict():
    cell, model = Cell("board", "2.7", "CpuRef"), Case.named(Kind.MODEL, "add")
    reserved = Problem("board", None, "device-reserved", "a is reserved.", "a")
    events = [CasesPlanned(cell, (model,)), CellListed(cell), ProblemFound(reserved)]
    assert Observation.of(events).problems == (reserved,)
    events.append(CaseFinished(Result(cell, model, Outcome.PASSED)))
    assert Observation.of(events).problems == ()

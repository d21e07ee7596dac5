"""The life of a run on the server, as its client and its workers see it over HTTP."""

import math
import os
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from farm.core.cells import Case, Kind
from farm.core.errors import UsageError
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    CellListed,
    CellObserved,
    DeviceBusy,
    IncidentNoted,
    ModelsRead,
    ProblemFound,
)
from farm.core.gate import Baseline, GateAnswer
from farm.core.results import Outcome, Problem, Result
from farm.core.runs import ExitStatus
from farm.engine.scheduling.timings import STOPPED_FIRST
from farm.lab import protocol
from farm.lab.errors import Refused
from farm.lab.orders import order_to_json, with_cells
from farm.lab.protocol import Failure, Submission, path_to
from farm.server.hub import supervision
from farm.server.hub.starting import _only_server, taking_runs
from farm.server.sources import Sources
from tests.hub.served import CASES, Lab, finished, planned, whole
from tests.project import eventually


@contextmanager
def refused(status, words):
    with pytest.raises(Refused, match=words) as caught:
        yield
    assert caught.value.status == status


def changed(packed, **fields):
    return replace(packed, order=replace(packed.order, **fields))


def statuses(run):
    return {(record.cell.target, record.status) for record in run.cells}


def test_two_shares_make_one_run_and_a_follower_hears_each_event_once(lab, packed):
    accepted = lab.submit(packed, label="night")
    run = accepted.run
    assert lab.offers.started[-1] == run
    lab.do_share(run, "a")
    assert lab.stored(run).finished is None
    lab.do_share(run, "b", Outcome.FAILED)

    stored = lab.ended(run)
    assert (stored.exit_code, stored.label) == (ExitStatus.FAILURES, "night")
    progress = lab.progress(run, accepted.cursor)
    heard = [each.result for each in progress.events if isinstance(each, CaseFinished)]
    assert progress.finished and not progress.from_start
    assert heard == stored.results and len(heard) == 12
    notes = [each.activity for each in progress.events if isinstance(each, DeviceBusy)]
    assert notes[0] == "waiting up to 10m 00s for worker a, which is offline"
    assert lab.attempt(run, "a")[1] is None

    again = lab.attempt(lab.submit(packed, label="night").run, "a")[1]
    assert {each.cell.target for each in again.durations} == {"left"}


def test_a_submission_that_comes_twice_makes_one_run(lab, packed):
    runs = [lab.submit(packed, key=key).run for key in ("same", "same", "other")]
    assert runs[0] == runs[1] != runs[2]
    assert lab.offers.started.count(runs[0]) == 1


def test_an_order_needs_its_files_and_is_warned_of_a_worker_without_a_token(lab, packed):
    [bundle, other] = packed.order.bundles
    entries = tuple(replace(each, digest="0" * 64) for each in bundle.entries)
    order = replace(packed.order, bundles=(replace(bundle, entries=entries), other))
    with refused(409, "lacks . of the run's files"):
        lab.api["ci"].post(protocol.RUNS, Submission(order_to_json(order), "lacking"))
    targets = tuple(replace(each, worker="typo") for each in packed.order.targets)
    [warning] = lab.submit(changed(packed, targets=targets)).warnings
    assert "no token for a worker named typo" in warning and "a, b, c" in warning


def test_groups_that_repeat_overlap_or_skip_store_each_event_once(lab, packed):
    run = lab.submit(packed).run
    number, _ = lab.attempt(run, "a")
    notes = [IncidentNoted(Problem("left", None, "link", str(n))) for n in range(5)]

    def send(first, end, **more):
        return lab.send(run, "a", number, first, notes[first:end], **more).stored

    assert [send(0, 2), send(0, 2), send(1, 3), send(0, 1), send(4, 5, last=True)] == [
        2,
        2,
        3,
        3,
        3,
    ]
    assert lab.hub.open_shares(run) == ["a", "b"]
    assert [send(3, 5, last=True), send(3, 5, last=True)] == [5, 5]
    assert [each.message for each in lab.stored(run).incidents] == list("01234")
    with refused(409, "is over"):
        lab.send(run, "a", number, 5, notes)


def test_a_new_attempt_goes_on_from_the_store_and_shuts_out_the_old_one(lab, packed):
    run = lab.submit(changed(packed, deadline=1000.0)).run
    old, share = lab.attempt(run, "a")
    cell = share.cells[0]
    events = [*planned(share.cells), finished(cell, CASES[0])]
    lab.send(run, "a", old, 0, [*events, ProblemFound(Problem("left", None, "offline", "Gone."))])
    theirs, _ = lab.attempt(run, "b")
    lab.send(run, "b", theirs, 0, [ProblemFound(Problem("right", None, "offline", "Gone."))])

    new, rest = lab.attempt(run, "a")
    assert [each.case for each in rest.earlier if each.outcome is Outcome.PASSED] == [CASES[0]]
    assert rest.deadline < share.deadline < 1000
    for late_or_forged in (old, new + 1):
        with refused(409, "is over"):
            lab.send(run, "a", late_or_forged, 0, [finished(cell, CASES[1])])
    stored = lab.stored(run)
    assert [each.target for each in stored.problems] == ["right"]
    assert [each.cause for each in stored.incidents] == ["offline", "worker-retried"]

    lab.send(run, "a", new, 0, whole(share.cells))
    assert lab.attempt(run, "a")[1] is None
    assert lab.hub.open_shares(run) == ["b"]


def test_a_model_whose_timing_was_cut_off_runs_again(lab, packed):
    run = lab.submit(packed).run
    number, share = lab.attempt(run, "a")
    details = {
        "timed": {"speed": {}},
        "cannot": {"not_timed": "the device was lost meanwhile"},
        "killed": {},
        "stopped": {"not_timed": STOPPED_FIRST},
    }
    results = [
        Result(share.cells[0], Case.named(Kind.MODEL, name), Outcome.PASSED, details=more)
        for name, each in details.items()
        for more in [{"latency": 0.1, **each}]
    ]
    lab.send(run, "a", number, 0, [*map(CaseFinished, results), *map(CellListed, share.cells)])
    _, rest = lab.attempt(run, "a")
    assert [each.case.name for each in rest.earlier] == ["timed", "cannot"]


def test_a_worker_reaches_nothing_but_its_own_share(lab, packed):
    run = lab.submit(packed).run
    with refused(409, "is over"):
        lab.send(run, "a", 0, 0, [], last=True)
    number, share = lab.attempt(run, "a")
    mine, theirs = share.cells[0], packed.order.cells_of("b")[0]
    problem = Problem("right", None, "offline", "Gone.")
    renamed = replace(CASES[0], name="another")  # All runs share the row of a case.
    for event in (
        *(finished(theirs, CASES[0]), finished(replace(mine, tflite="9"), CASES[0])),
        *(CasesPlanned(theirs, CASES), CaseRemoved(theirs, CASES[0]), CellListed(theirs)),
        *(CellObserved(theirs, "x"), DeviceBusy("right", "right", "x"), ModelsRead("x")),
        *(ProblemFound(problem), IncidentNoted(problem)),
        *(finished(mine, renamed), CasesPlanned(mine, (renamed,))),
    ):
        with refused(403, "not in the share of a"):
            lab.send(run, "a", number, 0, [finished(mine, CASES[0]), event])
    assert not lab.stored(run).results
    namesake = Case.named(Kind.TEST, "one", binary="tests", repeat=7)
    assert lab.send(run, "a", number, 0, [finished(mine, namesake)]).stored == 1

    with refused(403, "no share for c"):
        lab.attempt(run, "c")
    [digest] = share.files
    assert lab.api["a"].get_bytes(path_to(protocol.FILE, digest=digest)) == b"left"
    with refused(403, "No open share"):
        lab.api["b"].get_bytes(path_to(protocol.FILE, digest=digest))


@pytest.mark.parametrize(
    ("caller", "path"),
    [
        *(
            (caller, path)
            for caller in ("viewer", "a")
            for path in (protocol.RUNS, protocol.CANCEL)
        ),
        *(("ci", path) for path in (protocol.ATTEMPTS, protocol.EVENTS, protocol.PRESENCE)),
    ],
)
def test_each_route_is_for_its_role(lab, caller, path):
    with refused(403, "role"):
        lab.api[caller].post(path_to(path, run="any"))


def test_a_worker_that_never_comes_is_named_and_its_cells_can_be_resumed(lab, packed):
    run = lab.submit(packed).run
    number, _ = lab.attempt(run, "a")
    assert lab.hub.silent_for(run, "a") < lab.hub.silent_for(run, "b")
    lab.hub.give_up(run, "b")
    assert lab.attempt(run, "b")[1] is None
    rest = replace(packed, order=with_cells(packed.order, packed.order.cells_of("b")))
    with refused(400, "still going"):
        lab.submit(changed(rest, run_id=run))
    lab.do_share(run, "a")

    stored = lab.ended(run)
    assert stored.exit_code is ExitStatus.INCOMPLETE
    assert statuses(stored) == {("left", "complete"), ("right", "not_run")}
    [problem] = stored.problems
    assert (problem.target, problem.cause) == ("right", "worker-absent")
    assert "Worker b did not come within 10m" in problem.message

    with refused(400, "with this config"):
        lab.submit(changed(rest, run_id=run, config_name="another"))
    with refused(400, "has no run"):
        lab.submit(changed(rest, run_id="20200101-000000"))
    assert lab.submit(changed(rest, run_id=run)).run == run
    with refused(403, "no share for a"):
        lab.send(run, "a", number, 0, [])
    lab.do_share(run, "b")
    assert lab.ended(run).exit_code is ExitStatus.OK

    lab.submit(replace(packed, order=replace(with_cells(packed.order, ()), run_id=run)))
    assert lab.ended(run).exit_code is ExitStatus.OK


@pytest.mark.parametrize("ending", ["nothing", "one-short", "failure", "silence"])
def test_a_share_that_did_not_end_whole_is_never_ok(lab, packed, ending):
    run = lab.submit(packed).run
    lab.do_share(run, "a")
    number, share = lab.attempt(run, "b")
    events = whole(share.cells)
    events = {"nothing": [], "one-short": events[:-1]}.get(ending, events)
    failure = Failure("worker-error", "It broke.") if ending == "failure" else None
    lab.send(run, "b", number, 0, events, last=ending != "silence", failure=failure)
    lab.hub.give_up(run, "b")
    stored = lab.ended(run)
    assert stored.exit_code is ExitStatus.INCOMPLETE
    causes = {"failure": ["worker-error"], "silence": ["worker-lost"]}
    assert [each.cause for each in stored.problems] == causes.get(ending, [])


def test_a_cancel_keeps_what_the_workers_still_send(lab, packed):
    run = lab.submit(packed).run
    number, share = lab.attempt(run, "a")
    with refused(400, "cannot have the status 0"):
        lab.cancel(run, 0)
    assert not lab.send(run, "a", number, 0, []).stop
    lab.cancel(run, 143)
    assert lab.attempt(run, "b")[1] is None
    assert lab.send(run, "a", number, 0, []).stop
    lab.send(run, "a", number, 0, whole(share.cells), last=True)
    stored = lab.ended(run)
    assert (stored.exit_code, stored.problems) == (ExitStatus.SIGTERM, ())
    assert statuses(stored) == {("left", "complete"), ("right", "not_run")}
    assert run in lab.offers.cancelled
    lab.cancel(run)
    assert lab.stored(run).exit_code is ExitStatus.SIGTERM


def test_a_cancel_does_not_wait_for_ever_for_a_dead_worker(lab, packed, monkeypatch):
    monkeypatch.setattr(supervision, "SECONDS_TO_STOP", 0)
    run = lab.submit(packed).run
    lab.attempt(run, "a")
    lab.cancel(run)
    stored = lab.ended(run)
    assert (stored.exit_code, [each.cause for each in stored.problems]) == (130, ["worker-lost"])


def test_a_gate_is_answered_before_its_followers_are_told(lab, packed):
    def run_with(order, outcome_of_a):
        run = lab.submit(order).run
        lab.do_share(run, "a", outcome_of_a)
        lab.do_share(run, "b", Outcome.FAILED)
        return lab.ended(run)

    def against(baseline):
        return changed(packed, criteria=replace(packed.order.criteria, baseline=baseline))

    first = run_with(packed, Outcome.PASSED)
    gate = against(Baseline(run=first.id, started=first.started))
    assert run_with(gate, Outcome.PASSED).gate.answer is GateAnswer.PASSED
    assert run_with(gate, Outcome.FAILED).gate.answer is GateAnswer.FAILED
    with refused(400, "no longer stored"):
        lab.submit(against(Baseline(run="20200101-000000")))


def test_old_files_go_when_a_run_ends_unless_an_open_run_has_them(tmp_path, packed):
    with Lab(tmp_path).in_thread() as lab:
        ending, staying = lab.submit(packed).run, lab.submit(packed).run
        cache = lab.hub.cache
        (unused := cache.path("0" * 64)).touch()
        for file in cache.folder.iterdir():
            os.utime(file, (0, 0))
        lab.cancel(ending)
        eventually(lambda: not unused.exists())
        assert all(cache.path(digest).exists() for digest in packed.files)
        lab.cancel(staying)
        eventually(lambda: not any(cache.folder.iterdir()))


@pytest.mark.parametrize("seconds", [math.nan, math.inf])
def test_a_time_that_is_not_finite_is_refused(lab, packed, seconds):
    run = lab.submit(packed).run
    number, share = lab.attempt(run, "a")
    result = finished(share.cells[0], CASES[0]).result
    with pytest.raises(Refused, match="not finite") as refusal:
        lab.send(run, "a", number, 0, [CaseFinished(replace(result, seconds=seconds))])
    assert refusal.value.status == 400
    lab.do_share(run, "a")
    lab.do_share(run, "b")
    assert lab.ended(run).exit_code == 0


@pytest.mark.parametrize("in_name", [False, True])
def test_a_client_s_path_is_not_looked_for_on_the_server(lab, packed, in_name):
    criteria = replace(packed.order.criteria, config_file=None if in_name else __file__)
    order = replace(packed.order, criteria=criteria, config_name=__file__ if in_name else "x")
    run = lab.submit(replace(packed, order=order)).run
    lab.cancel(run)
    assert lab.ended(run).config_file is None


def test_a_state_folder_has_one_server(tmp_path):
    with _only_server(tmp_path), pytest.raises(UsageError, match="Another `farm serve --workers`"):
        taking_runs(Sources(tmp_path), (), None, print).__enter__()

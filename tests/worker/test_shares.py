"""What becomes of a share when things go wrong around it."""

import os
import threading

import pytest

from farm.core.events import DeviceBusy, Heartbeat
from farm.core.runs import ExitStatus
from farm.engine.sharing import SharedDevice
from farm.lab import protocol
from farm.lab.errors import Refused
from farm.lab.protocol import Attempt, Cancel, path_to
from farm.runs.devices import device_statuses
from farm.worker import shares
from farm.worker.presence import Announcer
from farm.worker.shares import HandedBack
from tests.orders.hosts import WORKER
from tests.project import eventually
from tests.runs.hanging import is_gone

CASES = ["one", "two", "four", "five", "seven"]


def states(lab):
    return [each.state for each in device_statuses(lab.host.load_config(), lab.host.state_dir)]


def has_run_to_the_end(lab):
    return "seven" in lab.started and states(lab) == ["free"]


def unsent(lab):
    return list(lab.host.journals.iterdir())


def test_a_share_goes_on_without_the_server_and_is_sent_later(lab):
    working, _ = lab.work_until_held(run := lab.submit())
    lab.stop_server()
    lab.let_go()
    eventually(lambda: has_run_to_the_end(lab))
    lab.start_server()
    working.result()
    assert lab.finished(run).exit_code == ExitStatus.OK
    assert (lab.passed(run), sorted(lab.started), unsent(lab)) == (set(CASES), sorted(CASES), [])


def test_what_a_worker_could_not_send_is_sent_by_the_next_and_not_run_again(lab, monkeypatch):
    monkeypatch.setattr(shares, "_SECONDS_FOR_LAST_EVENTS", 0)
    working, _ = lab.work_until_held(run := lab.submit())
    lab.stop_server()
    lab.let_go()
    eventually(lambda: has_run_to_the_end(lab))
    lab.worker.stop.set()
    assert isinstance(working.exception(), HandedBack)
    lab.start_server()
    assert lab.passed(run) < set(CASES)
    lab.new_worker().work(run)
    assert lab.finished(run).exit_code == ExitStatus.OK
    assert (lab.passed(run), sorted(lab.started), unsent(lab)) == (set(CASES), sorted(CASES), [])


def test_shutting_down_hands_the_share_back_and_blames_no_case(lab):
    working, process = lab.work_until_held(run := lab.submit())
    lab.worker.stop.set()
    assert isinstance(working.exception(), HandedBack)
    assert is_gone(process)
    assert (states(lab), lab.stored(run).finished) == (["free"], None)
    lab.let_go()
    lab.new_worker().work(run)
    stored = lab.finished(run)
    assert (stored.exit_code, lab.passed(run)) == (ExitStatus.OK, set(CASES))
    assert {len(each.attempts) for each in stored.results} == {1}


def test_a_cancel_frees_the_device_and_keeps_what_had_finished(lab):
    working, process = lab.work_until_held(run := lab.submit())
    lab.client.post(path_to(protocol.CANCEL, run=run), Cancel())
    working.result()
    assert is_gone(process)
    assert (lab.finished(run).exit_code, states(lab)) == (ExitStatus.SIGINT, ["free"])
    assert lab.passed(run) == set(lab.started) - {"four"}


def test_an_attempt_stops_once_a_later_one_has_begun(lab):
    working, process = lab.work_until_held(run := lab.submit())
    lab.api.post(path_to(protocol.ATTEMPTS, run=run), None, Attempt)
    working.result()
    assert is_gone(process)
    assert (states(lab), unsent(lab), lab.stored(run).finished) == (["free"], [], None)


def test_a_revoked_token_ends_the_worker(lab):
    working, process = lab.work_until_held(lab.submit())
    lab.tokens.revoke(WORKER)
    assert working.exception().status == 401
    assert lab.worker.stop.is_set()
    assert is_gone(process)
    with pytest.raises(Refused, match="revoked"):
        Announcer(lab.host).run(threading.Event())


def test_shares_run_side_by_side_and_queue_for_one_device(lab):
    lab.offer("board", "other")
    first, _ = lab.work_until_held(held := lab.submit())
    second = lab.work(queued := lab.submit(holding=False))
    lab.worker.work(beside := lab.submit("other", holding=False))
    assert (lab.passed(beside), lab.passed(queued)) == (set(CASES), set())
    progress = path_to(protocol.PROGRESS, run=queued)
    eventually(lambda: f"run {held}".encode() in lab.client.get_bytes(progress))
    lab.let_go()
    assert [lab.finished(run).exit_code for run in (held, queued)] == [ExitStatus.OK] * 2
    assert (first.result(), second.result()) == (None, None)


def test_a_reservation_by_the_worker_s_own_user_keeps_shares_out(lab):
    [target] = lab.host.load_config().targets
    SharedDevice(target.devices[0], lab.host.state_dir).reserve(60, "gdb")
    lab.worker.work(run := lab.submit(holding=False))
    assert [each.cause for each in lab.finished(run).problems] == ["device-reserved"]


def break_config(lab, monkeypatch):
    (lab.room / "farm.yaml").write_text("targets: [")


def break_engine(lab, monkeypatch):
    monkeypatch.setattr(shares, "execute", lambda *_: 1 / 0)


def block_cache(lab, monkeypatch):
    lab.host.files.folder.touch()


def block_journal(lab, monkeypatch):
    lab.host.journals.rmdir()


def lose_files(lab, monkeypatch):
    for file in (lab.state / "files").iterdir():
        file.unlink()


def report_on_others(lab, monkeypatch):
    events = (DeviceBusy("not-ours", "it", ""), Heartbeat())
    monkeypatch.setattr(shares, "execute", lambda request, emit, stop: [*map(emit, events)])


@pytest.mark.parametrize(
    ("spoil", "cause", "words"),
    [
        (break_config, "worker-error", "farm.yaml"),
        (break_engine, "worker-error", "ZeroDivisionError"),
        (lose_files, "worker-error", "file"),
        (report_on_others, "worker-error", "not-ours"),
        (block_cache, "cache-full", "Cannot keep a file"),
        (block_journal, "cache-full", "cannot keep results"),
    ],
)
def test_a_share_that_cannot_be_done_ends_with_a_problem(lab, monkeypatch, spoil, cause, words):
    run = lab.submit(holding=False)
    spoil(lab, monkeypatch)
    lab.worker.work(run)
    stored = lab.finished(run)
    [problem] = stored.problems
    assert (stored.exit_code, problem.cause) == (ExitStatus.INCOMPLETE, cause)
    assert WORKER in problem.message
    assert words in problem.message


def test_old_files_are_removed_after_a_share(lab):
    old = [lab.host.files.path("0" * 64), lab.host.journals / "gone.1.jsonl"]
    old.append(lab.project.folder / "cache/received/bundles" / ("0" * 32))
    old[-1].mkdir(parents=True)
    for path in old:
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (0, 0))
    lab.worker.work(lab.submit(holding=False))
    assert not any(path.exists() for path in old)
    assert len(list(old[-1].parent.glob("[!.]*"))) == 1

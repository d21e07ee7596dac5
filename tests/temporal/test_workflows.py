"""A run's shares reach their workers, and only the server's records end them."""

import os
import signal
import subprocess
import sys

import pytest
from temporalio.client import WorkflowExecutionStatus

from farm.lab.temporal import SERVER_QUEUE
from farm.lab.tokens import Role
from farm.server.temporal import workflows
from farm.server.temporal.workflow import RunWorkflow, Shares
from tests.temporal.lab import PATIENCE, until

pytestmark = pytest.mark.xdist_group("temporal")

ENDLESS_WORKER = """
import sys, threading
from farm.lab.api import ServerApi
from farm.worker.queue import serve_queue

def work(run):
    print(run, flush=True)
    threading.Event().wait()

serve_queue(ServerApi.from_environment(sys.argv[1]), sys.argv[2], work, threading.Event())
"""


def test_a_workflow_ends_when_each_worker_has_done_its_share(lab):
    one, other = lab.new_share(), lab.new_share()
    with lab.worker(one), lab.worker(other):
        run = lab.start(one.worker, other.worker)
        one.may_end.set()
        until(lambda: other.begun and lab.records.shares[run] == {other.worker})
        assert lab.workflow_of(run).status is WorkflowExecutionStatus.RUNNING
        other.may_end.set()
        assert lab.see_end(run) == []
    assert one.begun == other.begun == [run]


def test_a_worker_that_never_comes_is_given_up_while_another_works_past_the_wait(lab):
    share = lab.new_share()
    with lab.worker(share):
        lab.records.at_work.add(share.worker)
        run = lab.start("absent", share.worker, wait=0)
        until(lambda: lab.records.given_up[run] and share.begun)
        share.may_end.set()
        assert lab.see_end(run) == ["absent"]


def test_work_that_raises_is_retried_and_its_message_stays_on_its_host(lab):
    share, failures = lab.new_share(), [OSError("board-7.internal is gone")]

    def work(run):
        if failures:
            raise failures.pop()
        share(run)

    with lab.worker(share, work):
        run = lab.start(share.worker)
        until(lambda: share.begun)
        pending = lab.activity_of(run)
        assert "OSError" in pending.last_failure.message
        assert "board-7" not in str(pending)
        share.may_end.set()
        assert lab.is_carried_out(run)


def test_a_killed_workers_share_goes_to_it_again_when_it_is_back(lab, monkeypatch):
    monkeypatch.setattr(workflows, "HEARTBEAT_TIMEOUT", 3.0)
    share = lab.new_share()
    environment = os.environ | {"FARM_TOKEN": lab.tokens.create("doomed", Role.WORKER)}
    command = [sys.executable, "-c", ENDLESS_WORKER, lab.url, share.worker]
    run = lab.start(share.worker)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as doomed:
        taken = doomed.stdout.readline()
        doomed.kill()
    assert taken == f"{run}\n"
    share.may_end.set()
    with lab.worker(share):
        assert lab.is_carried_out(run)
    assert share.begun == [run]


def test_a_cancelled_runs_share_is_taken_out_of_its_queue(lab):
    share = lab.new_share()
    share.may_end.set()
    run = lab.start(share.worker)
    lab.offer_of(run)
    lab.workflows.cancel(run)
    assert lab.see_end(run, WorkflowExecutionStatus.CANCELED) == []
    with lab.worker(share):
        assert lab.is_carried_out(following := lab.start(share.worker))
    assert share.begun == [following]


def test_a_second_workflow_joins_the_share_that_is_under_way(lab):
    share = lab.new_share()
    with lab.worker(share):
        run = lab.start(share.worker)
        until(lambda: share.begun)
        first = lab.offer_of(run)
        lab.workflows.start(run, PATIENCE)  # As a server does when it starts again.
        until(lambda: lab.offer_of(run) != first)
        until(lambda: lab.activity_of(run).HasField("last_started_time"))
        share.may_end.set()
        assert lab.is_carried_out(run)
    assert share.begun == [run]


def test_giving_up_is_tried_again_when_it_fails(lab, monkeypatch):
    give_up, failures = lab.records.give_up, [OSError("No space left on device")]

    def failing_once(run, worker):
        if failures:
            raise failures.pop()
        give_up(run, worker)

    monkeypatch.setattr(lab.records, "give_up", failing_once)
    assert lab.see_end(lab.start("absent", wait=0)) == ["absent"]
    assert not failures


def _activity(client, run, worker):
    return client.get_async_activity_handle(
        workflow_id=f"farm-run-{run}", run_id=None, activity_id=worker
    )


@pytest.mark.parametrize(
    "forge",
    [
        lambda client, run, worker: _activity(client, run, worker).complete(),
        lambda client, run, worker: client.get_workflow_handle(f"farm-run-{run}").terminate(),
        lambda client, run, worker: client.get_workflow_handle(f"farm-run-{run}").cancel(),
    ],
    ids=["completed", "terminated", "cancelled"],
)
def test_an_ending_that_the_records_do_not_bear_out_ends_nothing(lab, forge):
    share = lab.new_share()
    run = lab.start(share.worker)
    first = lab.offer_of(run)
    lab.ask_temporal(lambda client: forge(client, run, share.worker))
    until(lambda: lab.offer_of(run) != first)
    assert lab.records.given_up[run] == []
    share.may_end.set()
    with lab.worker(share):
        assert lab.is_carried_out(run)
    assert share.begun == [run]


def test_a_strangers_workflow_gives_up_nobody(lab):
    run = lab.start("late")

    async def forge(client, run):
        shares = Shares(run, ["late"], wait=0.001, heartbeat_timeout=1)
        return await client.start_workflow(
            RunWorkflow.run, shares, id=f"farm-run-forged-{run}", task_queue=SERVER_QUEUE
        )

    lab.offer_of(run)
    lab.ask_temporal(lambda client: forge(client, run))
    lab.ask_temporal(lambda client: forge(client, "unknown"))
    lab.see_end("forged-unknown")
    until(lambda: lab.workflow_of(f"forged-{run}").history_length > 12)  # Its second round.
    assert lab.records.given_up[run] == lab.records.given_up["unknown"] == []
    lab.workflows.cancel(run)


def test_a_worker_that_calls_the_server_is_not_given_up_whatever_temporal_says(lab):
    lab.records.at_work.add("busy")
    run = lab.start("busy", "absent", wait=0)
    until(lambda: lab.records.given_up[run])
    first = lab.offer_of(run)
    until(lambda: lab.offer_of(run) != first)
    lab.workflows.cancel(run)
    assert lab.see_end(run, WorkflowExecutionStatus.CANCELED) == ["absent"]


def _kill(temporal):
    os.kill(temporal.pid, signal.SIGKILL)


def _lose_file(temporal):
    temporal.file.unlink()


def _spoil_file(temporal):
    os.kill(temporal.pid, signal.SIGSTOP)
    for file in temporal.file.parent.glob("temporal.db*"):
        file.write_bytes(b"not a database" * 1000)
    _kill(temporal)


@pytest.mark.parametrize("fault", [_kill, _lose_file, _spoil_file])
def test_a_share_goes_on_and_another_begins_after_a_fault_of_temporal(lab, fault):
    busy, late = lab.new_share(), lab.new_share()
    with lab.worker(busy):
        run = lab.start(busy.worker, late.worker)
        until(lambda: busy.begun)
        before = lab.temporal.pid
        fault(lab.temporal)
        until(lambda: lab.temporal.pid != before)
        late.may_end.set()
        with lab.worker(late):
            until(lambda: late.begun)
        busy.may_end.set()
        assert lab.is_carried_out(run)
        following = lab.start(busy.worker)
        assert lab.is_carried_out(following)
    assert (busy.begun, late.begun) == ([run, following], [run])

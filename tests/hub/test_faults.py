"""A server that is killed, or whose disk fills up."""

import secrets
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest

from farm.core.events import CaseFinished, IncidentNoted, ProblemFound
from farm.core.results import Problem
from farm.core.runs import ExitStatus
from farm.lab.errors import Refused, ServerAway
from farm.lab.protocol import Progress
from farm.store import Store
from tests.hub.served import CASES, Lab, finished, planned, whole
from tests.lab.host import with_private_mounts


def note(number):
    return IncidentNoted(Problem("left", None, "link", str(number)))


def test_a_killed_server_goes_on_and_stores_each_event_once(tmp_path, packed):
    lab = Lab(tmp_path)
    with lab.in_process() as server:
        accepted = lab.submit(packed, key="first")
        run, cancelled = accepted.run, lab.submit(packed).run
        number, share = lab.attempt(run, "b")
        lost = ProblemFound(Problem("right", None, "offline", "A sibling is gone."))
        lab.send(run, "b", number, 0, [*whole(share.cells), lost], last=True)
        lab.attempt(cancelled, "a")
        lab.cancel(cancelled)
        number, share = lab.attempt(run, "a")
        with suppress(ServerAway):
            for sent in count():
                if sent == 20:
                    threading.Timer(0.01, server.kill).start()
                lab.send(run, "a", number, sent, [note(sent)])

    with lab.in_thread():
        assert lab.submit(packed, key="first").run == run
        assert lab.offers.started == [run] and lab.hub.open_shares(run) == ["a"]
        assert lab.send(run, "a", number, 0, []).stored in (sent, sent + 1)
        retold = lab.progress(run, accepted.cursor)
        assert retold.from_start and not retold.finished
        assert sum(isinstance(event, CaseFinished) for event in retold.events) == 6

        events = [*map(note, range(sent + 1)), *whole(share.cells)]
        lab.send(run, "a", number, 0, events, last=True)
        stored = lab.ended(run)
        assert list(lab.progress(run, retold.cursor).events[-12:]) == whole(share.cells)
        assert [int(each.message) for each in stored.incidents] == list(range(sent + 1))
        assert (stored.exit_code, stored.problems) == (ExitStatus.OK, (lost.problem,))

        assert lab.send(cancelled, "a", 1, 0, [], last=True).stop
        assert lab.ended(cancelled).exit_code is ExitStatus.SIGINT

    with lab.in_thread():
        assert lab.offers.started == []
        assert lab.progress(run, retold.cursor).finished


def test_a_server_that_is_ended_answers_its_followers_first(tmp_path, packed):
    lab = Lab(tmp_path)
    with lab.in_thread(), ThreadPoolExecutor() as threads:
        run = lab.submit(packed).run
        cursor = lab.progress(run).cursor
        feed, is_held = lab.hub._feeds[run], threading.Event()
        wait = feed.wait
        feed.wait = lambda *arguments: (is_held.set(), wait(*arguments))[1]
        answer = threads.submit(lab.progress, run, cursor)
        is_held.wait()
        lab.server.should_exit = True
        assert answer.result() == Progress(cursor)
    assert lab.stored(run).finished is None


def test_a_number_is_not_committed_without_its_events(tmp_path, packed):
    order = packed.order
    with Store(tmp_path) as store:
        recorder = store.begin(order.selection, order.cells)
        run = recorder.run_id

        def add(orders):
            orders.add(run, "key", datetime.now(UTC), "text", ["a"])

        with pytest.raises(AssertionError):
            recorder.commit([note(0), "no event"], add)
        with store.orders() as orders:
            assert orders.open_runs() == []
        assert not store.load(run).incidents


def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path, packed):
    lab, disk = Lab(tmp_path / "tokens"), tmp_path / "disk"
    disk.mkdir()
    prepare = [["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]]
    prepare.append(["cp", "-r", lab.state / "tokens", disk])
    lab.state = disk
    with lab.in_process(lambda command: with_private_mounts(prepare, command)) as server:
        inside = Path(f"/proc/{server.pid}/root{disk}")
        run = lab.submit(packed).run
        number, share = lab.attempt(run, "a")
        cell, events = share.cells[0], planned(share.cells)
        cursor = lab.progress(run).cursor

        def send(*more, **keys):
            events.extend(more)
            return lab.send(run, "a", number, 0, events, **keys)

        def fill():
            subprocess.run(["sh", "-c", 'cat /dev/zero >>"$0" 2>&-', inside / "filler"])

        fill()
        assert send(finished(cell, CASES[0], output=secrets.token_hex(50_000))).stop
        fill()
        with pytest.raises(Refused, match=r"On the server: .*disk is full. Free some") as caught:
            send(finished(cell, CASES[1], output=secrets.token_hex(50_000)))
        assert caught.value.status == 507
        assert "disk is full" in lab.progress(run, cursor).error
        with pytest.raises(Refused, match=r"On the server: .*Free some"):
            lab.submit(packed)

        (inside / "filler").unlink()
        assert send(last=True).stored == len(events)
        while not (progress := lab.progress(run, cursor)).finished:
            cursor = progress.cursor
        lab.state = shutil.copytree(inside, tmp_path / "copy")
    stored = lab.stored(run)
    assert stored.exit_code is ExitStatus.INCOMPLETE
    assert [len(each.output) for each in stored.cells[0].results] == [100_000] * 2
    assert {each.cause for each in stored.problems} == {"store-full"}

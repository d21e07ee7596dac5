"""No verdict comes from a fault of the link, the device or farm, and none is hidden by one."""

import shlex
import signal
import time
from contextlib import contextmanager

import pytest

from farm.store import Store
from tests.lab import Sshd
from tests.lab.proxy import Proxy
from tests.project import eventually
from tests.runs.paced import Paced
from tests.runs.test_losses import on_request

KINDS = ["doctest", "gtest", "model"]
AWAIT_GO = ': >"$MARKS/began"; until [ -e "$MARKS/go" ]; do sleep 0.02; done'
CHAT = "yes 'more than the buffers of a link can hold' | head -c 6000000"
ENDINGS = {"crashed": "kill -SEGV $PPID", "timeout": "exec sleep 300"}


@pytest.fixture(scope="module")
def server():
    with Sshd() as own:
        yield own


@pytest.fixture
def paced(project, server):
    with Proxy(server) as link:
        run = Paced(project, server, link)
        yield run
        if run.farm:
            run.farm.kill()


@contextmanager
def standing_still(paced, what):
    """For longer than any timeout here."""
    stop, go_on = {
        "farm": (
            lambda: paced.farm.send_signal(signal.SIGSTOP),
            lambda: paced.farm.send_signal(signal.SIGCONT),
        ),
        "device": (paced.server.freeze_device, paced.server.thaw),
        "link": (paced.link.stall, paced.link.resume),
    }[what]
    stop()
    try:
        yield
        time.sleep(3.5)
    finally:
        go_on()


def bad_exit(outcome):
    """The first exit lasts until it is struck, and any later one ends this way."""
    first = '[ -e "$MARKS/exit" ] || { : >"$MARKS/exit"; exec sleep 300; }'
    return {"AT_EXIT": f"{first}; {ENDINGS[outcome]}"}


def assert_only_the_exit_failed(run, outcome):
    found = [(result["kind"], result["outcome"]) for result in run.results]
    assert (run.status, found) == (1, [*[("test", "passed")] * 3, ("process", outcome)])


def assert_passed_at_once(run):
    attempts = [attempt["outcome"] for attempt in run.result("paced")["attempts"]]
    assert (run.status, attempts) == (0, ["passed"])


@pytest.mark.parametrize(
    ("kind", "outcome"), [("doctest", "crashed"), ("doctest", "timeout"), ("gtest", "crashed")]
)
def test_a_bad_exit_survives_a_cut(paced, kind, outcome):
    paced.lay_out(kind, "60s" if outcome == "crashed" else "2s", bad_exit(outcome))
    paced.start_until("exit")
    paced.server.cut()
    assert_only_the_exit_failed(paced.finish(), outcome)


@pytest.mark.parametrize(
    ("kind", "outcome", "ending"),
    [
        ("doctest", "crashed", signal.SIGKILL),
        ("doctest", "timeout", signal.SIGTERM),
        ("gtest", "timeout", signal.SIGKILL),
    ],
)
def test_a_bad_exit_survives_farm_s_end_and_a_resume(paced, project, kind, outcome, ending):
    paced.lay_out(kind, "300s", bad_exit(outcome))
    paced.start_until("exit")
    with Store(project.folder / ".farm") as store:
        eventually(lambda: any(cell.unseen_exits for cell in store.load("paced").cells))
    paced.farm.send_signal(ending)
    paced.farm.wait()
    paced.lay_out(kind, "2s", bad_exit(outcome))
    assert_only_the_exit_failed(project.run("--resume", "paced"), outcome)


@pytest.mark.parametrize("kind", KINDS)
def test_a_chatty_case_passes_though_farm_is_suspended(paced, kind):
    paced.lay_out(kind, "2s", {"IN_CASE": f"{AWAIT_GO}; {CHAT}"})
    paced.start_until("began")
    with standing_still(paced, "farm"):
        paced.mark("go")
    assert_passed_at_once(paced.finish())


@pytest.mark.parametrize("kind", KINDS)
def test_a_case_passes_though_its_device_is_frozen(paced, kind):
    paced.lay_out(kind, "2s", {"IN_CASE": f"{AWAIT_GO}; sleep 0.2"})
    paced.start_until("began")
    with standing_still(paced, "device"):
        paced.mark("go")
    assert_passed_at_once(paced.finish())


@pytest.mark.parametrize("kind", ["doctest", "model"])
def test_a_chatty_case_passes_behind_a_slow_link(paced, kind):
    paced.lay_out(kind, "2s", {"IN_CASE": f"{AWAIT_GO}; {CHAT}"})
    paced.start_until("began")
    paced.link.bytes_per_second = 1e6
    paced.mark("go")
    assert_passed_at_once(paced.finish())


@pytest.mark.parametrize(
    ("kind", "what"),
    [("doctest", "link"), ("doctest", "farm"), ("gtest", "link"), ("model", "link")],
)
def test_a_case_that_outlasts_its_timeout_unseen_does_not_pass(paced, kind, what):
    paced.lay_out(kind, "1s", {"IN_CASE": ': >"$MARKS/began"; sleep 3'})
    paced.start_until("began")
    with standing_still(paced, what):
        pass
    run = paced.finish()
    assert (run.status, run.outcomes["paced"]) == (1, "timeout")


def test_nor_does_an_exit(paced):
    paced.lay_out("doctest", "1s", {"AT_EXIT": ': >"$MARKS/began"; sleep 3'})
    paced.start_until("began")
    with standing_still(paced, "link"):
        pass
    assert_only_the_exit_failed(paced.finish(), "timeout")


def test_a_hang_is_a_timeout_on_a_slow_link(paced):
    paced.lay_out("doctest", "1s", {"IN_CASE": ': >"$MARKS/began"; exec sleep 300'})
    paced.start_until("began")
    paced.link.bytes_per_second, paced.link.delay = 20e3, 0.2
    run = paced.finish()
    assert run.outcomes == {"first": "passed", "paced": "timeout", "last": "passed"}


def test_a_restart_by_recover_after_a_brief_outage_is_no_proof(paced, project):
    """The link drops twice in one case, and each time `recover` would restart the device."""
    power = project.folder / "power"
    script = (
        'for try in 1 2; do [ -e "$MARKS/$try" ] || { : >"$MARKS/$try"; exec sleep 300; }; done'
    )
    recover = f": >{shlex.quote(str(power))}; sleep 1"
    paced.lay_out("doctest", "300s", {"IN_CASE": script}, recover=recover)
    with on_request(power, paced.server.restart):
        paced.start_until("1")
        for mark in "12":
            paced.await_mark(mark)
            time.sleep(0.3)  # For the news that the case has begun.
            paced.link.is_down = True
            paced.server.cut()
            time.sleep(2)
            paced.link.is_down = False
        assert_passed_at_once(paced.finish())

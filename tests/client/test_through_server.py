"""`farm run --server`, and the commands that read a server's runs."""

import json
import re
import shlex
import signal
import socket

import pytest
from msgspec.structs import replace

from farm.client.following import RemoteRun
from farm.client.server import Server
from farm.client.store import RemoteStore
from farm.client.submitting import prepare
from farm.core.availability import Availability, DeviceStatus
from farm.core.errors import Fault, UsageError
from farm.core.results import Outcome, Result
from farm.core.selection import EVERYTHING
from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.store import Store
from tests.builders import a_case
from tests.orders.hosts import request_of
from tests.project import Project, target


def read_until(process, text):
    seen = ""
    while text not in seen:
        seen += (line := process.stderr.readline())
        assert line, seen
    return seen


def test_gates_reruns_and_readers_go_by_the_runs_of_the_server(lab, project, monkeypatch):
    lab.configure(FAIL_AT="two")
    nightly = lab.run("--label", "nightly")
    assert (nightly.status, nightly.outcomes["two"]) == (1, "failed")
    assert "Sending 1 file to the server" in nightly.stderr
    assert "FAIL     board 2.7 CpuRef: Add_CpuRefTests / two" in nightly.stderr

    # The history is the same from a client with another state folder.
    monkeypatch.setenv("FARM_STATE", "elsewhere")
    lab.configure(FAIL_AT="two", FAIL_IF='test "$CASE" = five')
    hook = 'echo "$FARM_RUN $FARM_SERVER$FARM_TOKEN" >hook; cat >>hook'
    gate = lab.run("--baseline", "nightly", "--on-regression", hook, "--html", "gate.html")
    assert (gate.status, gate.report["gate"]["old_failures"]) == (1, 1)
    assert [each["name"] for each in gate.report["gate"]["regressions"]] == ["five"]
    assert "Sending" not in gate.stderr
    assert (project.folder / "hook").read_text().startswith(f"{gate.report['run']} {lab.url}\n")
    assert nightly.report["run"] in (project.folder / "gate.html").read_text()

    monkeypatch.setenv("FARM_TOKEN", lab.secrets["read"])
    for command in (["runs"], ["report"], ["diff", "--strict"], ["history", "*"]):
        far = lab.farm(*command, "--format", "json")
        near = Project(lab.state).farm(*command, "--format", "json", "--state", ".")
        assert (far.status, json.loads(far.stdout)) == (near.status, json.loads(near.stdout))
    assert "five" in lab.farm("expect").stdout
    assert lab.farm("run").status == 2
    monkeypatch.setenv("FARM_TOKEN", lab.secrets["run"])

    with ServerApi(lab.url, lab.secrets["read"]) as api, Store(lab.state) as store:
        remote, run = RemoteStore(Server(api)), store.load()
        as_sent = replace(run, state_dir=None, config_file=None, server=lab.url)
        assert protocol.encode(remote.load()) == protocol.encode(as_sent)
        for question in ("past_of", "troubled_cases", "trend"):
            assert repr(getattr(remote, question)(run)).count(nightly.report["run"])
        assert remote.past_of_cases(["*"], EVERYTHING) == store.past_of_cases(["*"], EVERYTHING)
        with pytest.raises(UsageError, match="has that label"):
            remote.load("../\udcff?&")

    lab.configure()
    rerun = re.search(r"farm (run --target .*five.*)", lab.farm("report").stdout)[1]
    assert project.run(*shlex.split(rerun)[1:]).outcomes == {"five": "passed"}
    assert lab.run("--failed", "nightly").outcomes == {"two": "passed"}
    assert not list(project.folder.rglob("runs.sqlite"))


def test_a_detached_run_is_followed_through_a_restart_with_no_line_twice(lab, project):
    lab.hold(FAIL_AT="one")
    detached = lab.farm("run", "--detach")
    run, address = detached.stdout.split()
    assert (detached.status, address) == (0, f"{lab.url}/live/{run}")

    follow = shlex.split(re.search(r"`farm (.*)` follows it", detached.stderr)[1])
    with project.start(*follow, "--json", "followed.json") as client:
        told = read_until(client, "FAIL ")
        lab.stop_serving()
        told += read_until(client, "does not answer")
        lab.serve()
        lab.let_go()
        told += client.stderr.read()
    assert (client.returncode, told.count("FAIL ")) == (1, 1)
    followed = project.read("followed.json")
    assert (followed.report["run"], followed.outcomes["five"]) == (run, "passed")


def test_a_signal_cancels_the_run_and_resume_runs_the_rest(lab, project):
    lab.hold()
    with project.start("run", "--server", lab.url, "--json", "cut.json") as client:
        lab.await_hold()
        client.send_signal(signal.SIGTERM)
        client.communicate()
    cut = project.read("cut.json")
    assert (client.returncode, cut.report["exit_code"]) == (143, 143)
    assert cut.outcomes["four"] == "not_run"
    lab.let_go()
    rest = lab.run("--resume", cut.report["run"])
    assert (rest.status, rest.outcomes["four"]) == (0, "passed")
    assert lab.run("--resume", cut.report["run"]).results == rest.results


def test_resuming_sends_no_results_back_to_the_server(lab, project):
    request = request_of(project)
    output = "x" * protocol.MAX_MESSAGE_BYTES
    earlier = Result(request.cells[0], a_case("one"), Outcome.FAILED, output=output)
    with ServerApi(lab.url, lab.secrets["run"]) as api:
        submission = prepare(replace(request, earlier=(earlier,)), None, Server(api), print)
    assert len(submission.order) < protocol.MAX_MESSAGE_BYTES


def test_a_run_that_goes_out_of_sight_gives_3_and_a_way_to_go_on(lab, project):
    lab.hold()
    (project.folder / "old.xml").write_text("<testsuites/>")
    with project.start("run", "--server", lab.url, "--junit", "old.xml") as client:
        run = re.search(r"Run (\S+) is at", read_until(client, " is at "))[1]
        lab.tokens.revoke("run")
        _, told = client.communicate()
    assert client.returncode == 3
    assert f"`farm run --resume {run} --server {lab.url}` follows it" in told
    assert not (project.folder / "old.xml").exists()

    with ServerApi(lab.url, lab.secrets["read"]) as api:
        remote = RemoteRun(server := Server(api, patience=0.3))
        assert RemoteStore(server).is_live(run)
        remote.join(run)
        lab.stop_serving()
        with (
            pytest.raises(Fault, match=f"(?s)No answer.*--resume {run}") as raised,
            remote.offering_to_go_on(),
        ):
            remote.follow(print)
    assert raised.value.exit_status == 3


def test_devices_are_shown_with_their_workers(lab):
    board = DeviceStatus("board", "b1", Availability.RESERVED, holder="ana@room", yours=True)
    other = DeviceStatus("phone", "p1", Availability.FREE)
    lab.worker_api.post(protocol.PRESENCE, protocol.Presence("9.9", (board, other)))
    shown = lab.farm("devices", "--target", "b*").stdout
    assert re.search(r"room-a +board +b1 +reserved +ana@room", shown)
    assert re.search(r"room-a +online .* 9\.9", shown)
    assert "phone" not in shown
    assert "There are: board, phone" in lab.farm("devices", "--target", "x").stderr


def test_farm_server_never_gives_way_to_this_host_in_silence(project, monkeypatch):
    project.bundle("scripted")
    env = {"FAIL_AT": "one", "FAIL_IF": "printenv FARM_TOKEN"}
    project.configure({"desk": target(env=env)}, retries=0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("FARM_SERVER", url := f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("FARM_TOKEN", "any")
        here = project.run("--no-server", "--case", "one", "--case", "two")
        assert here.outcomes == {"one": "failed", "two": "passed"}  # No test inherits the token.
        assert "--case one --no-server" in project.farm("report", "--state", ".farm").stdout
        assert "does not go through FARM_SERVER" in project.farm("gc", "--dry-run").stderr
        for command in ("run", "runs", "report", "diff", "expect", "devices"):
            away = project.farm(command)
            assert (away.status, f"No answer from {url}" in away.stderr) == (3, True)
            assert here.report["run"] not in away.stdout
        for arguments, words in (
            (["run", "--detach", "--no-server"], "Name one with --server"),
            (["run", "--detach", "--json", "x"], "Give those with --resume"),
            (["runs", "--server", url, "--state", "x"], "Give one"),
            (["runs", "--server", ""], "it is empty"),
            (["runs", "--server", "http://me:secret@127.0.0.1"], "takes no login"),
        ):
            refused = project.farm(*arguments)
            assert (refused.status, words in refused.stderr) == (2, True), refused.stderr
            assert "secret" not in refused.stderr

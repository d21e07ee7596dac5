"""`farm serve` as a program sees it."""

import re
import signal
import socket
import sqlite3
from contextlib import closing
from io import StringIO
from threading import Event

import pytest
from rich.console import Console
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from farm.core.availability import Availability, DeviceStatus
from farm.core.errors import UsageError
from farm.core.selection import Selection
from farm.reports.runs import print_runs
from farm.server.sources import Sources
from farm.store.folder import FILE_NAME
from tests.builders import CELL
from tests.nights import failed, open_nights, passed
from tests.project import eventually, target
from tests.server.site import Site, begin_run, served

FIRST, SECOND, THIRD = (f"202501{day}-031500" for day in (14, 15, 16))
PAGES = ("/", "/series", "/runs", "/compare", "/history", "/devices")


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path / "state")


@pytest.fixture
def site(nights):
    with served(Sources(nights.folder), hosts=["Lab.example"]) as site:
        yield site


def ids(answer):
    return [run["run"] for run in answer.json["runs"]]


def test_the_command_serves_a_real_run_and_the_devices_until_it_is_stopped(project):
    project.bundle("scripted")
    project.configure({"desk": target(workdir=str(project.folder / "work"))})
    report = project.run().report
    with project.start("serve", "--port", "0") as server:
        try:
            site = Site(server.stdout.readline().strip())
            assert site.url.startswith("http://127.0.0.1:")
            assert site.get(f"/api/runs/{report['run']}").json == project.stored().report
            [device] = site.get("/api/devices").json["devices"]
            assert (device["name"], device["state"]) == ("desk", "free")
            assert site.get("/", Host="elsewhere.example").status == 403
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate()[1]
    assert server.returncode == 130


def test_a_port_that_is_taken_is_a_plain_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.farm("serve", "--state", "state", "--port", taken.getsockname()[1])
    assert done.status == 2
    assert "Address already in use. Choose another" in " ".join(done.stderr.split())


def test_only_its_own_names_are_answered(site):
    own = ("localhost", "LOCALHOST:9", "127.0.0.1:80", "[::1]:8470", "lab.example.:443")
    foreign = ("other.example", "localhost.other.example", "127.0.0.1.other.example", "")
    malformed = ("other.example@localhost", "localhost/x", "localhost:x", "[::1")
    statuses = {host: site.get("/", Host=host).status for host in (*own, *foreign, *malformed)}
    assert statuses == dict.fromkeys(own, 200) | dict.fromkeys(foreign + malformed, 403)


def test_it_changes_nothing_and_every_answer_has_a_policy(site, nights):
    assert {site.get(path).status for path in (*PAGES, "/api/runs")} == {200}
    assert not nights.folder.exists()

    nights.run(passed())
    with closing(sqlite3.connect(nights.folder / FILE_NAME)) as watcher:
        version = watcher.execute("PRAGMA data_version").fetchall()
        for path in (*PAGES, f"/runs/{FIRST}", "/history?case=Add", "/api/runs", "/nowhere"):
            policy = site.get(path).headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy
        for method in ("POST", "PUT", "DELETE"):
            assert site.get(f"/api/runs/{FIRST}", method).status == 405
        assert watcher.execute("PRAGMA data_version").fetchall() == version


def test_runs_are_listed_by_series_and_a_page_at_a_time(site, nights):
    for label in ("nightly", None, "nightly"):
        nights.run(passed(), label=label)

    assert ids(site.get("/api/runs")) == [THIRD, SECOND, FIRST]
    assert ids(site.get("/api/runs?label=")) == [SECOND]
    first = site.get("/api/runs?label=nightly&limit=1")
    rest = site.get(f"/api/runs?label=nightly&limit=1&before={first.json['next_before']}")
    assert (ids(first), ids(rest), rest.json["next_before"]) == ([THIRD], [FIRST], None)
    assert site.get("/runs/nightly~1").headers["Location"] == f"/runs/{FIRST}"


def test_a_mistake_in_an_address_is_named(site, nights):
    nights.run(passed())
    for path, status, words in [
        ("/api/runs/nosuch", 404, "nosuch"),
        ("/api/runs?limit=0", 400, "from 1 to 1000"),
        ("/api/runs?before=gone", 404, "gone"),
        ("/runs/nosuch", 404, "nosuch"),
        ("/runs/a%00%ff", 404, "No run"),
        ("/live/nosuch", 404, "nosuch"),
        (f"/compare?old=nosuch&new={FIRST}", 404, "nosuch"),
        ("/history?case=Add&axis=release", 400, "Axis"),
        ("/history?case=Nothing", 200, "No stored case matches"),
        ("/history?case=Add&target=phone", 200, "no stored verdict"),
    ]:
        answer = site.get(path)
        assert answer.status == status, path
        assert words in (answer.json["error"] if "/api/" in path else answer.text), path


def test_a_command_in_an_error_page_names_the_server_s_lab(tmp_path, monkeypatch):
    def devices():
        raise UsageError("Try `farm doctor`.")

    monkeypatch.chdir(tmp_path)
    lab = tmp_path / "lab"
    with served(Sources(lab / ".farm", devices, config_file=lab / "farm.yaml")) as site:
        for path in ("/runs/a", "/live/a", "/compare?old=a", "/history?case=a"):
            assert "<code>farm run --config lab/farm.yaml</code>" in site.get(path).text, path
        doctor = "<code>farm doctor --config lab/farm.yaml</code>"
        eventually(lambda: doctor in site.get("/devices").text)


def test_farm_runs_tells_a_live_run_from_a_killed_one(nights):
    def latest():
        [run] = nights.store.runs(1)
        console = Console(width=200, record=True, file=StringIO())
        print_runs([run], console)
        return console.export_text()

    recorder = begin_run(nights.store, "Add")
    assert re.search(r"- +running +1 not run yet", latest())
    recorder.close()
    assert re.search(r"unfinished +INCOMPLETE +1 not run  ", latest())


def test_a_label_that_is_not_utf_8_breaks_no_page(site, nights):
    nights.store.begin(Selection(), [CELL], label="\udc80").finish()
    assert [site.get(path).status for path in ("/", "/runs", "/series")] == [200] * 3


def test_a_killed_run_is_incomplete_and_not_live(site, nights):
    recorder = begin_run(nights.store, "Add")
    assert site.get("/api/runs").json["runs"][0]["live"]
    assert site.get(f"/live/{FIRST}").status == 200

    recorder.close()
    [run] = site.get("/api/runs").json["runs"]
    assert (run["live"], run["exit_code"]) == (False, 3)
    assert site.get(f"/live/{FIRST}").headers["Location"] == f"/runs/{FIRST}"
    assert "INCOMPLETE" in site.get("/").text


def test_a_long_series_stays_on_the_first_page(site, nights):
    for label in ("nightly", "nightly", *(f"pr-{number}" for number in range(12))):
        nights.run(passed(), label=label)
    assert ">nightly<" in site.get("/").text and ">pr-0<" not in site.get("/").text
    assert ">pr-0<" in site.get("/series").text


def test_damage_is_not_passed_over_in_silence(site, nights):
    nights.run(failed())
    assert "damaged" not in site.get("/").text
    with closing(sqlite3.connect(nights.folder / FILE_NAME)) as connection, connection:
        connection.execute("UPDATE results SET flags = '{'")
    for path in ("/", "/runs", f"/runs/{FIRST}", f"/compare?new={FIRST}"):
        assert "A part of the store is damaged" in site.get(path).text, path


def test_a_dead_board_holds_up_no_page_and_is_asked_once(tmp_path):
    answered, calls = Event(), []

    def devices():
        calls.append(None)
        assert answered.wait(60)
        return [DeviceStatus("rpi4", "rpi4-a", Availability.UNREACHABLE)]

    with served(Sources(tmp_path, devices)) as site:
        assert all("Asking the devices" in site.get("/devices").text for _ in range(2))
        assert len(calls) == 1
        answered.set()
        eventually(lambda: "1 unreachable" in site.get("/devices").text)
        before = len(calls)
        assert site.get("/api/devices").json["devices"][0]["state"] == "unreachable"
        assert len(calls) == before + 1


def test_a_broken_config_is_told_in_place_of_the_devices(tmp_path):
    def devices():
        raise UsageError("farm.yaml:3: no such key")

    with served(Sources(tmp_path, devices)) as site:
        answer = site.get("/api/devices")
        assert (answer.status, answer.json) == (500, {"error": "farm.yaml:3: no such key"})
        assert "farm.yaml:3: no such key" in site.get("/devices").text


def test_routes_and_middleware_can_be_added_inside_the_guards(tmp_path):
    seen = []

    def noting(app):
        async def note(scope, receive, send):
            seen.append(scope.get("path"))
            await app(scope, receive, send)

        return note

    routes = [Route("/api/runs", lambda request: PlainTextResponse("taken"), methods=["POST"])]
    with served(Sources(tmp_path), routes=routes, middleware=[Middleware(noting)]) as site:
        assert site.get("/api/runs", "POST").text == "taken"
        assert site.get("/api/runs").json["runs"] == []
        assert site.get("/devices", Host="other.example").status == 403
    assert list(filter(None, seen)) == ["/api/runs", "/api/runs"]

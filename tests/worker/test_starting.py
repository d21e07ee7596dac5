"""What a worker says at its start, and tells the server of its devices."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

import farm
from farm.core.errors import UsageError
from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.tokens import Role
from farm.worker import serving
from farm.worker.presence import Announcer
from farm.worker.serving import Worker
from tests.orders.hosts import WORKER
from tests.project import Project, eventually


def test_the_command_says_that_its_token_was_revoked(lab, monkeypatch):
    monkeypatch.setenv("FARM_TOKEN", lab.secret)
    lab.tokens.revoke(WORKER)
    finished = Project(lab.room).farm("worker", "--server", lab.url, "--name", WORKER)
    assert finished.status == 2
    assert "revoked" in finished.stderr


def test_the_name_must_be_that_of_a_target_s_worker_and_of_a_worker_s_token(lab):
    with pytest.raises(UsageError, match=r"Add `worker: room-b`.* targets for: room-a"):
        Worker(replace(lab.host, name="room-b")).join()
    lab.tokens.revoke(WORKER)
    for name, role in (("room-c", Role.WORKER), (WORKER, Role.RUN)):
        with (
            ServerApi(lab.url, lab.tokens.create(name, role)) as api,
            pytest.raises(UsageError, match=f"is the {role} token {name}, and not"),
        ):
            Worker(replace(lab.host, api=api)).join()


def test_a_worker_of_another_protocol_is_refused_in_plain_words(lab, monkeypatch):
    # `python -m` takes the copy in its folder.
    copy = shutil.copytree(Path(farm.__file__).parent, lab.room / "farm")
    with (copy / "lab/protocol.py").open("a") as source:
        source.write("VERSION += 1\n")
    monkeypatch.setenv("FARM_TOKEN", lab.secret)
    with Project(lab.room).start("worker", "--server", lab.url, "--name", WORKER) as worker:
        try:
            _, said = worker.communicate(timeout=120)
        finally:
            worker.kill()
    assert worker.returncode == 2
    assert f"speaks protocol {protocol.VERSION + 1}, and the server speaks" in said
    assert "Install the server's version" in said


def test_it_waits_for_a_server_that_is_away(lab, monkeypatch):
    warnings = []
    monkeypatch.setattr(serving._log, "warning", lambda text, *_: warnings.append(text))
    lab.stop_server()
    with ThreadPoolExecutor() as threads:
        joining = threads.submit(lab.worker.join)
        eventually(lambda: warnings)
        lab.start_server()
        joining.result()
    assert warnings == ["%s The worker waits for it."]


def test_a_second_worker_of_one_name_is_refused(lab):
    with lab.worker._own_folder(), pytest.raises(UsageError, match="is running already"):
        lab.new_worker().serve()


def test_the_server_hears_of_devices_and_of_a_broken_config(lab, monkeypatch):
    def told():
        return json.loads(lab.client.get_bytes("/api/devices"))

    monkeypatch.setattr(protocol, "PRESENCE_SECONDS", 3600)
    announcer, stop = Announcer(lab.host), threading.Event()
    with ThreadPoolExecutor() as threads:
        threads.submit(announcer.run, stop)
        try:
            [device] = eventually(lambda: told()["devices"])
            assert (device["name"], device["worker"], device["state"]) == ("board", WORKER, "free")
            (lab.room / "farm.yaml").write_text("targets: [")
            announcer.survey_now()
            assert "farm.yaml" in eventually(lambda: told()["workers"][0]["error"])
        finally:
            stop.set()

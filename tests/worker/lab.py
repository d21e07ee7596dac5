"""A real server and a worker in one process. The test stands in for Temporal, and calls `work`."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import yaml

from farm.config import load_config
from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.orders import order_to_json
from farm.lab.packing import pack
from farm.lab.protocol import Accepted, Progress, Submission, path_to
from farm.lab.tokens import Role, Tokens
from farm.server.hub.app import create_hub_app
from farm.server.hub.hub import Hub
from farm.server.listening import listen, server_of
from farm.server.sources import Sources
from farm.store import Store
from farm.worker.serving import Worker
from farm.worker.shares import LabHost
from tests.orders.hosts import WORKER, far_target, request_of
from tests.project import eventually

NO_TEMPORAL = SimpleNamespace(start=lambda run, wait: None, cancel=lambda run: None)


class Lab:
    """Each case notes its name as it starts, and `four` then waits until `let_go`."""

    def __init__(self, project):
        self.project = project
        self.state = project.folder / "server"
        self.room = project.folder / "room"
        self.state.mkdir()
        self.room.mkdir()
        self.tokens = Tokens(self.state)
        self.port = 0
        self.said = []
        self._server = ExitStack()
        self._threads = ThreadPoolExecutor()
        self._workers = []
        project.bundle("scripted")
        self.offer("board")
        self.start_server()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = ServerApi(self.url, self.tokens.create("ci", Role.RUN))
        self.secret = self.tokens.create(WORKER, Role.WORKER)
        self.api = ServerApi(self.url, self.secret)
        self.worker = self.new_worker()

    def close(self):
        self.let_go()
        for worker in self._workers:
            worker.stop.set()
        self._threads.shutdown()
        self.stop_server()
        self.client.close()
        self.api.close()

    def start_server(self):
        listener = self._server.enter_context(listen("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        server = server_of(create_hub_app(Hub(Sources(self.state), 30), NO_TEMPORAL), None)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        self._server.callback(thread.join)
        self._server.callback(setattr, server, "should_exit", True)

    def stop_server(self):
        self._server.close()

    def offer(self, *names):
        targets = {
            name: far_target(transport="local", workdir=str(self.room / name)) for name in names
        }
        (self.room / "farm.yaml").write_text(yaml.safe_dump({"targets": targets}))

    def new_worker(self):
        config = partial(load_config, self.room / "farm.yaml")
        self.host = LabHost(WORKER, self.api, config, self.room / ".farm", self.said.append)
        self.host.journals.mkdir(parents=True, exist_ok=True)
        self._workers.append(worker := Worker(self.host))
        return worker

    def submit(self, target="board", holding=True):
        room = self.room
        script = f"echo $CASE >>{room}/started"
        if holding:
            script += (
                f"; [ $CASE != four ] || {{ echo $$ >{room}/pid; "
                f"until [ -e {room}/go ]; do sleep 0.05; done; }}"
            )
        keys = far_target(backends=["CpuRef"], env={"FAIL_IF": f"{script}; exit 1"})
        self.project.configure({target: keys})
        packed = pack(request_of(self.project))
        files = {digest: content.source for digest, content in packed.files.items()}
        for digest, file in self.client.missing(files).items():
            self.client.upload(digest, file)
        submission = Submission(order_to_json(packed.order), os.urandom(8).hex())
        return self.client.post(protocol.RUNS, submission, Accepted).run

    def work(self, run):
        return self._threads.submit(self.worker.work, run)

    def work_until_held(self, run):
        """Gives the work's future, and the folder in /proc of what holds the case up."""
        working, file = self.work(run), self.room / "pid"
        pid = eventually(lambda: file.exists() and file.read_text().strip())
        eventually(lambda: self.passed(run) >= {"one", "two"})
        return working, Path("/proc", pid)

    def let_go(self):
        (self.room / "go").touch()

    @property
    def started(self):
        return (self.room / "started").read_text().split()

    def stored(self, run):
        with Store(self.state, read_only=True) as store:
            return store.load(run)

    def passed(self, run):
        return {each.case.name for each in self.stored(run).results if each.outcome == "passed"}

    def finished(self, run):
        path, progress = path_to(protocol.PROGRESS, run=run), Progress("")
        while not progress.finished:
            progress = self.client.get(path, Progress, after=progress.cursor)
        return self.stored(run)

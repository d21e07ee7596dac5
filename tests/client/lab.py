"""The real server and a real worker in this process. tests/rooms has Temporal between them."""

import threading
from functools import partial

import yaml

from farm.config import load_config
from farm.lab.api import ServerApi
from farm.lab.tokens import Role, Tokens
from farm.server.hub.app import create_hub_app
from farm.server.hub.hub import Hub
from farm.server.listening import listen, server_of, url_of
from farm.server.sources import Sources
from farm.worker.serving import Worker
from farm.worker.shares import LabHost
from tests.orders.hosts import WORKER, far_target
from tests.project import eventually


class Lab:
    def __init__(self, folder, project):
        self.project, self.state = project, folder / "server"
        self.state.mkdir()
        self.tokens = Tokens(self.state)
        self.secrets = {
            role: self.tokens.create(WORKER if role is Role.WORKER else role, role) for role in Role
        }
        self._folder, self._shares, self._port = folder, {}, 0
        self._go = folder / "go"

    def __enter__(self):
        self.serve()
        config = self._folder / "farm.yaml"
        targets = {"board": far_target(transport="local")}
        config.write_text(yaml.safe_dump({"tflite": ["2.7"], "targets": targets}))
        self.worker_api = ServerApi(self.url, self.secrets[Role.WORKER])
        load = partial(load_config, config)
        host = LabHost(WORKER, self.worker_api, load, self._folder / "worker", print)
        host.journals.mkdir(parents=True)
        self._worker = Worker(host)
        self.configure()
        return self

    def __exit__(self, *_):
        self.let_go()
        if not self._serving.is_alive():
            self.serve()
        for share in [*self._shares.values()]:
            share.join()
        self.worker_api.close()
        self.stop_serving()

    def serve(self):
        self._server = server_of(create_hub_app(Hub(Sources(self.state), 30), self), None)
        listener = listen("127.0.0.1", self._port)
        self.url, self._port = url_of(listener, None), listener.getsockname()[1]
        self._serving = threading.Thread(target=self._server.run, args=([listener],))
        self._serving.start()
        eventually(lambda: self._server.started)

    def stop_serving(self):
        self._server.should_exit = True
        self._serving.join()

    def start(self, run, wait):
        if not (run in self._shares and self._shares[run].is_alive()):
            self._shares[run] = threading.Thread(target=self._worker.work, args=(run,))
            self._shares[run].start()

    def cancel(self, run):
        """The worker learns of it from the server."""

    def configure(self, **env):
        """Keys in capitals are the scripted binary's environment."""
        self.project.configure({"board": far_target(env=env)}, retries=0)

    def hold(self, **env):
        """Runs stop at the case `four` until `let_go`."""
        script = f"touch {self._folder}/held; until [ -e {self._go} ]; do sleep 0.05; done"
        self.configure(RUN_AT="four", RUN=script, **env)

    def await_hold(self):
        eventually((self._folder / "held").exists)

    def let_go(self):
        self._go.touch()

    def farm(self, *arguments):
        return self.project.farm(*arguments, "--server", self.url)

    def run(self, *arguments):
        return self.project.run(*arguments, "--server", self.url)

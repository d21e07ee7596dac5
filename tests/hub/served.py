"""A real hub on a free loopback port, with the test in the place of Temporal and of the workers.

As a program it serves the state folder that it is given, so that a test can kill it.
"""

import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from farm.core.cells import Case, Kind
from farm.core.events import CaseFinished, CasesPlanned, CellListed
from farm.core.results import Outcome, Result
from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.checking import order_from_json
from farm.lab.orders import order_to_json
from farm.lab.protocol import Accepted, Acknowledged, Attempt, Events, Progress, Submission, path_to
from farm.lab.tokens import Role, Tokens
from farm.server.hub.app import create_hub_app
from farm.server.hub.hub import Hub
from farm.server.listening import listen, server_of, url_of
from farm.server.sources import Sources
from farm.store import Store

CALLERS = {"ci": Role.RUN, "viewer": Role.READ} | dict.fromkeys(("a", "b", "c"), Role.WORKER)
CASES = tuple(Case.named(Kind.TEST, name, binary="tests") for name in ("one", "two"))


class Offers:
    def __init__(self):
        self.started, self.cancelled = [], []

    def start(self, run, wait):
        self.started.append(run)

    def cancel(self, run):
        self.cancelled.append(run)


class Lab:
    def __init__(self, state):
        self.state = state
        self.tokens = {name: Tokens(state).create(name, role) for name, role in CALLERS.items()}

    @contextmanager
    def in_thread(self):
        self.hub, self.offers = Hub(Sources(self.state), keep_days=400), Offers()
        self.server = server = server_of(create_hub_app(self.hub, self.offers))
        with listen("127.0.0.1", 0) as listener:
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                with self._calling(url_of(listener)):
                    yield self
            finally:
                server.should_exit = True
                thread.join()

    @contextmanager
    def in_process(self, wrap=lambda command: command):
        """It ends by SIGKILL."""
        command = wrap([sys.executable, "-m", __name__, str(self.state)])
        root = Path(__file__).parents[2]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as process:
            try:
                with self._calling(process.stdout.readline().strip()):
                    yield process
            finally:
                process.kill()

    @contextmanager
    def _calling(self, url):
        self.api = {name: ServerApi(url, token) for name, token in self.tokens.items()}
        try:
            yield
        finally:
            for api in self.api.values():
                api.close()

    def submit(self, packed, key=None, label=None):
        for digest in self.api["ci"].missing(packed.files):
            self.api["ci"].upload(digest, packed.files[digest].source)
        submission = Submission(order_to_json(packed.order), key or secrets.token_hex(), label)
        return self.api["ci"].post(protocol.RUNS, submission, Accepted)

    def attempt(self, run, worker):
        """Its number, and its share or None."""
        attempt = self.api[worker].post(path_to(protocol.ATTEMPTS, run=run), None, Attempt)
        return attempt.number, attempt.share and order_from_json(attempt.share)

    def send(self, run, worker, attempt, first, events, **more):
        group = Events(attempt, first, tuple(events), **more)
        return self.api[worker].post(path_to(protocol.EVENTS, run=run), group, Acknowledged)

    def do_share(self, run, worker, outcome=Outcome.PASSED):
        number, share = self.attempt(run, worker)
        self.send(run, worker, number, 0, whole(share.cells, outcome), last=True)

    def cancel(self, run, status=130):
        self.api["ci"].post(path_to(protocol.CANCEL, run=run), {"status": status})

    def progress(self, run, cursor=""):
        return self.api["viewer"].get(path_to(protocol.PROGRESS, run=run), Progress, after=cursor)

    def ended(self, run):
        progress = self.progress(run)
        while not progress.finished:
            progress = self.progress(run, progress.cursor)
        return self.stored(run)

    def stored(self, run):
        with Store(self.state, read_only=True) as store:
            return store.load(run)


def planned(cells):
    return [event for cell in cells for event in (CasesPlanned(cell, CASES), CellListed(cell))]


def finished(cell, case, outcome=Outcome.PASSED, output=""):
    return CaseFinished(Result(cell, case, outcome, output=output))


def whole(cells, outcome=Outcome.PASSED):
    return [*planned(cells), *(finished(cell, case, outcome) for cell in cells for case in CASES)]


if __name__ == "__main__":
    with listen("127.0.0.1", 0) as port:
        print(url_of(port), flush=True)
        server_of(create_hub_app(Hub(Sources(Path(sys.argv[1])), 400), Offers())).run([port])

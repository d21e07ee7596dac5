"""A real Temporal, server and workers. Only the server's records of runs are a stand-in."""

import asyncio
import itertools
import math
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from temporalio.client import WorkflowExecutionStatus
from temporalio.service import RPCError

from farm.lab.api import ServerApi
from farm.lab.files import FileCache
from farm.lab.temporal import connect_to_embedded
from farm.lab.tokens import Role, Tokens
from farm.server.access import create_guarded_app
from farm.server.listening import listen, server_of, url_of
from farm.server.sources import Sources
from farm.server.temporal import temporal_routes
from farm.worker.queue import serve_queue

PATIENCE = 120


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Records:
    """`given_up` has the workers that the workflows made the server give up, by run."""

    def __init__(self):
        self.shares = defaultdict(set)
        self.at_work = set()
        self.given_up = defaultdict(list)

    def open_shares(self, run):
        return set(self.shares[run])

    def silent_for(self, run, worker):
        return 0 if worker in self.at_work else math.inf

    def give_up(self, run, worker):
        self.given_up[run].append(worker)
        self.shares[run].remove(worker)


class Share:
    """A worker's work, which lasts until the test lets it end."""

    def __init__(self, records, worker):
        self.records, self.worker = records, worker
        self.begun = []
        self.may_end = threading.Event()

    def __call__(self, run):
        self.begun.append(run)
        assert self.may_end.wait(PATIENCE)
        self.records.shares[run].discard(self.worker)


class Lab:
    def __init__(self, folder, temporal, url, records, workflows):
        self.folder, self.tokens = folder, Tokens(folder)
        self.temporal, self.url, self.records, self.workflows = temporal, url, records, workflows
        self._numbers = itertools.count()

    def new_share(self):
        return Share(self.records, f"room-{next(self._numbers)}")

    def start(self, *workers, wait=PATIENCE):
        run = f"run-{next(self._numbers)}"
        self.records.shares[run] = set(workers)
        self.workflows.start(run, wait)
        return run

    @contextmanager
    def worker(self, share, work=None, *, role=Role.WORKER, url=None, ca_file=None, temporal=None):
        """Yields the future of `serve_queue`, once that is ready or has failed."""
        stop, ready = threading.Event(), threading.Event()
        token = self.tokens.create(share.worker, role)
        with ServerApi(url or self.url, token, ca_file) as api, ThreadPoolExecutor(1) as thread:
            arguments = api, share.worker, work or share, stop
            serving = thread.submit(serve_queue, *arguments, temporal=temporal, ready=ready.set)
            try:
                until(lambda: ready.is_set() or serving.done())
                yield serving
            finally:
                share.may_end.set()
                stop.set()

    def ask_temporal(self, call):
        """As any worker could."""

        async def ask():
            return await call(await connect_to_embedded(self.temporal.port))

        return asyncio.run(ask())

    def workflow_of(self, run):
        return self.ask_temporal(lambda c: c.get_workflow_handle(f"farm-run-{run}").describe())

    def see_end(self, run, status=WorkflowExecutionStatus.COMPLETED):
        """Wait until its workflow has ended so. Returns the workers that were given up."""

        def has_ended():
            with suppress(RPCError):
                return self.workflow_of(run).status is status

        until(has_ended)
        return self.records.given_up[run]

    def is_carried_out(self, run):
        """Wait for its shares to end. Whether that was all their workers' doing."""
        until(lambda: not self.records.shares[run])
        return not self.records.given_up[run]

    def offer_of(self, run):
        return self.activity_of(run).scheduled_time

    def activity_of(self, run):
        """That of the run's one open share. It waits until there is one."""

        def pending():
            with suppress(RPCError):
                found = self.workflow_of(run)
                is_running = found.status is WorkflowExecutionStatus.RUNNING
                return is_running and found.raw_description.pending_activities

        return until(pending)[0]


@contextmanager
def serving(folder, temporal, certificate=None):
    routes = temporal_routes(temporal)
    cache = FileCache(folder / "files")
    app = create_guarded_app(Sources(folder), cache, lambda *_: False, routes=routes)
    server = server_of(app, certificate)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        url = url_of(listener, certificate)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()

"""A server, a client and two rooms, each on a host of its own, as in docs/guides/two-rooms.md.

A room has a worker and a board. The board listens on the room's loopback, so nobody else can reach
it. Every part is the real `farm` program, and the server runs the real Temporal.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from farm.core.errors import UsageError
from farm.core.runs import Run
from farm.lab.tokens import Role, Tokens
from farm.server.temporal.embedded import fetch_program
from farm.store import Store
from tests.lab import Sshd, keeper
from tests.lab.host import program, run
from tests.lab.network import Host, Network
from tests.project import NATIVE, Finished, Project, eventually, target

ROOMS = ("room-a", "room-b")
PATIENCE = 240
"""Seconds. A busy computer starts Temporal slowly."""

_PORT = 8470
# Linux ends a child with the thread that made it, so one lasting thread makes them all.
_starter = ThreadPoolExecutor(1)


class Process:
    """One `farm` command, with what it prints in files."""

    def __init__(self, site: "Site", arguments: tuple, stem: Path) -> None:
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with_the_tests = [program("setpriv", "util-linux"), "--pdeathsig=KILL"]
        farm = [sys.executable, "-m", "farm", *map(str, arguments)]
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self._process = _starter.submit(
                subprocess.Popen,
                [*site.host.inside, *with_the_tests, *farm],
                cwd=site.folder,
                env=os.environ | site.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ).result()
        self.pid = self._process.pid

    @property
    def said(self) -> str:
        return self._stdout.read_text() + self._stderr.read_text()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def await_words(self, words: str) -> None:
        eventually(lambda: words in self.said or not self.is_running, PATIENCE)
        assert words in self.said, self.said

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def wait(self, seconds: float = PATIENCE) -> Finished:
        status = self._process.wait(seconds)
        return Finished(status, self._stdout.read_text(), self._stderr.read_text(), {})

    def end(self, number: signal.Signals = signal.SIGKILL) -> Finished:
        self.send(number)
        return self.wait()


class Site(Project):
    """A project on one host."""

    def __init__(self, folder: Path, host: Host, env: Mapping[str, str]) -> None:
        super().__init__(folder / host.name)
        self.folder.mkdir()
        self.host, self.env = host, dict(env)
        self.processes: list[Process] = []
        self._numbers = count()

    def start(self, *arguments) -> Process:
        process = Process(self, arguments, self.folder / f"{next(self._numbers)}-{arguments[0]}")
        self.processes.append(process)
        return process

    def farm(self, *arguments) -> Finished:
        finished = self.start(*arguments).wait(seconds=7200)
        assert "fault in farm itself" not in finished.stderr, finished.stderr
        return finished

    def end_all(self) -> None:
        for process in self.processes:
            process.end()


class Service(Site):
    """A host with one command that goes on: the server, or a worker."""

    command: tuple[str, ...]
    ready: str
    """What it says once it serves."""
    process: Process | None = None

    def ensure_started(self) -> None:
        if not (self.process and self.process.is_running):
            self.process = self.start(*self.command)

    def await_ready(self) -> None:
        self.process.await_words(self.ready)


class Server(Service):
    ready = "https://"

    def __init__(self, folder: Path, host: Host) -> None:
        super().__init__(folder, host, {})
        self.url = f"https://{host.address}:{_PORT}"
        self.state = self.folder / ".farm"
        self.certificate, key = self.folder / "server.pem", self.folder / "server.key"
        run(
            *(program("openssl", "openssl"), "req", "-x509", "-newkey", "ec", "-nodes"),
            *("-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=farm"),
            *("-addext", f"subjectAltName=IP:{host.address}"),
            *("-keyout", key, "-out", self.certificate),
        )
        self.command = (
            *("serve", "--workers", "--host", host.address),
            *("--tls-cert", str(self.certificate), "--tls-key", str(key)),
        )

    def admit(self, name: str, role: Role) -> dict[str, str]:
        """The environment of one who may call."""
        token = Tokens(self.state).create(name, role)
        return {"FARM_TOKEN": token, "FARM_CA_FILE": str(self.certificate)}

    def temporal(self) -> int | None:
        """Its process id, if it runs."""
        for pid in keeper.descendants(self.process.pid):
            with suppress(OSError):
                if Path(f"/proc/{pid}/exe").readlink().name == "temporal":
                    return pid
        return None

    def stored_run(self, label: str) -> Run | None:
        """Straight from the store, so also while the server is down."""
        with Store(self.state, read_only=True) as store, suppress(UsageError):
            return store.load(label)
        return None


class Room(Service):
    ready = " serves "

    def __init__(self, folder: Path, host: Host, server: Server, cleanup: ExitStack) -> None:
        super().__init__(folder, host, server.admit(host.name, Role.WORKER))
        self.name = host.name
        self.target = self.name.replace("room", "board")
        self.command = ("worker", "--server", server.url, "--name", self.name)
        self.board = Sshd()
        self.board.inside = host.inside
        cleanup.enter_context(self.board)
        self.reach = target(self.board, worker=self.name)
        """The board's keys in the worker's config."""
        self.configure({self.target: self.reach})


class Rig:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.network = network = cleanup.enter_context(Network())
        self.server = Server(folder, network.add("server"))
        self.rooms = [Room(folder, network.add(name), self.server, cleanup) for name in ROOMS]
        self.client = Site(folder, network.add("client"), self.server.admit("ci", Role.RUN))
        self.services: list[Service] = [self.server, *self.rooms]
        self.sites: list[Site] = [self.client, *self.services]
        for site in self.sites:
            cleanup.callback(site.end_all)

    def mend(self) -> None:
        """Join what is parted, and start what does not run."""
        for site in self.sites:
            self.network.join(site.host)
        for service in self.services:
            service.ensure_started()
        for service in self.services:
            service.await_ready()

    def start_run(self, label: str, *arguments) -> Process:
        """`report` then gives its JSON report."""
        flags = ("--server", self.server.url, "--label", label, "--json", f"{label}.json")
        return self.client.start("run", *flags, *arguments)

    def report(self, label: str) -> dict:
        return json.loads((self.client.folder / f"{label}.json").read_text())

    def logs(self) -> str:
        return "\n".join(
            f"--- {site.host.name}\n{process.said}"
            for site in self.sites
            for process in site.processes[-2:]
        )


def far_target(worker: str, **keys) -> dict:
    """All that a client knows of a target."""
    return {"worker": worker, "platform": NATIVE, "backends": ["CpuRef", "CpuAcc"], **keys}


def verdicts_in(report: dict) -> list[dict]:
    keys = ("target", "tflite", "backend", "suite", "name", "outcome", "cause", "blame", "flags")
    return [{key: result[key] for key in keys} for result in report["results"]]


@contextmanager
def two_rooms(folder: Path) -> Iterator[Rig]:
    fetch_program(lambda _: None)  # The hosts have no way out.
    with ExitStack() as cleanup:
        rig = Rig(folder, cleanup)
        rig.mend()
        yield rig

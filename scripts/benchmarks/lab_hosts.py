"""Runs through a real server, Temporal and workers, all on loopback."""

import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL, STDOUT, Popen
from typing import NamedTuple

from farm.lab.tokens import Role, Tokens
from scripts.benchmarks.setting import add_cases, configure
from scripts.benchmarks.timing import FARM, Watch, cpu_seconds, in_turn, timed
from tests.lab import Sshd, keeper
from tests.project import Project, eventually, target

_WORKERS, _DEVICES_EACH = 8, 25
_CASES_EACH, _CASE_SECONDS = 20, 2
_PATIENCE = 600


class Lab(NamedTuple):
    url: str
    server: int
    """Its process id."""
    workers: list[int]


def through_server(folder: Path, repeats: int) -> str:
    """The cases are empty, so the server's steps can hide behind nothing."""
    with Sshd() as sshd:
        configure(folder, sshd, {"CASES": 600}, worker="room")
        (folder / "bundle-2.7/padding").write_bytes(os.urandom(100_000_000))
        with _serving(folder, ["room"]) as lab:
            rivals = [timed([*FARM, "run", way], folder) for way in (_server(lab), "--no-server")]
            in_turn(1, *rivals)
            far, near = in_turn(repeats, *rivals)
    return (
        f"a warm run of 600 empty cases: {far} through a server, {near} locally, "
        f"{far.seconds - near.seconds:.2f} s more, {_load()}"
    )


def workers(folder: Path, repeats: int) -> str:
    """The clock runs from when every device is in its first case until the client has exited."""
    gate, devices = folder / "gate", _WORKERS * _DEVICES_EACH
    env = {"CASES": _DEVICES_EACH * _CASES_EACH, "MS": _CASE_SECONDS * 1000, "GATE": str(gate)}
    names = [f"room-{number}" for number in range(_WORKERS)]
    add_cases(folder / "bundle")
    with ExitStack() as held:
        targets = {name: _room(name, held.enter_context(Sshd()), env) for name in names}
        Project(folder).configure(targets, bundle={"path": "bundle"}, timeout=_PATIENCE)
        lab = held.enter_context(_serving(folder, names))
        parts = [[lab.server], keeper.descendants(lab.server), lab.workers]
        with gate.open("wb") as closed:
            fcntl.flock(closed, fcntl.LOCK_EX)
            started, client = time.monotonic(), Watch([*FARM, "run", _server(lab)], folder)
            eventually(lambda: gate.stat().st_size >= devices, _PATIENCE)
            opened, before = time.monotonic(), [sum(map(cpu_seconds, each)) for each in parts]
        client.took()
        seconds = time.monotonic() - opened
        server, temporal, all_workers = (
            (sum(map(cpu_seconds, each)) - earlier) / seconds
            for each, earlier in zip(parts, before, strict=True)
        )
    return (
        f"{_WORKERS} workers, {devices} devices, {_CASES_EACH} cases of {_CASE_SECONDS} s each: "
        f"{_CASES_EACH * _CASE_SECONDS / seconds:.0%} of the ideal, "
        f"after {opened - started:.1f} s of start-up, with the server at {server:.0%} of a core, "
        f"Temporal at {temporal:.0%} and each worker at {all_workers / _WORKERS:.0%}, {_load()}"
    )


def _room(worker: str, sshd: Sshd, env: Mapping[str, object]) -> dict:
    sshd.restart_with(f"MaxStartups {4 * _DEVICES_EACH}")  # Real devices have an sshd each.
    devices = [
        {"name": f"{worker}-{number}", "workdir": sshd.new_workdir()}
        for number in range(_DEVICES_EACH)
    ]
    return target(sshd, worker=worker, backends=["CpuRef"], env=env, devices=devices)


@contextmanager
def _serving(folder: Path, names: list[str]) -> Iterator[Lab]:
    """All go by the folder's config. Meanwhile FARM_TOKEN is a client's."""
    tokens = Tokens(folder / "server")
    with ExitStack() as held:

        def start(name: str, *arguments: str, token: str = "") -> int:
            with (folder / f"{name}.log").open("wb") as log:
                command, env = [*FARM, *arguments, "--state", name], {"FARM_TOKEN": token}
                process = Popen(
                    command,
                    cwd=folder,
                    env=os.environ | env,
                    stdin=DEVNULL,
                    stdout=log,
                    stderr=STDOUT,
                )
            held.enter_context(process)
            held.callback(process.terminate)
            return process.pid

        def line_with(words: str, name: str) -> str:
            log = folder / f"{name}.log"
            eventually(lambda: words in log.read_text() or "error:" in log.read_text(), _PATIENCE)
            lines = [line for line in log.read_text().splitlines() if words in line]
            assert lines, log.read_text()
            return lines[0]

        server = start("server", "serve", "--workers", "--port", "0")
        url = line_with("http://127.0.0.1", "server")
        pids = [
            start(
                name,
                "worker",
                "--server",
                url,
                "--name",
                name,
                token=tokens.create(name, Role.WORKER),
            )
            for name in names
        ]
        for name in names:
            line_with(" serves ", name)
        os.environ["FARM_TOKEN"] = tokens.create("client", Role.RUN)
        held.callback(os.environ.pop, "FARM_TOKEN")
        yield Lab(url, server, pids)


def _server(lab: Lab) -> str:
    return f"--server={lab.url}"


def _load() -> str:
    return f"at a load of {os.getloadavg()[0]:.1f}"

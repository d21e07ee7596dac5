"""Runs through a real server, Temporal and workers, all on loopback."""

import fcntl
import os
import signal
import sys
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
from tests.lab.host import program
from tests.project import Project, eventually, target

_WORKERS, _DEVICES_EACH = 8, 25
_CASES_EACH, _CASE_SECONDS = 20, 5
_PATIENCE = 120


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
    load = _load()  # Later it is the devices' own.
    targets = {name: _room(folder, name, env) for name in names}
    Project(folder).configure(targets, bundle={"path": "bundle"}, timeout=2 * _PATIENCE)
    with _serving(folder, names) as lab:
        parts = [[lab.server], keeper.descendants(lab.server), lab.workers]
        with gate.open("wb") as closed:
            fcntl.flock(closed, fcntl.LOCK_EX)
            started, client = time.monotonic(), Watch([*FARM, "run", _server(lab)], folder)
            try:
                eventually(lambda: gate.stat().st_size >= devices, _PATIENCE)
            except AssertionError:
                os.kill(client.pid, signal.SIGKILL)
                sys.exit(f"Only {gate.stat().st_size} devices began. The machine is too busy.")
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
        f"Temporal at {temporal:.0%} and each worker at {all_workers / _WORKERS:.0%}, begun {load}"
    )


def _room(folder: Path, worker: str, env: Mapping[str, object]) -> dict:
    """Its devices are local workdirs, since two cores cannot also be 200 SSH servers."""
    names = (f"{worker}-{number}" for number in range(_DEVICES_EACH))
    devices = [{"name": name, "workdir": str(folder / "devices" / name)} for name in names]
    return target(worker=worker, backends=["CpuRef"], env=env, devices=devices)


@contextmanager
def _serving(folder: Path, names: list[str]) -> Iterator[Lab]:
    """All go by the folder's config. Meanwhile FARM_TOKEN is a client's."""
    tokens = Tokens(folder / "server")
    with ExitStack() as held:
        hosts = {"server": held.enter_context(_host(folder, "server", "serve --workers --port 0"))}
        url = _line_with("http://127.0.0.1", folder / "server.log")
        for name in names:
            token = tokens.create(name, Role.WORKER)
            command = f"worker --server {url} --name {name}"
            hosts[name] = held.enter_context(_host(folder, name, command, token))
        for name in names:
            _line_with(" serves ", folder / f"{name}.log")
        os.environ["FARM_TOKEN"] = tokens.create("client", Role.RUN)
        held.callback(os.environ.pop, "FARM_TOKEN")
        # A host's first process is its sh, and its second is farm.
        server, *workers = (keeper.descendants(pid)[1] for pid in hosts.values())
        yield Lab(url, server, workers)


@contextmanager
def _host(folder: Path, name: str, command: str, token: str = "") -> Iterator[int]:
    """Runs farm with a /proc and a session of its own.

    Each device searches /proc for strays, which must not hold the processes of all 200. And Linux
    shares the CPU out by session, of which each device has several.
    """
    unshare = [program("unshare", "util-linux"), "--pid", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        unshare.append("--map-current-user")
    init = ["sh", "-c", '"$@"; exit', "sh"]
    with (
        (folder / f"{name}.log").open("wb") as log,
        Popen(
            [*unshare, *init, *FARM, *command.split(), "--state", name],
            cwd=folder,
            env=os.environ | {"FARM_TOKEN": token},
            stdin=DEVNULL,
            stdout=log,
            stderr=STDOUT,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process.pid
        finally:
            process.kill()


def _line_with(words: str, log: Path) -> str:
    eventually(lambda: words in log.read_text() or "error:" in log.read_text(), _PATIENCE)
    lines = [line for line in log.read_text().splitlines() if words in line]
    assert lines, log.read_text()
    return lines[0]


def _server(lab: Lab) -> str:
    return f"--server={lab.url}"


def _load() -> str:
    return f"at a load of {os.getloadavg()[0]:.1f}"

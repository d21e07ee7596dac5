"""Sending bundles, beside rsync. Each of farm's runs also has one empty case."""

import os
import shlex
import shutil
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from farm.core.platforms import Platform
from farm.models.runtimes import provide_runtime
from scripts.benchmarks.setting import add_cases, configure
from scripts.benchmarks.timing import FARM, against, in_turn, timed
from tests.lab import Sshd
from tests.lab.daemon import LOOPBACK
from tests.lab.host import program

VERSIONS = ("2.5", "2.7", "2.9")


def deploy(folder: Path, repeats: int) -> str:
    big, small = folder / "big", folder / "small"
    with Sshd() as sshd, _Link(sshd) as link:
        board = configure(big, sshd, {"CASES": 1})
        configure(small, sshd, {"CASES": 1})
        for number in range(20):
            (big / f"bundle-2.7/data{number}").write_bytes(os.urandom(10_000_000))
        copy = sshd.new_workdir()
        rsync, farm = _rsync(sshd, ["bundle-2.7"], copy), [*FARM, "run"]
        rivals = [
            *(timed(farm, big, before=partial(_clear, board["workdir"])), timed(farm, big)),
            *(timed(rsync, big, before=partial(_clear, copy)), timed(rsync, big)),
            timed(farm, small),
        ]
        in_turn(1, *rivals)
        cold, warm, their_cold, their_warm, idle = in_turn(repeats, *rivals)
        configure(big, sshd, {"CASES": 1}, port=link.port, workdir=board["workdir"])
        timed(farm, big)()
    return "\n".join(
        [
            f"{against(f'deploying 200 MB, {work}', ours, 'rsync', theirs)}; less the {idle} of a "
            f"run with no data, {(ours.seconds - idle.seconds) / theirs.seconds:.2f} x"
            for work, ours, theirs in (("cold", cold, their_cold), ("unchanged", warm, their_warm))
        ]
        + [f"  unchanged, it sends {link.sent / 1000:.0f} kB in all"]
    )


def slow_link(folder: Path, repeats: int) -> str:
    """Real libraries: each version has its own TFLite, and all have the same NumPy."""
    runtimes = [provide_runtime(version, Platform.LINUX_X86_64, print) for version in VERSIONS]
    for version, runtime in zip(VERSIONS, runtimes, strict=True):
        bundle = add_cases(folder / f"bundle-{version}").parent
        own = max(runtime.packages.glob("[t]*/**/*wrapper*.so"), key=lambda f: f.stat().st_size)
        for file in (own, *runtimes[-1].packages.glob("numpy*/**/*.so*")):
            shutil.copy(file, bundle / f"{file.name}.data")
    size = sum(file.stat().st_size for file in folder.glob("bundle-*/*")) / 1e6
    with Sshd() as sshd, _Link(sshd, bytes_per_second=12_500_000) as link:
        board = configure(folder, sshd, {"CASES": 1}, VERSIONS, port=link.port)
        copy, bundles = sshd.new_workdir(), [f"bundle-{version}" for version in VERSIONS]
        ours, theirs = in_turn(
            repeats,
            timed([*FARM, "run"], folder, before=partial(_clear, board["workdir"])),
            timed(_rsync(sshd, bundles, copy, link.port), folder, before=partial(_clear, copy)),
        )
    line = against(f"three versions, {size:.0f} MB, at 100 Mbit/s", ours, "rsync", theirs)
    return f"{line}, or {theirs.seconds / ours.seconds:.1f} times as fast"


def _rsync(sshd: Sshd, sources: list[str], destination: str, port: int | None = None) -> list:
    ssh, *options, login, _ = sshd.shell_command("")
    command = shlex.join([ssh, "-p", str(port or sshd.port), *options])
    return [program("rsync", "rsync"), "-a", "-e", command, *sources, f"{login}:{destination}"]


def _clear(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


class _Link:
    """A port on loopback that leads to the server, counts what goes there, and can hold it back."""

    def __init__(self, sshd: Sshd, bytes_per_second: float = float("inf")) -> None:
        self.sent = 0
        self._rate = bytes_per_second
        self._server_port = sshd.port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        known = sshd.known_hosts.read_text()
        sshd.known_hosts.write_text(known + known.replace(f":{sshd.port} ", f":{self.port} "))

    def __enter__(self) -> "_Link":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                far = socket.create_connection((LOOPBACK, self._server_port))
                for ends in ((near, far, True), (far, near, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket, outward: bool) -> None:
        free = time.monotonic()
        with suppress(OSError):
            while data := source.recv(65536):
                self.sent += len(data) * outward
                free = max(free, time.monotonic() - 0.002) + len(data) / self._rate
                time.sleep(max(free - time.monotonic(), 0))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

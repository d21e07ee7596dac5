"""How often a warm run waits for the link, to a board and to a phone on another host.

Each is measured as the time that a delay adds to the whole run, and is also counted in turns.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from scripts.benchmarks.running import CRASHING, ctest_over_ssh
from scripts.benchmarks.setting import configure
from scripts.benchmarks.timing import FARM, Took, against, in_turn, timed
from tests.demo.delegates import example_delegate
from tests.lab import Adbd, Sshd
from tests.lab.daemon import LOOPBACK
from tests.lab.machine import Server
from tests.lab.proxy import Proxy
from tests.lab.tflite_library import launcher, tflite_library
from tests.lab.turns import TurnTaking
from tests.models.networks import chain
from tests.project import Project, target

ROUND_TRIP = 0.05

Work = Callable[..., int]
"""Writes a project in a folder, for a machine and with a target's keys. Gives its exit status."""


def few(folder: Path, machine: Server, **keys) -> int:
    configure(folder, machine, {"CASES": 5}, **keys)
    return 0


def crashing(folder: Path, machine: Server, **keys) -> int:
    configure(folder, machine, CRASHING, **keys)
    return 1


def models(folder: Path, machine: Server, **keys) -> int:
    bundle, tflite = folder / "bundle", "2.9"
    for each in (bundle, folder / "models"):
        each.mkdir(exist_ok=True)
    shutil.copy(example_delegate(), bundle / "libexample.so")
    if isinstance(machine, Adbd):  # A phone has no Python.
        tflite, keys["launcher"] = "own", launcher("{bundle}/tflite")
        if not (bundle / "tflite").exists():
            shutil.copytree(tflite_library(), bundle / "tflite", symlinks=True)
    for number in range(20):
        (folder / f"models/net{number}.tflite").write_bytes(chain(2 + number))
    Project(folder).configure(
        {"board": target(machine, backends=["CpuRef"], **keys)},
        tflite=[tflite],
        bundle={"path": "bundle", "tests": []},
        delegate="libexample.so",
        models=["models/*"],
        timing=None,
    )
    return 0


class Lab:
    """A project that is deployed already, behind an SSH server."""

    def __init__(self, folder: Path, work: Work, sshd: Sshd, phone: Adbd | None) -> None:
        self.folder, self.sshd = folder, sshd
        self._work, self._phone = work, phone
        self._workdir = (phone or sshd).new_workdir()
        self._use(sshd.settings)
        timed([*FARM, "run"], folder, self._status)()

    def count(self, trace: bool = False) -> float:
        """With `trace`, it prints each turn between the scripts that farm sends."""
        with TurnTaking(self.sshd, *filter(None, [self._phone])) as link:
            self._use(link.settings)
            command = [*FARM, "run", *(["--verbose"] if trace else [])]
            output = None if trace else subprocess.DEVNULL
            with subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output) as farm:
                turns = link.count(farm, _show_turn) if trace else link.count(farm)
        assert farm.returncode == self._status, f"farm exited with {farm.returncode}"
        return turns

    def timed_through(self, proxy: Proxy) -> Callable[[], Took]:
        return timed([*FARM, "run"], self.folder, self._status, lambda: self._use(proxy.settings))

    def _use(self, link: dict) -> None:
        keys = {"port": link["port"], "known_hosts": link["known_hosts"]}
        if self._phone:
            (self.folder / ".ssh").mkdir(exist_ok=True)
            (self.folder / ".ssh/config").write_text(
                f"Host bench\nHostName {LOOPBACK}\nPort {link['port']}\n"
                f"IdentityFile {self.sshd.identity_file}\n"
                f"UserKnownHostsFile {link['known_hosts']}\n"
            )
            keys = {"via": "farm@bench"}
        machine = self._phone or self.sshd
        self._status = self._work(self.folder, machine, workdir=self._workdir, **keys)


@contextmanager
def lab_for(folder: Path, work: Work, *, adb: bool) -> Iterator[Lab]:
    folder = folder / ("phone" if adb else "board")
    folder.mkdir()
    with ExitStack() as stack:
        sshd = stack.enter_context(Sshd())
        phone = stack.enter_context(Adbd()) if adb else None
        # `via` is looked up in the home's ssh_config. The caches stay where they are.
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        stack.enter_context(patch.dict(os.environ, HOME=str(folder), XDG_CACHE_HOME=cache))
        yield Lab(folder, work, sshd, phone)


def few_cases(folder: Path, repeats: int) -> str:
    return _both_ways(folder, repeats, "5 cases", few)


def crashing_cases(folder: Path, repeats: int) -> str:
    return _both_ways(folder, repeats, "200 cases, 50 crashing", crashing)


def tiny_models(folder: Path, repeats: int) -> str:
    return _both_ways(folder, repeats, "20 tiny models", models)


def _both_ways(folder: Path, repeats: int, name: str, work: Work) -> str:
    lines = []
    for adb, way in ((False, "SSH"), (True, "adb through via")):
        with (
            lab_for(folder, work, adb=adb) as lab,
            Proxy(lab.sshd) as near,
            Proxy(lab.sshd, delay=ROUND_TRIP / 2) as far,
        ):
            quick, slow = in_turn(repeats, lab.timed_through(near), lab.timed_through(far))
            measured = (slow.seconds - quick.seconds) / ROUND_TRIP
            lines.append(
                f"{name}, over {way}: {measured:.1f} round trips ({quick}, and {slow} at "
                f"{ROUND_TRIP * 1000:g} ms); counted, {lab.count():g}"
            )
            if work is crashing and not adb:
                with ctest_over_ssh(lab.folder, lab.sshd, far) as ctest:
                    peer = ctest(1)()
                line = against("  on that link", slow, "ctest -j1", peer)
                lines.append(f"{line}, or {peer.seconds / slow.seconds:.1f} times as fast")
    return "\n".join(lines)


def _show_turn(so_far: float) -> None:
    print(f"======== {so_far:g}", flush=True)

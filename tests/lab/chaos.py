"""Runs under faults at seeded moments, checked for results that are lost, doubled or wrong.

It mounts small file systems, so it runs in a mount namespace of its own: see `campaign`.
"""

import json
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from farm.core.errors import UsageError
from farm.store import Store
from tests.lab import Adbd, Sshd
from tests.lab.host import run, with_private_mounts
from tests.project import Project, target

SERVERS = {"sshd": Sshd, "adbd": Adbd}
VERSIONS = ["2.7", "2.9"]
CASES = 80 * len(VERSIONS)
BRIEF = ["cut", "stall", "restart", "kill farm", "fill the device", "fill the store"]
ALL = [*BRIEF, "freeze"]
_MOST_IN_A_RUN = 4


def campaign(server: str, seed: int, faults: int, kinds: list[str]) -> dict:
    """Counts of the faults made, and what went wrong."""
    command = [sys.executable, "-m", __name__, server, str(seed), str(faults), *kinds]
    root = Path(__file__).parents[2]
    return json.loads(run(*with_private_mounts([], command), cwd=root, timeout=60 + 60 * faults))


class Lab:
    def __init__(self, server_type, random: Random, cleanup: ExitStack):
        self.random = random
        self.project = Project(Path(cleanup.enter_context(TemporaryDirectory())))
        self.server = cleanup.enter_context(server_type())
        self.disk = self.server.new_workdir()
        self.store = self.project.folder / ".farm"
        self.server.kill()  # It sees only the mounts that are there when it starts.
        for folder in (self.server.host_path(self.disk), self.store):
            folder.mkdir()
            run("mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", folder)
            cleanup.callback(run, "umount", "--lazy", folder)
        self.server.start()
        self.bundles = [self.project.bundle("mixed", tflite=version) for version in VERSIONS]
        tally = self.server.new_workdir()
        self.tally = self.server.host_path(tally)
        board = target(self.server, workdir=self.disk, slots=2, env={"TALLY": tally})
        self.project.configure({"board": board}, tflite=VERSIONS, timeout="3s")
        self.made: Counter[str] = Counter()
        self.wrong: list[str] = []

    def night(self, label: str, faults: list[str]) -> None:
        """One run, resumed until it is whole. It takes the faults that it has time for."""
        for bundle in self.bundles:
            (bundle / "weights").write_bytes(self.random.randbytes(12 << 20))
        self.tally.write_text("")
        self.label, self.kept, most = label, {}, max(len(faults) - _MOST_IN_A_RUN, 0)
        for _ in range(4 * _MOST_IN_A_RUN):
            which = ["--resume", label] if self._stored() else ["--label", label]
            self.farm = self.project.start("run", *which)
            while len(faults) > most and (moment := self._await_moment()):
                self._make(faults[-1])
                self.made.update([faults.pop(), moment])
            _, errors = self.farm.communicate()
            if self.farm.returncode not in (1, 2, 3, -signal.SIGKILL):
                self.wrong.append(f"{label}: farm exited with {self.farm.returncode}: {errors}")
            if self._check() and self.farm.returncode == 1:
                return
        self.wrong.append(f"{label} never became whole: {errors}")

    def _await_moment(self) -> str | None:
        """None once the run nears its end, where the cases that were struck once run again."""
        bundles = self.server.host_path(self.disk) / "bundles"
        before = set(bundles.glob("*"))
        end = time.monotonic() + self.random.uniform(0.2, 3)
        in_deployment = self.random.random() < 0.5
        while self.farm.poll() is None and len(self.tally.read_text()) < 0.7 * CASES:
            if in_deployment and set(bundles.glob("*")) - before:
                time.sleep(self.random.uniform(0, 0.05))
                return "while deploying"
            if time.monotonic() > end:
                return "at another moment"
            time.sleep(0.005)
        return None

    def _make(self, fault: str) -> None:
        pause = self.random.uniform(0.1, 2)
        if fault == "cut":
            self.server.cut()
        elif fault in ("stall", "freeze"):
            self.server.freeze()
            time.sleep(25 if fault == "freeze" else 2 * pause)
            self.server.thaw()
        elif fault == "restart":
            self.server.kill()
            time.sleep(pause)
            self.server.start()
        elif fault == "kill farm":
            self.farm.kill()
            self.farm.wait()
        else:
            disk = self.store if fault == "fill the store" else self.server.host_path(self.disk)
            with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(1 << 20))
            time.sleep(pause)
            (disk / "filler").unlink()

    def _stored(self):
        with Store(self.store) as store, suppress(UsageError):
            return store.load(self.label)
        return None

    def _check(self) -> bool:
        """Whether the run is whole."""
        stored = self._stored()
        results = [each for each in stored.results if each.outcome != "not_run"] if stored else []
        now = {(each.cell.tflite, each.case.name): each for each in results}
        for key, result in now.items():
            if result.outcome != result.case.name.split()[0]:
                self.wrong.append(f"{self.label}: wrong: {result}")
            if len(result.attempts) != 1 or self.kept.get(key, result) != result:
                self.wrong.append(f"{self.label}: doubled: {result}")
        if lost := self.kept.keys() - now.keys():
            self.wrong.append(f"{self.label}: lost: {lost}")
        self.kept = now
        return len(results) == len(now) == CASES and stored.exit_code == 1


def main(server: str, seed: str, count: str, *kinds: str) -> None:
    random = Random(f"{server} {seed}")
    faults = [kinds[number % len(kinds)] for number in range(int(count))]
    random.shuffle(faults)
    with ExitStack() as cleanup:
        lab = Lab(SERVERS[server], random, cleanup)
        while faults:
            lab.made["runs"] += 1
            lab.night(f"night{lab.made['runs']}.", faults)
        left = [each.name for each in Path("/proc").iterdir() if _runs_from(each, lab.disk)]
        lab.wrong += [f"process {pid} was left" for pid in left]
    print(json.dumps({"made": lab.made, "wrong": lab.wrong}))


def _runs_from(process: Path, folder: str) -> bool:
    with suppress(OSError):
        return folder in str((process / "exe").readlink())
    return False


if __name__ == "__main__":
    main(*sys.argv[1:])

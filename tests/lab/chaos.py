"""Runs under faults at any moment, checked for results that are lost, doubled or wrong.

It mounts small file systems, so it runs in a mount namespace of its own: see `campaign`.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from math import inf
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from farm.core.errors import UsageError
from farm.store import Store
from tests.lab import Adbd, Sshd
from tests.lab.chaos_checks import (
    CASES,
    EXITS,
    FLAKY,
    Checker,
    History,
    Note,
    Strike,
    has_every_verdict,
    is_whole,
)
from tests.lab.host import run, with_private_mounts
from tests.lab.proxy import Proxy
from tests.project import Project, target

SERVERS = {"sshd": Sshd, "adbd": Adbd}
_SIGNALS = {"SIGKILL": signal.SIGKILL, "SIGTERM": signal.SIGTERM, "SIGINT": signal.SIGINT}
BRIEF = [
    *("cut", "restart", "stall the server", "freeze the device", "slow the link"),
    *("suspend farm", "fill the device", "fill the store", *_SIGNALS),
]
ALL = [*BRIEF, "cut", "restart", "stand still for long"]

MOMENTS = {
    # The odds of a strike each time that it comes, and the most seconds to wait before that.
    "start-up": (0.6, 1.5),
    "resume": (0.3, 1.5),
    "deployment": (0.3, 0.1),
    "quick case": (0.04, 0.08),
    "slow case": (0.2, 1.2),
    "same case again": (0.5, 0.06),
    "retry": (0.12, 0.08),
    "exit": (0.7, 1.6),
    "very end": (1.0, 0.05),
    "any other": (0.01, 1.0),
}
_LONG = 25
"""Seconds, and more than farm waits for a silent device."""
_MOST_IN_A_RUN = 25
_MOST_CALM_RESUMES = 3
_MOST_CALM_SECONDS = 300


def campaign(server: str, seed: int, faults: list[str], moments=tuple(MOMENTS)) -> dict:
    """Counts of the faults made, by kind and by moment, and what went wrong."""
    command = [sys.executable, "-m", __name__, json.dumps([server, seed, faults, moments])]
    root, timeout = Path(__file__).parents[2], 600 + 60 * len(faults)
    return json.loads(run(*with_private_mounts([], command), cwd=root, timeout=timeout))


class Lab:
    """A project and its device, and the ways to break them."""

    def __init__(self, server_type, random: Random, cleanup: ExitStack):
        self.random = random
        self.project = Project(Path(cleanup.enter_context(TemporaryDirectory())))
        self.server = cleanup.enter_context(server_type())
        self.link = cleanup.enter_context(Proxy(self.server))
        self.workdir = self.server.new_workdir()
        self.disk = self.server.host_path(self.workdir)
        self.store = self.project.folder / ".farm"
        self.server.kill()  # It sees only the mounts that are there when it starts.
        for folder in (self.disk, self.store):
            folder.mkdir()
            run("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder)
            cleanup.callback(run, "umount", "--lazy", folder)
        self.server.start()
        self.bundles = [self.project.bundle("mixed", tflite=version) for version in EXITS]

    def prepare_run(self) -> Path:
        """With something new to deploy. Gives the diary."""
        for bundle in self.bundles:
            (bundle / "weights").write_bytes(self.random.randbytes(1 << 20))
        diary = self.server.new_workdir()
        self.server.host_path(diary).touch()
        keys = {"workdir": self.workdir, "slots": 2, "env": {"DIARY": diary}, **self.link.settings}
        overrides = [
            {"when": {"tflite": "2.7"}, "env": {"TFLITE": "2.7"}},
            {"when": {"tflite": "2.9"}, "env": {"TFLITE": "2.9", "EXIT_HANGS": "1"}},
            {"when": {"name": "timeout*"}, "timeout": "1s"},
        ]
        targets = {"board": target(self.server, **keys)}
        self.project.configure(
            targets, tflite=list(EXITS), timeout="3s", retries=1, overrides=overrides
        )
        return self.server.host_path(diary)

    def make(self, fault: str, farm: subprocess.Popen) -> None:
        pause = self.random.uniform(0.2, 5)
        if fault == "stand still for long":
            fault = self.random.choice(["stall the server", "freeze the device", "suspend farm"])
            pause = _LONG
        with ExitStack() as undo:
            match fault:
                case "cut":
                    self.server.cut()
                    return
                case "restart":
                    self.server.kill()
                    undo.callback(self.server.start)
                case "stall the server":
                    self.server.freeze()
                    undo.callback(self.server.thaw)
                case "freeze the device":
                    self.server.freeze_device()
                    undo.callback(self.server.thaw)
                case "slow the link":
                    self.link.bytes_per_second = self.random.uniform(20e3, 200e3)
                    self.link.delay = self.random.uniform(0, 0.5)
                    undo.callback(vars(self.link).update, bytes_per_second=inf, delay=0)
                    pause *= 2
                case "suspend farm":
                    farm.send_signal(signal.SIGSTOP)
                    undo.callback(farm.send_signal, signal.SIGCONT)
                case "fill the device":
                    undo.callback(_fill(self.disk).unlink)
                case "fill the store":
                    undo.callback(_fill(self.store).unlink)
                case _:
                    farm.send_signal(_SIGNALS[fault])
                    with suppress(subprocess.TimeoutExpired):
                        farm.wait(60)
                    return
            time.sleep(pause)


class StruckRun:
    """One run, resumed until it is whole. It takes the faults that it has time for."""

    def __init__(self, lab: Lab, label: str, faults: list[str], moments: list[str]):
        self._lab, self._label, self._faults, self._moments = lab, label, faults, moments
        self._diary = lab.prepare_run()
        self._struck: set[tuple[str, str]] = set()
        self.history = History()
        self.checker = Checker(self.history)

    def faults_found(self) -> Iterator[str]:
        calm_resumes = 0
        while calm_resumes < _MOST_CALM_RESUMES:
            before = len(self.history.strikes)
            status, errors = self._run_farm()
            made = {strike.fault for strike in self.history.strikes[before:]}
            calm_resumes += not made
            stored = self._stored()
            if stored:
                yield from self.checker.faults_in(stored)
            is_orderly = _may_end_so(status, made, stored) and "Traceback" not in errors
            if not (is_orderly or _interrupted_python_itself(errors)):
                yield f"farm exited with {status} after {sorted(made)}: {errors[-800:]}"
            if stored and is_whole(stored) and status == stored.exit_code == 1:
                return
        yield f"it never became whole: {errors[-800:]}"

    def _run_farm(self) -> tuple[int, str]:
        resuming = self._stored() is not None
        self.history.starts.append(time.monotonic())
        arguments = ["run", "--resume" if resuming else "--label", self._label]
        farm = self._lab.project.start(*arguments)
        try:
            for moment in self._watch(farm, "resume" if resuming else "start-up"):
                self._consider(moment, farm)
        finally:
            farm.kill()
        self._read_diary()
        return farm.wait(), farm.communicate()[1]

    def _consider(self, moment: str, farm: subprocess.Popen) -> None:
        random, strikes, (odds, wait) = self._lab.random, self.history.strikes, MOMENTS[moment]
        has_room = len(strikes) < _MOST_IN_A_RUN or moment == "very end"
        if not (self._faults and has_room and moment in self._moments and random.random() < odds):
            return
        time.sleep(random.uniform(0, wait))
        if farm.poll() is not None:
            return
        self._read_diary()
        self._struck = {(note.tflite, note.event) for note in self.history.notes[-2:]}
        fault, began = self._faults.pop(), time.monotonic()
        self._lab.make(fault, farm)
        stops_farm = fault in _SIGNALS or (fault == "fill the store" and _ends_soon(farm))
        strikes.append(Strike(fault, moment, began, time.monotonic(), stops_farm))
        self._read_diary()  # The moments that it covered have gone by.

    def _watch(self, farm: subprocess.Popen, first: str) -> Iterator[str]:
        """Each moment as it comes, until farm ends or seems to hang."""
        bundles = self._lab.disk / "bundles"
        deployed, second, has_ended = set(bundles.glob("*")), time.monotonic(), False
        yield first
        while farm.poll() is None and self._calm_seconds() < _MOST_CALM_SECONDS:
            time.sleep(0.02)
            if notes := self._read_diary():
                yield self._moment_of(notes)
            elif new := set(bundles.glob("*")) - deployed:
                deployed |= new
                yield "deployment"
            elif time.monotonic() > second + 1:
                second = time.monotonic()
                yield "any other"
            elif self._faults and not has_ended and self._has_nothing_left():
                has_ended = True
                yield "very end"

    def _moment_of(self, notes: list[Note]) -> str:
        if any(note.event == "exit" for note in notes):
            return "exit"
        note = notes[-1]
        case = (note.tflite, note.event)
        if case in self._struck:
            return "same case again"
        fails = note.event == FLAKY or not note.event.startswith("passed")
        if fails and [(each.tflite, each.event) for each in self.history.notes].count(case) > 1:
            return "retry"
        return "slow case" if "slowly" in note.event or "timeout" in note.event else "quick case"

    def _has_nothing_left(self) -> bool:
        begun = {(note.tflite, note.event) for note in self.history.notes if note.event != "exit"}
        if len(begun) < CASES:
            return False
        time.sleep(0.05)  # Reading the store is costly.
        return is_whole(self._stored())

    def _calm_seconds(self) -> float:
        ends = [strike.ended for strike in self.history.strikes[-1:]]
        return time.monotonic() - max([self.history.starts[-1], *ends])

    def _read_diary(self) -> list[Note]:
        return self.history.read_diary(self._diary)

    def _stored(self):
        with Store(self._lab.store) as store, suppress(UsageError):
            return store.load(self._label)
        return None


def _may_end_so(status: int, made: set[str], stored) -> bool:
    signals = [number for name, number in _SIGNALS.items() if name in made]
    allowed = [*(-number for number in signals), *(128 + number for number in signals)]
    allowed.append(1 if stored and has_every_verdict(stored) else 3)
    if "fill the store" in made:
        allowed += [2, 3]
    return status in allowed


def _interrupted_python_itself(errors: str) -> bool:
    """Ctrl-C came before farm's first statement could take it over."""
    modules = set(re.findall(r'.*/farm/([\w/]+)\.py"', errors))
    return errors.rstrip().endswith("KeyboardInterrupt") and modules <= {"__init__", "__main__"}


def _ends_soon(farm: subprocess.Popen) -> bool:
    with suppress(subprocess.TimeoutExpired):
        return farm.wait(3) != 1
    return False


def _fill(disk: Path) -> Path:
    filler = disk / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    return filler


def main(server: str, seed: int, faults: list[str], moments: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Or farm may inherit it ignored.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each farm takes a second longer.
    random = Random(f"{server} {seed}")
    random.shuffle(faults)
    strikes, limits, wrong, runs = [], [], [], 0
    with ExitStack() as cleanup:
        lab = Lab(SERVERS[server], random, cleanup)
        while faults:
            runs += 1
            struck = StruckRun(lab, f"night{runs}.", faults, moments)
            if found := list(dict.fromkeys(struck.faults_found())):
                heading = f"{server}, seed {seed}, run {runs}:"
                wrong.append("\n".join([heading, *found, struck.history.story()]))
            strikes += struck.history.strikes
            limits += [limit for limit, _ in struck.checker.limits_met]
        left = [each.name for each in Path("/proc").iterdir() if _runs_from(each, lab.workdir)]
        wrong += [f"process {pid} was left" for pid in left]
    counts = {
        "kinds": Counter(strike.fault for strike in strikes),
        "moments": Counter(strike.moment for strike in strikes),
        "runs": {"in all": runs, **Counter(limits)},
    }
    print(json.dumps({**counts, "wrong": wrong}))


def _runs_from(process: Path, folder: str) -> bool:
    with suppress(OSError):
        return folder in str((process / "exe").readlink())
    return False


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))

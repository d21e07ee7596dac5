"""Runs over two rooms, while workers, the server, Temporal and the network fail at any moment.

Each room runs fixtures/mixed.cpp as one TFLite version, so the checks of a local run apply.
"""

import signal
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.lab import keeper
from tests.lab.chaos_checks import CASES, EXITS, Checker, History, Note, Strike, is_whole
from tests.project import eventually
from tests.rooms.rig import PATIENCE, Rig, Service, Site, far_target, two_rooms

ALL = [
    *("kill a worker", "kill the server", "kill Temporal", "part the network"),
    *("stop a worker", "stop the server", "kill a worker", "kill the server"),
    *("part the network", "part the network for a minute"),
    *("suspend a worker", "suspend the server", "suspend Temporal"),
]
MOMENTS = ["start-up", "admission", "a case", "a case", "a case", "last case", "very end"]

_IN_A_RUN = 5
_MOST_CALM_SECONDS = 300
_PLAIN_CASES = {"passed quickly": 0.1, "passed slowly and chatty": 1.1, "passed slowly": 1.6}
"""With their seconds. Those that share a process with a crash also run again in a calm run."""
_SECONDS_TO_WRITE = 3
"""From the end of a case until its worker has it on disk, with room for a busy host."""


def campaign(seed: int, faults: list[str]) -> dict:
    """Counts of the faults made, by kind and by moment, and what went wrong."""
    random = Random(f"rooms {seed}")
    random.shuffle(faults)
    strikes, limits, wrong, runs = [], [], [], 0
    with TemporaryDirectory() as folder, two_rooms(Path(folder)) as rig:
        bundles = [rig.client.bundle("mixed", tflite=version) for version in EXITS]
        while faults:
            runs += 1
            for bundle in bundles:  # Something new to upload, fetch and deploy.
                (bundle / "weights").write_bytes(random.randbytes(1 << 20))
            struck = StruckRun(rig, f"night{runs}.", Random(f"rooms {seed} {runs}"))
            faults = struck.carry_out(faults[:_IN_A_RUN]) + faults[_IN_A_RUN:]
            if found := list(dict.fromkeys(struck.faults_found())):
                heading = f"rooms, seed {seed}, run {runs}:"
                wrong.append("\n".join([heading, *found, struck.history.story(), rig.logs()]))
            strikes += struck.history.strikes
            limits += [limit for limit, _ in struck.checker.limits_met]
            if not struck.history.strikes:
                wrong.append(f"rooms, seed {seed}: no fault could be made, so it ends here")
                break
    return {
        "kinds": Counter(strike.fault.partition(":")[0] for strike in strikes),
        "moments": Counter(strike.moment for strike in strikes),
        "runs": {"in all": runs, **Counter(limits)},
        "wrong": wrong,
    }


def _ends(fault: str) -> bool:
    return fault.startswith(("kill", "stop"))


def _kept_at(note: Note) -> float:
    return note.time + _PLAIN_CASES.get(note.event, 0) + _SECONDS_TO_WRITE


def _struck(strikes: list[Strike], start: float, end: float) -> bool:
    return any(strike.began < end and start < strike.ended for strike in strikes)


class StruckRun:
    """One run, which must become whole by itself. Faults of different parts may overlap."""

    def __init__(self, rig: Rig, label: str, random: Random) -> None:
        self._rig, self._label, self._random = rig, label, random
        self._diary = rig.client.folder / f"{label}diary"
        self._versions = dict(zip(rig.rooms, EXITS, strict=True))
        self._busy: dict[object, threading.Lock] = defaultdict(threading.Lock)
        self._looking = threading.Lock()
        self._worker_ends: dict[str, list[Strike]] = defaultdict(list)
        self._worker_pauses: dict[str, list[Strike]] = defaultdict(list)
        self._found: list[str] = []
        self._said_before = {each: len(each.said) for site in rig.sites for each in site.processes}
        self._seen_stored: dict[tuple[str, str], float] = {}
        self.history = History()
        self.checker = Checker(self.history)

    def carry_out(self, faults: list[str]) -> list[str]:
        """Gives the faults that came too late."""
        self._configure()
        self._start_client()
        with ThreadPoolExecutor(len(faults)) as pool:
            seeds = [Random(self._random.random()) for _ in faults]
            made = list(pool.map(self._strike, faults, seeds))
        for service in self._rig.services:
            self._revive(service)
        self._rig.mend()
        self._await_client()
        if self._client.wait().status == 3 and not self._look():
            self.checker.limits_met.add(("clients that found no server, and said so", ""))
            self._start_client()
            self._await_client()
        return [fault for fault, was_made in zip(faults, made, strict=True) if not was_made]

    def faults_found(self) -> Iterator[str]:
        stored, finished = self._look(), self._client.wait()
        yield from self._found
        if not (stored and is_whole(stored) and finished.status == stored.exit_code == 1):
            yield f"it is not whole, and the client exited with {finished.status}"
            return
        yield from self.checker.faults_in(stored)
        yield from (f"a problem is left: {problem}" for problem in stored.problems)
        told = [
            (r["tflite"], r["name"], r["outcome"]) for r in self._rig.report(self._label)["results"]
        ]
        if sorted(told) != sorted((r.cell.tflite, r.case.name, r.outcome) for r in stored.results):
            yield "the client's report is not what the server stored"
        yield from self._run_again()
        for site in self._rig.sites:
            for process in site.processes:
                news = process.said[self._said_before.get(process, 0) :]
                if "Traceback" in news or "temporalio_" in news:
                    yield f"{site.host.name} printed what is not for users:\n{news}"

    def _run_again(self) -> Iterator[str]:
        """A case that simply passes begins once, unless its worker was ended before it was kept."""
        begun = defaultdict(list)
        for note in self.history.notes:
            if note.event in _PLAIN_CASES:
                begun[note.tflite, note.event].append(note)
        for (tflite, name), notes in begun.items():
            for note, again in pairwise(notes):
                if self._lost_its_link(note):
                    self.checker.limits_met.add(("exits checked after a lost link", tflite))
                elif again.time > self._seen_stored[tflite, name]:
                    yield f"run again once stored: {tflite} {name}"
                elif not _struck(self._worker_ends[tflite], note.time, _kept_at(note)):
                    yield f"run again: {tflite} {name}"

    def _lost_its_link(self, note: Note) -> bool:
        """A suspended worker may. Its process's cases then run for the exit, as in a local run."""
        last = [each for each in self.history.notes if each.process == note.process][-1]
        return _struck(self._worker_pauses[note.tflite], note.time, _kept_at(last))

    def _configure(self) -> None:
        self._diary.touch()
        targets = {
            room.target: far_target(room.name, tflite=[version], env={"DIARY": str(self._diary)})
            for room, version in self._versions.items()
        }
        overrides = [
            {"when": {"tflite": "2.7"}, "env": {"TFLITE": "2.7"}},
            {"when": {"tflite": "2.9"}, "env": {"TFLITE": "2.9", "EXIT_HANGS": "1"}},
            {"when": {"name": "timeout*"}, "timeout": "1s"},
        ]
        keys = {"timeout": "5s", "retries": 1, "overrides": overrides}
        self._rig.client.configure(targets, tflite=list(EXITS), **keys)

    def _start_client(self) -> None:
        self.history.starts.append(time.monotonic())
        self._client = self._rig.start_run(self._label, "--wait", "10m")

    def _await_client(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._client.wait(_MOST_CALM_SECONDS)
        self._client.end()

    def _strike(self, fault: str, random: Random) -> bool:
        rig, moment = self._rig, random.choice(MOMENTS)
        pause = random.uniform(0.2, 4 if _ends(fault) else 15)
        if "minute" in fault:  # It is too dear to spend on a room that has nothing left to send.
            site, moment, pause = random.choice(rig.services), "a case", 60
        elif "part" in fault:
            site = random.choice([*rig.sites, *rig.rooms])
        else:
            site = random.choice(rig.rooms) if "worker" in fault else rig.server
        self._await_moment(moment, random)
        with self._busy[site, "part" in fault]:
            if "part" not in fault:
                self._revive(site)
            if "Temporal" in fault:
                eventually(rig.server.temporal, PATIENCE)
            stored = self._look()
            if not self._client.is_running or (stored and stored.finished and moment != "very end"):
                return False
            began = time.monotonic()
            self._make(fault, site, pause)
            name, ends_worker = f"{fault}: {site.host.name}", "worker" in fault and _ends(fault)
            strike = Strike(name, moment, began, time.monotonic(), ends_worker)
            self.history.strikes.append(strike)
            if "worker" in fault:
                by_version = self._worker_ends if ends_worker else self._worker_pauses
                by_version[self._versions[site]].append(strike)
        return True

    def _revive(self, service: Service) -> None:
        """Between faults it should be running."""
        if not service.process.is_running:
            status = service.process.wait().status
            self._found.append(f"{service.host.name} ended by itself, with the status {status}")
            service.ensure_started()

    def _make(self, fault: str, site: Site | Service, pause: float) -> None:
        if "part" in fault:
            self._rig.network.part(site.host)
            time.sleep(pause)
            self._rig.network.join(site.host)
        elif fault == "kill Temporal":
            keeper.send(signal.SIGKILL, filter(None, [self._rig.server.temporal()]))
        elif "suspend" in fault:
            pid = self._rig.server.temporal() if "Temporal" in fault else site.process.pid
            keeper.send(signal.SIGSTOP, [pid])
            time.sleep(pause)
            keeper.send(signal.SIGCONT, [pid])
        else:
            site.process.end(signal.SIGKILL if "kill" in fault else signal.SIGTERM)
            time.sleep(pause)
            site.ensure_started()

    def _await_moment(self, moment: str, random: Random) -> None:
        cases = random.randint(1, CASES)
        has_come, delay = {
            "start-up": (lambda: True, 2),
            "admission": (self._look, 1.5),
            "a case": (lambda: self._cases_begun() >= cases, 0.5),
            "last case": (lambda: self._cases_begun() == CASES, 1.5),
            "very end": (lambda: self._cases_begun() == CASES and self._is_whole(), 0),
        }[moment]
        delay, deadline = random.uniform(0, delay), time.monotonic() + _MOST_CALM_SECONDS
        while self._client.is_running and time.monotonic() < deadline and not has_come():
            time.sleep(0.1)
        time.sleep(delay)

    def _is_whole(self) -> bool:
        return bool(stored := self._look()) and is_whole(stored)

    def _cases_begun(self) -> int:
        with self._looking:
            self.history.read_diary(self._diary)
            return len({(it.tflite, it.event) for it in self.history.notes if it.event != "exit"})

    def _look(self):
        """The stored run, if there is one yet. What an earlier look found must still be there."""
        with self._looking:
            self.history.read_diary(self._diary)
            if stored := self._rig.server.stored_run(self._label):
                self._found += self.checker.losses_in(stored)
                for result in stored.results:
                    if result.outcome == "passed":
                        case = (result.cell.tflite, result.case.name)
                        self._seen_stored.setdefault(case, time.monotonic())
            return stored

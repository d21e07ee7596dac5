"""What must hold of a stored run of fixtures/mixed.cpp, whatever faults have struck it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

from farm.core.results import Blame, Result, blame_for

EXITS = {"2.7": "crashed", "2.9": "timeout"}
"""By TFLite version, how a process ends once it has run the spoiler."""
CASES = 17 * len(EXITS)
SPOILER = "passed but spoils the exit"
FLAKY = "passed at the second try"
_TIME_TO_HEAR = 0.7
"""farm's heartbeat, with room for a busy host."""


class Note(NamedTuple):
    """A line of the diary that the test binary keeps."""

    time: float
    process: int
    tflite: str
    event: str
    """The name of a case that begins, or `exit` as a spoilt exit does."""


class Strike(NamedTuple):
    fault: str
    moment: str
    began: float
    ended: float
    ended_farm: bool


@dataclass
class History:
    """What has really happened in one run, over all its resumes."""

    notes: list[Note] = field(default_factory=list)
    strikes: list[Strike] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)
    """Of farm."""

    def read_diary(self, diary: Path) -> list[Note]:
        """Gives the notes that are new."""
        lines = diary.read_text().split("\n")[len(self.notes) : -1]
        fields = [line.split(" ", 3) for line in lines]
        notes = [Note(float(at), int(pid), tflite, event) for at, pid, tflite, event in fields]
        self.notes += notes
        return notes

    def story(self) -> str:
        events = [(start, "farm starts") for start in self.starts]
        events += [(note.time, f"{note.process} {note.tflite} {note.event}") for note in self.notes]
        events += [
            (strike.began, f"FAULT {strike.fault}, for {strike.ended - strike.began:.2f} s")
            for strike in self.strikes
        ]
        return "\n".join(f"{at - self.starts[0]:9.2f} {what}" for at, what in sorted(events))

    def looks_guilty(self, tflite: str, name: str) -> bool:
        """One farm saw the device restart twice after this case began, or three times in all."""
        begun = [note.time for note in self.notes if (note.tflite, note.event) == (tflite, name)]
        for start, end in pairwise([*self.starts, inf]):
            restarts = [s.began for s in self.strikes if s.fault == "restart"]
            restarts = [time for time in restarts if start < time < end]
            boots = pairwise([start, *restarts])
            in_case = sum(any(up < time < down + 1 for time in begun) for up, down in boots)
            if in_case >= 2 or len(restarts) >= 3:
                return True
        return False

    def hides_exit(self, tflite: str) -> bool:
        """farm was ended after the spoiler began, before it could hear of that process's end."""
        spoilers = [note for note in self.notes if (note.tflite, note.event) == (tflite, SPOILER)]
        return any(
            start < spoiler.time < death.ended and death.began < self._heard_of_end(spoiler)
            for start, end in pairwise([*self.starts, inf])
            for death in self.strikes
            if death.ended_farm and start <= death.began < end
            for spoiler in spoilers
        )

    def _heard_of_end(self, spoiler: Note) -> float:
        """When farm must know that this process has come to its exit, or has been cut off."""
        exits = [n.time for n in self.notes if (n.process, n.event) == (spoiler.process, "exit")]
        losses = [s.ended for s in self.strikes if s.fault in ("cut", "restart")]
        news = min((time for time in [*exits, *losses] if time > spoiler.time), default=inf)
        for strike in self.strikes:
            if not strike.ended_farm and strike.began < news + _TIME_TO_HEAR:
                news = max(news, strike.ended)
        return news + _TIME_TO_HEAR


class Checker:
    """Looks at one run each time that farm has ended."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._kept: dict[tuple[str, str], Result] = {}
        self.limits_met: set[tuple[str, str]] = set()

    def losses_in(self, run) -> Iterator[str]:
        """Since the last look. It may be taken while the run goes on."""
        verdicts = _verdicts(run)
        now = {_key(result): result for result in verdicts}
        if len(now) < len(verdicts):
            yield "a case has two results"
        for key, earlier in self._kept.items():
            if key not in now:
                yield f"lost: {earlier}"
            elif now[key] != earlier and not _awaits_retry(earlier):
                yield f"doubled: {earlier} became {now[key]}"
        self._kept = now

    def faults_in(self, run) -> Iterator[str]:
        yield from self.losses_in(run)
        for result in _verdicts(run):
            if not self._is_true(result):
                yield f"wrong: {result}"
        for tflite in EXITS:
            if self._lacks_exit(run, tflite):
                yield f"the bad exit of {tflite} is lost"
        for problem in run.problems:
            if blame_for(problem.cause) not in (Blame.DEVICE, None):
                yield f"wrongly blamed: {problem}"

    def _is_true(self, result: Result) -> bool:
        tflite, name = result.cell.tflite, result.case.name
        if result.case.kind == "process":
            return (result.cell.backend, result.outcome) == ("CpuRef", EXITS[tflite])
        if result.cause == "takes-device-down" and self._history.looks_guilty(tflite, name):
            self.limits_met.add(("restarts that look like guilt", f"{tflite} {name}"))
            return True
        truth, attempts = name.split()[0], [attempt.outcome for attempt in result.attempts]
        if result.cause == "takes-device-down" or attempts[-1:] != [result.outcome]:
            return False
        if name == FLAKY:  # A fault can take the news of its failure away.
            return attempts in (["failed"], ["failed", "passed"], ["passed"])
        if truth == "passed":
            return attempts == ["passed"] and not (result.flags or result.blame)
        return attempts in ([truth], [truth, truth])

    def _lacks_exit(self, run, tflite: str) -> bool:
        """A `process` result that is `not_run` will do, since the run is not whole with it."""
        cell = [r for r in run.results if (r.cell.tflite, r.cell.backend) == (tflite, "CpuRef")]
        if not cell or any(r.outcome != "passed" for r in cell):
            return False
        if self._history.hides_exit(tflite):
            self.limits_met.add(("exits that farm's own end hid", tflite))
            return False
        return True


def has_every_verdict(run) -> bool:
    cases = [result for result in run.results if result.case.kind == "test"]
    return len(cases) == CASES and all(result.outcome != "not_run" for result in run.results)


def is_whole(run) -> bool:
    return has_every_verdict(run) and not any(map(_awaits_retry, run.results))


def _verdicts(run) -> list[Result]:
    return [result for result in run.results if result.outcome != "not_run"]


def _key(result: Result) -> tuple[str, str]:
    return str(result.cell), result.case.name


def _awaits_retry(result: Result) -> bool:
    is_retried = result.case.kind == "test" and result.cause != "takes-device-down"
    return is_retried and result.outcome.is_failure and len(result.attempts) < 2

"""The threads that work one device: one installs workloads, and one for each slot runs batches.

They touch none of the scheduler's state. They post calls for its thread to make.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue

from farm.core.cells import Case
from farm.core.errors import DeviceFault, Fault
from farm.core.results import Verdict
from farm.engine.scheduler import Assignment, Scheduler, Seat
from farm.engine.station import Station
from farm.engine.work import Runner, Workload
from farm.targets.shell import Shell

Post = Callable[[Callable[[], None]], None]


class Crew:
    def __init__(self, seat: Seat, station: Station, scheduler: Scheduler, post: Post) -> None:
        self._seat = seat
        self._station = station
        self._scheduler = scheduler
        self._post = post
        self._runners: dict[Workload, Runner] = {}
        self._assignments: SimpleQueue[Assignment | None] = SimpleQueue()

    def start(self, workloads: Sequence[Workload]) -> None:
        self._spawn(partial(self._supply, workloads))
        for _ in range(self._seat.slots):
            self._spawn(self._work)

    def give(self, assignment: Assignment) -> None:
        self._assignments.put(assignment)

    def dismiss(self) -> None:
        """Closing the link kills what is running on the device."""
        for _ in range(self._seat.slots):
            self._assignments.put(None)
        self._station.close()

    def _supply(self, workloads: Sequence[Workload]) -> None:
        """Later workloads are sent while earlier ones run."""
        with Shell(self._station) as shell:
            for workload in workloads:
                try:
                    workload.check()
                    if not self._station.workdir:
                        self._station.prepare(shell)
                    runner = self._runners[workload] = workload.install(self._station, shell)
                except Fault as fault:
                    if self._give_up(workload, fault):
                        break
                else:
                    installed = self._scheduler.installed
                    self._post(partial(installed, self._seat, workload, runner.contents))
        self._station.tell("")
        self._post(partial(self._scheduler.supplied, self._seat))

    def _work(self) -> None:
        with Shell(self._station) as shell:
            for assignment in iter(self._assignments.get, None):
                observer = _Observer(assignment, self._station, self._scheduler, self._post)
                try:
                    self._runners[assignment.workload].run(shell, assignment.batch, observer)
                except Fault as fault:
                    self._give_up(assignment.workload, fault)
                self._station.tell("")
                self._post(partial(self._scheduler.ended, assignment))

    def _give_up(self, workload: Workload, fault: Fault) -> bool:
        """On the workload, or on the whole device, which gives True."""
        # A full disk stops this bundle, but not those that are there already.
        if isinstance(fault, DeviceFault) and fault.cause != "disk-full":
            self._post(partial(self._scheduler.failed, self._seat, fault))
            return True
        self._post(partial(self._scheduler.refused, self._seat, workload, fault))
        return False

    def _spawn(self, task: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                task()
            except Exception as error:
                self._post(partial(_raise, error))

        threading.Thread(target=guarded, name=self._seat.name, daemon=True).start()


@dataclass(frozen=True, slots=True)
class _Observer:
    assignment: Assignment
    station: Station
    scheduler: Scheduler
    post: Post

    def started(self, case: Case) -> None:
        self.station.tell(f"{self.assignment.batch.cell.tflite}  {case.name}")

    def finished(self, case: Case, verdict: Verdict) -> None:
        self.post(partial(self.scheduler.finished, self.assignment, case, verdict))


def _raise(error: Exception) -> None:
    raise error

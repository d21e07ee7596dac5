"""Which device does what next. No I/O, and one thread owns it."""

from collections.abc import Iterator

from farm.core.cells import Case
from farm.core.errors import DeviceFault, DeviceLost, Fault
from farm.core.events import IncidentNoted, Listener
from farm.core.results import Problem, Verdict
from farm.engine.plan import Plan
from farm.engine.scheduling.backlog import Durations
from farm.engine.scheduling.casebook import Casebook
from farm.engine.scheduling.seats import Assignment, Connect, Link, Order, Release, Seat
from farm.engine.workloads.work import Batch, Contents, Workload


class Scheduler:
    def __init__(self, plan: Plan, durations: Durations, emit: Listener) -> None:
        self._emit = emit
        self._book = Casebook(plan, durations, emit)
        self._workloads: dict[str, list[Workload]] = {}
        for workload in plan.workloads:
            self._workloads.setdefault(workload.target.name, []).append(workload)
        targets = [plan.config.target(name) for name in self._workloads]
        self._seats = [Seat(target, spec) for target in targets for spec in target.devices]
        self._workers = {target.name: target.slots * len(target.devices) for target in targets}
        self._changed = True

    @property
    def done(self) -> bool:
        return not self._seats

    def orders(self) -> Iterator[Order]:
        if not self._changed:
            return
        self._changed = False
        for seat in list(self._seats):
            wanted = self._wanted_by(seat)
            if not (wanted or seat.busy or seat.is_tidying or seat.left_down):
                seat.link = Link.ENDED
                self._seats.remove(seat)
                self._workers[seat.target.name] -= seat.target.slots
                yield Release(seat)
            elif seat.link is Link.UP:
                yield from self._assignments(seat, [each for each in wanted if each in seat.ready])
            elif not (seat.busy or seat.supplying):
                seat.link, seat.supplying, seat.left_down = Link.UP, True, False
                seat.awaited, seat.ready = set(wanted), set()
                yield Connect(seat, wanted, again=seat.losses > 0)

    def installed(self, seat: Seat, workload: Workload, contents: Contents) -> None:
        if self._hears(seat):
            seat.awaited.discard(workload)
            seat.ready.add(workload)
            self._book.found(workload, contents)

    def refused(self, seat: Seat, workload: Workload, fault: Fault) -> None:
        """This device cannot run this workload. Another may."""
        if self._hears(seat):
            seat.awaited.discard(workload)
            seat.refused.add(workload)
            if not _is_skipped(workload):
                self._book.report(seat.target.name, workload.tflite, fault, seat.name)

    def supplied(self, seat: Seat) -> None:
        if self._hears(seat):
            seat.supplying = False

    def failed(self, seat: Seat, fault: Fault) -> None:
        """This device can run nothing more."""
        if self._hears(seat):
            wanted = self._wanted_by(seat)
            if not (wanted and all(map(_is_skipped, wanted))) and (wanted or seat.losses):
                self._book.report(seat.target.name, None, fault, seat.name)
            seat.refused.update(self._workloads[seat.target.name])

    def lost(self, seat: Seat, fault: DeviceFault) -> None:
        if not self._hears(seat):
            return
        seat.link = Link.DOWN
        seat.losses += 1
        seat.losses_in_a_row += 1
        incident = Problem(seat.target.name, None, "device-lost", str(fault), seat.name)
        self._emit(IncidentNoted(incident))
        if seat.keeps_failing:
            message = f"{seat.name} was lost {seat.losses} times, and is set aside for this run."
            self.failed(seat, DeviceLost(f"{message} {fault}"))

    def finished(self, assignment: Assignment, case: Case, verdict: Verdict) -> None:
        if assignment.seat.link is Link.UP:
            assignment.seat.losses_in_a_row = 0
        self._book.finished(assignment, case, verdict)

    def ended(self, assignment: Assignment, took_down: bool) -> None:
        self._changed = True
        assignment.seat.busy -= assignment.slots
        self._book.backlogs[assignment.workload].running -= 1
        self._book.ended(assignment, took_down)

    def conclude(self, cut_short_by: Fault | None = None) -> None:
        self._book.conclude()
        for seat in self._seats:
            if cut_short_by and self._wanted_by(seat):
                self._book.report(seat.target.name, None, cut_short_by)

    def _hears(self, seat: Seat) -> bool:
        self._changed = True
        return seat.link is not Link.ENDED

    def _wanted_by(self, seat: Seat) -> list[Workload]:
        return [
            workload
            for workload in self._workloads[seat.target.name]
            if workload not in seat.refused and not self._book.is_done(workload)
        ]

    def _assignments(self, seat: Seat, ready: list[Workload]) -> Iterator[Assignment]:
        backlogs = self._book.backlogs
        for workload in ready:
            while seat.busy < seat.target.slots and backlogs[workload].has_batches:
                batch = backlogs[workload].take(self._workers[seat.target.name])
                yield self._assign(seat, workload, batch, alone=False)
        # Last, so that a case which does bring the device down holds up no other.
        for workload in ready:
            if backlogs[workload].suspects and not (seat.busy or seat.supplying):
                yield self._assign(seat, workload, backlogs[workload].suspects.popleft(), True)

    def _assign(self, seat: Seat, workload: Workload, batch: Batch, alone: bool) -> Assignment:
        backlog = self._book.backlogs[workload]
        assignment = Assignment(seat, workload, batch, alone, backlog.culprits)
        backlog.running += 1
        seat.busy += assignment.slots
        return assignment


def _is_skipped(workload: Workload) -> bool:
    return all(map(workload.skip_reason, workload.cells))

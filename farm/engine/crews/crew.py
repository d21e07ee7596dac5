"""The threads that work a device while its link lasts: one installs, and one a slot runs batches.

They touch none of the scheduler's state. They post calls for its thread to make.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import SimpleQueue

from farm.core.errors import DeviceFault, Fault, LeaseLost
from farm.engine.crews.connecting import Connector, is_loss
from farm.engine.crews.station import Station, Tenancy
from farm.engine.crews.witness import Witness
from farm.engine.scheduling.scheduler import Scheduler
from farm.engine.scheduling.seats import Assignment, Connect
from farm.engine.workloads.work import Runner, Workload
from farm.targets.shell import Shell

Post = Callable[[Callable[[], None]], None]


class Crew:
    def __init__(self, order: Connect, tenancy: Tenancy, scheduler: Scheduler, post: Post) -> None:
        self._seat = order.seat
        self._config = tenancy.config
        self._connector = Connector(tenancy, self._seat.target, self._seat.spec)
        self._scheduler = scheduler
        self._post = post
        self._runners: dict[Workload, Runner] = {}
        self._assignments: SimpleQueue[Assignment | None] = SimpleQueue()
        self._spawn(partial(self._supply, order.workloads, order.again))

    def give(self, assignment: Assignment) -> None:
        self._assignments.put(assignment)

    def dismiss(self) -> threading.Thread:
        """Once the thread has ended, nothing runs on the device, and its lease is free."""
        for _ in range(self._seat.target.slots):
            self._assignments.put(None)
        return self._spawn(self._connector.hang_up)

    def _supply(self, workloads: Sequence[Workload], again: bool) -> None:
        """Later workloads are sent while earlier ones run."""
        if not workloads:
            self._connect(again)  # Only to bring it back.
        sound = filter(self._is_sound, workloads)
        if (first := next(sound, None)) and (station := self._connect(again)):
            with Shell(station.session) as shell, suppress(DeviceFault):
                for workload in chain([first], sound):
                    self._install(station, shell, workload)
                station.tidy(shell, self._config.keep_bundle_days)
            station.tell("")
        self._post(partial(self._scheduler.supplied, self._seat))

    def _is_sound(self, workload: Workload) -> bool:
        try:
            workload.check()
        except Fault as fault:
            self._post(partial(self._scheduler.refused, self._seat, workload, fault))
            return False
        return True

    def _connect(self, again: bool) -> Station | None:
        try:
            station = self._connector.connect(again=again)
        except DeviceFault as fault:
            self._post(partial(self._scheduler.failed, self._seat, fault))
            return None
        station.session.on_loss(
            lambda fault: self._post(partial(self._scheduler.lost, self._seat, fault))
        )
        for _ in range(self._seat.target.slots):
            self._spawn(partial(self._work, station))
        return station

    def _install(self, station: Station, shell: Shell, workload: Workload) -> None:
        try:
            faults = workload.examine(shell) if workload.target.preflight else []
            if not faults:
                runner = self._runners[workload] = workload.install(station, shell)
                self._post(
                    partial(self._scheduler.installed, self._seat, workload, runner.contents)
                )
        except Fault as fault:
            faults = [fault]
        for each in faults:
            self._give_up(station, workload, each)

    def _work(self, station: Station) -> None:
        with Shell(station.session) as shell:
            with suppress(DeviceFault):
                station.log.begin(shell)
            for assignment in iter(self._assignments.get, None):
                with station.turn(assignment.alone):
                    took_down = self._run(station, shell, assignment)
                station.tell("")
                self._post(partial(self._scheduler.ended, assignment, took_down))

    def _run(self, station: Station, shell: Shell, assignment: Assignment) -> bool:
        """Whether the device went down meanwhile."""
        if assignment.alone:
            with suppress(DeviceFault):
                station.session.confirm()  # The batch before it may have brought it down.
        if station.session.is_over:
            return False
        runner = self._runners[assignment.workload]
        witness = Witness(
            station,
            assignment,
            lambda *news: self._post(partial(self._scheduler.finished, assignment, *news)),
        )
        try:
            witness.watch(runner, shell)
        except Fault as fault:
            self._give_up(station, assignment.workload, fault)
            loss = station.session.loss
            return loss is not None and not isinstance(loss, LeaseLost)
        return False

    def _give_up(self, station: Station, workload: Workload, fault: Fault) -> None:
        """On the link, the device or the workload. A device that is going down can cause any."""
        try:
            if isinstance(fault, DeviceFault) and is_loss(fault):
                raise station.session.lose(fault)
            station.session.confirm()
        except DeviceFault:
            return
        # A full disk stops this bundle, but not those that are there already.
        if isinstance(fault, DeviceFault) and fault.cause != "disk-full":
            self._post(partial(self._scheduler.failed, self._seat, fault))
        else:
            self._post(partial(self._scheduler.refused, self._seat, workload, fault))

    def _spawn(self, task: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                task()
            except Exception as error:
                self._post(partial(_raise, error))

        thread = threading.Thread(target=guarded, name=self._seat.name, daemon=True)
        thread.start()
        return thread


def _raise(error: Exception) -> None:
    raise error

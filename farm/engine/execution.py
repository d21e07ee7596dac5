"""The loop that joins the scheduler to the devices' workers."""

import threading
from contextlib import suppress
from math import inf
from queue import Empty, SimpleQueue
from time import monotonic
from typing import assert_never

from farm.core.errors import Fault
from farm.core.events import Heartbeat, Listener, ModelsRead
from farm.engine.leasing import RunContext
from farm.engine.messages import Assignment, Connect, Message, Order, Release
from farm.engine.planning import Plan, make_plan
from farm.engine.request import Request
from farm.engine.scheduling.scheduler import Scheduler
from farm.engine.workers.device_worker import DeviceWorker
from farm.engine.workloads.roles import info_of
from farm.targets.leases import Holder

_HEARTBEAT = 0.05
_FAREWELL = 10.0


class Stop:
    """Ends a run early, keeping what has finished. Safe in a signal handler, or any thread."""

    def __init__(self) -> None:
        self.is_set = False
        self.fault: Fault | None = None

    def set(self, fault: Fault | None = None) -> None:
        """A fault becomes the problem of each target that has work left."""
        self.fault = self.fault or fault
        self.is_set = True


def execute(request: Request, emit: Listener, stop: Stop | None = None) -> None:
    """Carry out a request. `emit` is called in this thread alone.

    However it ends, nothing of the run's is left running on a device that still answers.
    """
    stop = stop or Stop()
    deadline = monotonic() + (inf if request.deadline is None else request.deadline)
    plan = make_plan(request)
    if plan.models:
        emit(ModelsRead(plan.models))
    scheduler = Scheduler(request, [*map(info_of, plan.workloads)], emit)
    workers, beat = _Workers(plan), monotonic()
    try:
        while not stop.is_set:
            for order in scheduler.orders():
                workers.carry_out(order)
            if scheduler.done:
                break
            for message in workers.messages(wait=_HEARTBEAT):
                scheduler.handle(message)
            if (now := monotonic()) >= beat + _HEARTBEAT:
                beat = now
                scheduler.tick()
                emit(Heartbeat())
            if now >= deadline:
                stop.set(
                    Fault("deadline", f"The run reached its --deadline. {request.how_to_go_on}")
                )
        if stop.is_set:  # What has finished meanwhile is kept too.
            for message in workers.messages(wait=0):
                scheduler.handle(message)
        scheduler.tick()
        scheduler.conclude(stop.fault)
        emit(Heartbeat())
    finally:
        workers.dismiss_all(abruptly=not scheduler.done)


class _Workers:
    def __init__(self, plan: Plan) -> None:
        request = plan.request
        holder = Holder.here(f"run {request.run_id}" if request.run_id else "listing cases")
        self._context = RunContext(request.config, request.state_dir, holder, request.wait)
        self._workloads = plan.workloads
        self._inbox: SimpleQueue[Message | Exception] = SimpleQueue()
        self._by_device: dict[int, DeviceWorker] = {}
        self._leaving: list[tuple[DeviceWorker, threading.Thread]] = []

    def carry_out(self, order: Order) -> None:
        match order:
            case Assignment():
                self._by_device[order.device].give(order)
            case Release(device):
                self._dismiss(device)
            case Connect(device):
                self._dismiss(device)
                worker = DeviceWorker(order, self._workloads, self._context, self._inbox.put)
                self._by_device[device] = worker
            case _:
                assert_never(order)

    def messages(self, wait: float) -> list[Message]:
        """Those that are there, or else the first to come. Raises a worker's own error."""
        messages = []
        with suppress(Empty):
            for _ in range(max(self._inbox.qsize(), 1)):
                if isinstance(message := self._inbox.get(timeout=wait), Exception):
                    raise message
                messages.append(message)
        return messages

    def dismiss_all(self, *, abruptly: bool) -> None:
        """At a run's proper end a `recover` command goes on, lest it leave a board switched off."""
        for device in list(self._by_device):
            self._dismiss(device)
        for worker, _ in self._leaving if abruptly else ():
            worker.end_recovery()
        end = monotonic() + _FAREWELL
        for _, thread in self._leaving:
            thread.join(end - monotonic())

    def _dismiss(self, device: int) -> None:
        if worker := self._by_device.pop(device, None):
            self._leaving.append((worker, worker.dismiss()))

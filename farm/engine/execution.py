"""The loop that joins the scheduler to the devices' workers."""

import threading
from collections import defaultdict
from contextlib import suppress
from math import inf
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Self, assert_never

from farm.core.errors import Fault
from farm.core.events import Heartbeat, Listener, ModelsRead
from farm.engine.leasing import RunContext
from farm.engine.messages import (
    Assignment,
    Connect,
    Connected,
    DeviceFailed,
    Installed,
    InstallingEnded,
    LinkLost,
    Message,
    Order,
    Refused,
    Release,
)
from farm.engine.planning import Plan, make_plan, require_transports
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
    deadline = monotonic() + (inf if request.deadline is None else request.deadline)
    require_transports(request.config, request.cells)
    plan = make_plan(request)
    workers = _Workers(plan, f"run {request.run_id}" if request.run_id else "listing cases")
    is_done = False
    try:
        is_done = _drive(plan, workers, emit, stop or Stop(), deadline)
    finally:
        workers.dismiss_all(abruptly=not is_done)


class Repeater:
    """Carries out one request again and again, and keeps its devices between the runs.

    `purpose` is what those who wait for a device are told.
    """

    def __init__(self, request: Request, purpose: str) -> None:
        require_transports(request.config, request.cells)
        self._plan = make_plan(request)
        self._purpose = purpose
        self._workers = _KeptWorkers(self._plan, purpose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._workers.dismiss_all(abruptly=error not in (None, GeneratorExit))

    def execute(self, emit: Listener) -> None:
        _drive(self._plan, self._workers, emit, Stop(), inf)
        if self._workers.had_trouble:
            self._workers.dismiss_all(abruptly=False)
            self._workers = _KeptWorkers(self._plan, self._purpose)


def _drive(plan: Plan, workers: "_Workers", emit: Listener, stop: Stop, deadline: float) -> bool:
    """Says whether the run came to its proper end."""
    request = plan.request
    if plan.models:
        emit(ModelsRead(plan.models))
    scheduler = Scheduler(request, [*map(info_of, plan.workloads)], emit)
    beat = monotonic()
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
            stop.set(Fault("deadline", f"The run reached its --deadline. {request.how_to_go_on}"))
    if stop.is_set:  # What has finished meanwhile is kept too.
        for message in workers.messages(wait=0):
            scheduler.handle(message)
    scheduler.tick()
    scheduler.conclude(stop.fault)
    emit(Heartbeat())
    return scheduler.done


class _Workers:
    def __init__(self, plan: Plan, purpose: str) -> None:
        request, holder = plan.request, Holder.here(purpose)
        self._context = RunContext(
            request.config,
            request.state_dir,
            holder,
            request.wait,
            keeps_state=request.keeps_state,
            is_for_others=request.received is not None,
        )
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


class _KeptWorkers(_Workers):
    """They outlast a run, and tell the next one's scheduler what they told the first."""

    def __init__(self, plan: Plan, purpose: str) -> None:
        super().__init__(plan, purpose)
        self.had_trouble = False
        """If so they are no use to another run."""
        self._told: defaultdict[int, list[Message]] = defaultdict(list)
        self._to_repeat: list[Message] = []

    def carry_out(self, order: Order) -> None:
        is_kept = order.device in self._by_device and not self.had_trouble
        if isinstance(order, Assignment) or not is_kept:
            super().carry_out(order)
        elif isinstance(order, Connect):
            self._to_repeat += self._told[order.device]

    def messages(self, wait: float) -> list[Message]:
        if self._to_repeat:
            repeated, self._to_repeat = self._to_repeat, []
            return repeated
        messages = super().messages(wait)
        for message in messages:
            if isinstance(message, Connected | Installed | InstallingEnded):
                self._told[message.device].append(message)
            self.had_trouble |= isinstance(message, LinkLost | DeviceFailed | Refused)
        return messages

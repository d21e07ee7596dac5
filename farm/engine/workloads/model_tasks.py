"""Judging or timing a batch of models, while the device runs ahead with their processes.

Both are written for one model and an `Executor`. So each is *replayed*: it is called with the
executions that there are so far, and either comes to its end or shows which one it lacks. A model's
first process without the delegate and its first with it run ahead, among those of other models.
A model that needs more, as for locating, is finished when the device has stopped.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain

from msgspec import Struct

from farm.models.execution import Execution, Trial
from farm.models.graph import Graph
from farm.models.running.ahead import Order, run_ahead
from farm.models.running.executor import DeviceExecutor
from farm.models.sequences import bytes_per_invocation
from farm.targets.session import Session

MOST_AT_ONCE = 32
_MOST_BYTES = 4 * 2**20
"""Of their inputs and outputs. They stay in memory, and are sent again if a series ends early."""


class Lacking(Exception):
    """A replay needs the device. With an `order`, that one process may be all that it needs."""

    def __init__(self, order: Order | None = None) -> None:
        self.order = order


class Replay(Struct):
    """An executor whose first execution on each side may have been made already."""

    executor: DeviceExecutor
    made: Mapping[bool, Execution]
    """By whether it had the delegate."""
    has_device: bool
    asked: set[bool] = set()

    def reference(self, trials: Sequence[Trial]) -> Iterator[Execution]:
        return self._run(trials, delegated=False)

    def delegated(self, trials: Sequence[Trial]) -> Iterator[Execution]:
        return self._run(trials, delegated=True)

    def _run(self, trials: Sequence[Trial], *, delegated: bool) -> Iterator[Execution]:
        is_first = delegated not in self.asked and len(trials) == 1
        self.asked.add(delegated)
        if is_first and delegated in self.made:
            return iter([self.made[delegated]])
        if not self.has_device:
            raise Lacking(Order(self.executor, trials[0], delegated) if is_first else None)
        return (self.executor.delegated if delegated else self.executor.reference)(trials)


class Task(ABC):
    """What is to be found out about one model."""

    def __init__(self, executor: DeviceExecutor, graph: Graph, orders: list[Order]) -> None:
        self.executor = executor
        self.orders = orders
        """The processes that it waits for."""
        self.is_done = False
        self.seconds = 0.0
        """What those that ran ahead have taken."""
        self._graph = graph
        self._made: dict[bool, Execution] = {}

    @abstractmethod
    def announce(self) -> None:
        """The device is now at work on this model."""

    @abstractmethod
    def conclude(self, replay: Replay) -> None:
        """Report on the model, or raise Lacking before anything is reported."""

    @property
    def size(self) -> int:
        invocations = sum(len(order.trial.sequence) for order in self.orders)
        return invocations * bytes_per_invocation(self._graph)

    def take(self, run: Execution | None, seconds: float) -> None:
        """What came of its first order."""
        if run is None:
            self.orders = []
            return
        self._made[self.orders.pop(0).delegated] = run
        self.seconds += seconds
        if not self.orders:
            try:
                self._replay(has_device=False)
            except Lacking as lack:
                self.orders = [lack.order] if lack.order else []

    def finish_on_device(self) -> None:
        self.announce()
        self._replay(has_device=True)

    def _replay(self, *, has_device: bool) -> None:
        self.conclude(Replay(self.executor, self._made, has_device))
        self.is_done = True


def work_through(tasks: Iterator[Task], renewing: Session | None = None) -> None:
    """With `renewing`, the device renews that lease between processes, and not during them."""
    begun: list[Task] = []
    while group := _next_group(begun, tasks):
        _run_series(group, renewing)
        for task in group:
            if not (task.is_done or task.orders):
                task.finish_on_device()
        begun[:] = [task for task in begun if not task.is_done]


def _next_group(begun: list[Task], rest: Iterator[Task]) -> list[Task]:
    """The first tasks, if they have come equally far. It moves those that it sees to `begun`."""
    group: list[Task] = []
    for task in chain(list(begun), rest):
        if task not in begun:
            begun.append(task)
        if group and (
            task.orders[-1].delegated != group[0].orders[-1].delegated
            or len(group) == MOST_AT_ONCE
            or sum(each.size for each in (*group, task)) > _MOST_BYTES
        ):
            break
        group.append(task)
    return group


def _run_series(group: Sequence[Task], renewing: Session | None) -> None:
    orders = [order for task in group for order in task.orders]
    owners = [task for task in group for _ in task.orders]

    def on_start(position: int) -> None:
        owners[position].announce()
        if renewing:
            renewing.note_renewal_on_device()

    group[0].announce()
    runs = run_ahead(orders, on_start, renewing.renewal_script if renewing else ":")
    since = time.monotonic()
    with closing(runs):
        for position, run in enumerate(runs):
            owners[position].take(run, time.monotonic() - since)
            since = time.monotonic()

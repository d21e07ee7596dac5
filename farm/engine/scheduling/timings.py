"""The models that have their verdicts, and wait to be timed with a machine to themselves."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from farm.config import Config
from farm.core.cells import Case, Cell, Kind
from farm.core.events import CaseFinished, Listener
from farm.core.results import Result
from farm.engine.messages import Interruption
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.work import Batch

STOPPED_FIRST = "the run was stopped first"
_MOST_IN_A_BATCH = 32
"""A target that turns up on the machine has to wait for these, and they are then timed again."""


class _Waiting(Struct, frozen=True, eq=False):
    workload: int
    result: Result


class Timings:
    """Each is timed on the device that judged it. Only its result's details can change."""

    def __init__(self, config: Config, emit: Listener) -> None:
        self._config = config
        self._emit = emit
        self._waiting: defaultdict[DeviceState, deque[_Waiting]] = defaultdict(deque)
        self._out: dict[DeviceState, dict[Case, _Waiting]] = {}

    def add(self, running: RunningBatch) -> None:
        """The models that ran well in a batch that has ended."""
        for result in filter(self._is_worth_timing, running.results.values()):
            self._waiting[running.device].append(_Waiting(running.workload, result))

    def workloads_of(self, device: DeviceState) -> list[int]:
        return sorted({each.workload for each in self._waiting[device]})

    def take(self, device: DeviceState) -> RunningBatch:
        queue = self._waiting[device]
        workload, cell = queue[0].workload, queue[0].result.cell
        alike = [each for each in queue if (each.workload, each.result.cell) == (workload, cell)]
        self._out[device] = out = {each.result.case: each for each in alike[:_MOST_IN_A_BATCH]}
        for waiting in alike[:_MOST_IN_A_BATCH]:
            queue.remove(waiting)
        timeout = max(self._config.settings(cell, case).timeout for case in out)
        batch = Batch(cell, tuple(out), timeout, is_timing=True)
        return RunningBatch(device, workload, batch, alone=True)

    def timed(self, running: RunningBatch, case: Case, details: Mapping[str, Any]) -> None:
        out = self._out[running.device]
        if case in out and not running.is_disturbed:
            self._publish(out.pop(case), details)

    def ended(self, running: RunningBatch, interruption: Interruption | None) -> None:
        left = self._out.pop(running.device)
        if interruption and left:
            # It is not tried again, since it may be what brought the device down.
            case = interruption.case if interruption.case in left else next(iter(left))
            self._publish(left.pop(case), {"not_timed": "the device was lost meanwhile"})
        self._waiting[running.device].extendleft(reversed(left.values()))

    def give_up(self, device: DeviceState, workloads: Collection[int]) -> None:
        for waiting in [each for each in self._waiting[device] if each.workload in workloads]:
            self._waiting[device].remove(waiting)
            self._publish(waiting, {"not_timed": "the device could no longer run it"})

    def forget(self, places: Collection[tuple[Cell, Case]]) -> None:
        """These are to be judged anew."""
        for queue in self._waiting.values():
            for waiting in list(queue):
                if (waiting.result.cell, waiting.result.case) in places:
                    queue.remove(waiting)
        for out in self._out.values():
            for case in [case for case, each in out.items() if (each.result.cell, case) in places]:
                del out[case]

    def conclude(self) -> None:
        being_timed = [out.values() for out in self._out.values()]
        for queue in (*being_timed, *self._waiting.values()):
            for waiting in queue:
                self._publish(waiting, {"not_timed": STOPPED_FIRST})

    def _publish(self, waiting: _Waiting, details: Mapping[str, Any]) -> None:
        result = waiting.result
        self._emit(CaseFinished(replace(result, details={**result.details, **details})))

    def _is_worth_timing(self, result: Result) -> bool:
        return can_be_timed(result) and self._config.settings(result.cell, result.case).timing > 0


def can_be_timed(result: Result) -> bool:
    return (
        result.case.kind is Kind.MODEL
        and not result.outcome.is_failure
        and not result.details.keys().isdisjoint(("latency", "reference_latency"))
    )

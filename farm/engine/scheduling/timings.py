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


class _Waiting(Struct, frozen=True):
    workload: int
    result: Result


class Timings:
    """Each is timed on the device that judged it. Only its result's details can change."""

    def __init__(self, config: Config, emit: Listener) -> None:
        self._config = config
        self._emit = emit
        self._waiting: defaultdict[DeviceState, deque[_Waiting]] = defaultdict(deque)
        self._out: dict[DeviceState, _Waiting] = {}

    def add(self, running: RunningBatch) -> None:
        """The models that ran well in a batch that has ended."""
        for result in filter(self._is_worth_timing, running.results.values()):
            self._waiting[running.device].append(_Waiting(running.workload, result))

    def workloads_of(self, device: DeviceState) -> list[int]:
        return sorted({each.workload for each in self._waiting[device]})

    def take(self, device: DeviceState) -> RunningBatch:
        self._out[device] = waiting = self._waiting[device].popleft()
        cell, case = waiting.result.cell, waiting.result.case
        batch = Batch(cell, (case,), self._config.settings(cell, case).timeout, is_timing=True)
        return RunningBatch(device, waiting.workload, batch, alone=True)

    def ended(self, running: RunningBatch, interruption: Interruption | None) -> None:
        waiting = self._out.pop(running.device)
        if interruption:  # It is not tried again, since it may be what brought the device down.
            self._publish(waiting, {"not_timed": "the device was lost meanwhile"})
        elif running.timing is None or running.is_disturbed:
            self._waiting[running.device].appendleft(waiting)
        else:
            self._publish(waiting, running.timing)

    def give_up(self, device: DeviceState, workloads: Collection[int]) -> None:
        for waiting in [each for each in self._waiting[device] if each.workload in workloads]:
            self._waiting[device].remove(waiting)
            self._publish(waiting, {"not_timed": "the device could no longer run it"})

    def forget(self, places: Collection[tuple[Cell, Case]]) -> None:
        """These are to be judged anew."""
        for queue in self._waiting.values():
            for waiting in [
                each for each in queue if (each.result.cell, each.result.case) in places
            ]:
                queue.remove(waiting)

    def conclude(self) -> None:
        for queue in (self._out.values(), *self._waiting.values()):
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

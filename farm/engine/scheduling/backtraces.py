"""The crashes and hangs that have their verdicts, and wait to be run again for a stack."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.results import Flag, Result
from farm.core.stacks import no_stack_details, stack_of
from farm.engine.messages import Interruption
from farm.engine.request import Request
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.scheduling.publisher import Publisher
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.work import Batch, Predecessors

_WITH_CORE = (
    *("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGTRAP"),
    *("SIGSYS", "SIGQUIT", "SIGXCPU", "SIGXFSZ"),
)


class _Waiting(Struct, frozen=True, eq=False):
    device: DeviceState
    workload: int
    batch: Batch
    crash: Result
    """With its cause and its flags."""


class Backtraces:
    """Each runs again on the device where it failed. Its outcome cannot change."""

    def __init__(self, request: Request, publisher: Publisher) -> None:
        self._budget = request.config.backtraces
        self._publisher = publisher
        self._spent = Counter(each.cell for each in request.earlier if stack_of(each.details))
        self._undecided: dict[tuple[Cell, Case], _Waiting] = {}
        self._chosen: defaultdict[DeviceState, list[_Waiting]] = defaultdict(list)
        self._out: dict[DeviceState, _Waiting] = {}

    def add(self, running: RunningBatch) -> None:
        """The crashes of a batch that has ended. Each replaces an earlier attempt's."""
        if not self._budget:
            return
        ran = {
            case: replace(running.batch, cases=(case,), after=after)
            for case, verdict, after in running.judged()
            if verdict.outcome.is_failure
        }
        for process in (case for case in running.verdicts if case.kind is Kind.PROCESS):
            ended = [
                case for case, each, _ in running.judged() if not each.outcome.ends_its_process
            ]
            cases = tuple(ended) or running.batch.cases
            ran[process] = replace(running.batch, cases=cases, after=Predecessors())
        for case, batch in ran.items():
            # A probe's result may be `common`'s. Either must be this very attempt's.
            for cell in (batch.cell, batch.cell.common) if batch.is_probe else (batch.cell,):
                crash = self._publisher.crashes.get((cell, case))
                if crash and crash.undiagnosed.details is running.verdicts[case].details:
                    again = replace(batch, crash=crash.published)
                    waiting = _Waiting(running.device, running.workload, again, crash.published)
                    self._undecided[cell, case] = waiting

    def choose(self, workloads: Collection[int]) -> None:
        """These have all their verdicts, so it is known which of their crashes differ most."""
        by_cell = defaultdict(list)
        for key in [key for key, each in self._undecided.items() if each.workload in workloads]:
            waiting = self._undecided.pop(key)
            if reason := _why_not(waiting.crash):
                self._give_up(waiting, reason)
            elif self._is_current(waiting):
                by_cell[waiting.crash.cell].append(waiting)
        for cell, crashes in by_cell.items():
            for waiting in _most_different_first(crashes):
                if self._spent[cell] < self._budget:
                    self._spent[cell] += 1
                    self._chosen[waiting.device].append(waiting)
                else:
                    self._give_up(waiting, f"`backtraces` allows {self._budget} in each cell")

    def workloads_of(self, device: DeviceState) -> list[int]:
        return sorted({each.workload for each in self._of(device)})

    def take(self, device: DeviceState) -> RunningBatch:
        self._out[device] = waiting = self._chosen[device].pop(0)
        return RunningBatch(device, waiting.workload, waiting.batch, alone=True)

    def ended(self, running: RunningBatch, interruption: Interruption | None) -> None:
        waiting = self._out.pop(running.device)
        if running.stack is not None:
            self._publish(waiting, running.stack)
        elif interruption:  # It is not tried again, since it may be what brought the device down.
            self._give_up(waiting, "the device was lost meanwhile")
        else:
            self._chosen[running.device].insert(0, waiting)

    def give_up(self, device: DeviceState, workloads: Collection[int]) -> None:
        for waiting in self._of(device) if workloads else ():
            if waiting.workload in workloads:
                if waiting in self._chosen[device]:
                    self._chosen[device].remove(waiting)
                else:
                    del self._undecided[waiting.crash.cell, waiting.crash.case]
                self._give_up(waiting, "the device could no longer run it")

    def conclude(self) -> None:
        """Also for crashes that no batch has brought, such as one that takes its device down."""
        for crash in list(self._publisher.crashes.values()):
            reason = _why_not(crash.published) or "the run ended first"
            self._publisher.amend(crash.published, no_stack_details(reason))

    def _of(self, device: DeviceState) -> list[_Waiting]:
        undecided = (each for each in self._undecided.values() if each.device is device)
        return [*undecided, *self._chosen[device]]

    def _is_current(self, waiting: _Waiting) -> bool:
        """A retry may have passed since."""
        latest = self._publisher.crashes.get((waiting.crash.cell, waiting.crash.case))
        return latest is not None and latest.published is waiting.crash

    def _give_up(self, waiting: _Waiting, reason: str) -> None:
        self._publish(waiting, no_stack_details(reason))

    def _publish(self, waiting: _Waiting, details: Mapping[str, Any]) -> None:
        if self._is_current(waiting):
            self._publisher.amend(waiting.crash, details)


def _why_not(crash: Result) -> str | None:
    """Set where running it again could give no core."""
    signal = crash.details.get("signal")
    if signal in _WITH_CORE or "timeout" in crash.details:
        return None
    if signal:
        return f"{signal} leaves no core"
    if "exit_status" in crash.details:
        return "the process exited by itself, which leaves no core"
    return "running it again could take the device down"


def _most_different_first(crashes: list[_Waiting]) -> list[_Waiting]:
    """One of each kind, then one of each suite within a kind, and so on. Known failures last."""
    seen: Counter[tuple[object, ...]] = Counter()
    ranks = {}
    for waiting in sorted(crashes, key=lambda each: each.crash.case.id):
        crash, details = waiting.crash, waiting.crash.details
        is_known = Flag.EXPECTED in crash.flags
        operator = details.get("first_bad_op", {}).get("name")
        kind = (is_known, crash.cause, details.get("signal"), details.get("stage"), operator)
        family = (*kind, crash.case.binary, crash.case.suite)
        seen[family] += 1
        # Each family's first crash counts for its kind, so that families take turns.
        seen[*kind, seen[family]] += 1
        ranks[waiting] = (is_known, seen[family], seen[*kind, seen[family]])
    return sorted(ranks, key=ranks.__getitem__)

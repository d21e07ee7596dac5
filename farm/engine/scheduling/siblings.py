"""The devices of one target, where they differ: in their backends, or in their health."""

from collections.abc import Mapping, Sequence

from farm.core.errors import Fault
from farm.core.selection import cell_matches
from farm.engine.request import Request
from farm.engine.scheduling.case_planner import CasePlanner
from farm.engine.scheduling.case_tracker import CaseTracker
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.scheduling.publisher import Publisher
from farm.engine.scheduling.samples import Sample
from farm.engine.scheduling.sibling_tries import Scope, SiblingTries
from farm.engine.scheduling.suspects import TAKES_DEVICE_DOWN
from farm.engine.scheduling.timings import Timings
from farm.engine.work import Batch, Contents


class Siblings:
    def __init__(
        self,
        devices: Sequence[DeviceState],
        workloads: Mapping[int, tuple[CaseTracker, CasePlanner]],
        publisher: Publisher,
        timings: Timings,
        scope: Scope,
    ) -> None:
        self.tries = SiblingTries(devices, publisher, scope)
        self._devices = devices
        self._workloads = workloads
        self._publisher = publisher
        self._timings = timings

    @property
    def need_each_other(self) -> bool:
        """Until then any of them may be asked for a try, or to make up for a sick one."""
        return len(self._devices) > 1 and (self.tries.is_open or not self._have_all_verdicts)

    def installed(self, device: DeviceState, workload: int, contents: Contents) -> None:
        tracker, planner = self._workloads[workload]
        is_first = not any(workload in each.barred for each in self._devices)
        device.barred[workload] = contents.barred
        planner.installed(contents)
        if len(self._devices) == 1:
            return
        for result in planner.earlier_results() if is_first else ():
            if result.cause != TAKES_DEVICE_DOWN:
                [batch] = tracker.maker.batches([(result.cell, result.case)])
                self.tries.restore(result, Sample(workload, batch))
        for cell in tracker.info.cells:
            if (fault := contents.barred.get(cell.backend)) and cell not in tracker.info.skipped:
                self._publisher.problem(cell, fault, device.name)

    def review(self) -> None:
        """Give up on backends that none has, go on with the tries, and set aside the sick."""
        while True:
            for workload, (_, planner) in self._workloads.items():
                planner.bar(self._barred_everywhere(workload))
                if withdrawn := planner.plan_withdrawn():
                    self._timings.forget(withdrawn)
                    planner.bar(self._barred_everywhere(workload))
            sickness = self.tries.go_on(has_all_verdicts=self._have_all_verdicts)
            if not sickness:
                return
            self._set_aside(*sickness)

    def suits(self, device: DeviceState, workload: int, batch: Batch) -> bool:
        """Whether the device is to take it, and not leave it to a sibling."""
        backend = batch.cell.backend
        if backend in device.barred[workload]:
            return backend in self._barred_everywhere(workload)
        trusted = self._trusted(workload, backend)
        if device.is_doubted and trusted:
            return False
        return device.name not in batch.cut_off_on or all(
            each.name in batch.cut_off_on for each in trusted
        )

    def suits_as_suspect(self, device: DeviceState, workload: int, batch: Batch) -> bool:
        """One that has only ever gone down may do so in any case, which would get the blame."""
        is_unfit = device.has_only_gone_down and any(
            not each.has_only_gone_down for each in self._trusted(workload, batch.cell.backend)
        )
        return not is_unfit and self.suits(device, workload, batch)

    def _trusted(self, workload: int, backend: str) -> list[DeviceState]:
        return [it for it in self._devices if it.can_run(workload, backend) and not it.is_doubted]

    @property
    def _have_all_verdicts(self) -> bool:
        return all(
            tracker.is_done or all(workload in each.refused for each in self._devices)
            for workload, (tracker, _) in self._workloads.items()
        )

    def _barred_everywhere(self, workload: int) -> Mapping[str, Fault]:
        """The backends that every device which could still run the workload is known to lack."""
        left = [
            each.barred.get(workload, {}) for each in self._devices if workload not in each.refused
        ]
        first = left[0] if left else {}
        return {name: fault for name, fault in first.items() if all(name in its for its in left)}

    def _set_aside(self, device: DeviceState, fault: Fault) -> None:
        device.is_sick = True
        device.refused.update(self._workloads)
        self._publisher.problem(device.target.name, fault, device.name)
        for _, planner in self._workloads.values():
            planner.distrust(device.name)


def scope_of(request: Request, target: str) -> Scope:
    chosen = request.selection
    if chosen.picked:
        return Scope.PICKED
    if chosen.suites or chosen.cases or chosen.models:
        return Scope.NARROWED
    cells = [cell for cell in request.config.cells if cell.target == target]
    if request.earlier and not set(cells) <= set(request.cells):
        return Scope.NARROWED  # It is resumed, without the cells that were complete.
    if all(cell_matches(it, (), chosen.tflite, chosen.backends, chosen.axes) for it in cells):
        return Scope.WHOLE
    return Scope.NARROWED

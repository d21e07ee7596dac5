"""Which device does what next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import assert_never

from farm.core.errors import DeviceLost, Fault
from farm.core.events import CellObserved, DeviceBusy, IncidentNoted, Listener
from farm.core.results import Problem
from farm.engine.messages import (
    Activity,
    Assignment,
    BatchEnded,
    BatchMessage,
    CaseJudged,
    Connect,
    Connected,
    DeviceFailed,
    DeviceMessage,
    ExitSeen,
    Installed,
    InstallingEnded,
    LinkLost,
    Machine,
    Message,
    ModelTimed,
    Order,
    ProcessExiting,
    Refused,
    Release,
    StackTaken,
)
from farm.engine.request import Request
from farm.engine.scheduling.backlog import Backlog
from farm.engine.scheduling.backtraces import Backtraces
from farm.engine.scheduling.case_planner import CasePlanner
from farm.engine.scheduling.case_tracker import CaseTracker
from farm.engine.scheduling.device_state import Connection, DeviceState
from farm.engine.scheduling.publisher import Publisher
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.scheduling.siblings import Siblings, scope_of
from farm.engine.scheduling.timings import Timings
from farm.engine.work import WorkloadInfo


class Scheduler:
    """Messages go in through `handle`, and orders come out of `orders`. One thread owns it."""

    def __init__(self, request: Request, workloads: Sequence[WorkloadInfo], emit: Listener) -> None:
        self._publisher = publisher = Publisher(request, emit)
        targets = {info.target.name: info.target for info in workloads}
        specs = [(target, spec) for target in targets.values() for spec in target.devices]
        self._devices = [DeviceState(n, target, spec) for n, (target, spec) in enumerate(specs)]
        self._active = list(self._devices)
        self._slots = Counter(
            {name: each.slots * len(each.devices) for name, each in targets.items()}
        )
        self._running: dict[int, RunningBatch] = {}
        self._alone: dict[DeviceState, RunningBatch] = {}
        """Each keeps its machine to itself. One that is cut off does until its device answers."""
        self._timings = Timings(request.config, publisher.emit)
        self._backtraces = Backtraces(request, publisher)
        self._assignments = count()
        self._changed = True

        durations = {each.cell: each.seconds for each in request.durations}
        earlier = {(result.cell, result.case): result for result in request.earlier}
        self._trackers: list[CaseTracker] = []
        self._planners: list[CasePlanner] = []
        self._workloads_of: dict[str, list[int]] = {name: [] for name in targets}
        for number, info in enumerate(workloads):
            backlog = Backlog(durations, is_shared=self._slots[info.target.name] > 1)
            tracker = CaseTracker(request.config, info, backlog, publisher)
            self._trackers.append(tracker)
            self._planners.append(CasePlanner(tracker, request, earlier, publisher))
            self._workloads_of[info.target.name].append(number)
            publisher.await_listing(info.cells)
        self._siblings = {
            name: Siblings(
                [each for each in self._devices if each.target.name == name],
                {each: (self._trackers[each], self._planners[each]) for each in numbers},
                publisher,
                self._timings,
                scope_of(request, name),
            )
            for name, numbers in self._workloads_of.items()
        }
        # A cell that no workload has is listed as it is.
        publisher.await_listing(request.cells)
        for cell in request.cells:
            publisher.listed(cell)
        for info, planner in zip(workloads, self._planners, strict=True):
            if info.foreknown:
                planner.plan(info.foreknown)

    @property
    def done(self) -> bool:
        return not self._active

    def orders(self) -> Iterator[Order]:
        while self._changed:
            self._changed = False
            for siblings in self._siblings.values():
                siblings.review()
            yield from self._orders_for(list(self._active))

    def _orders_for(self, devices: list[DeviceState]) -> Iterator[Order]:
        for device in devices:
            self._timings.give_up(device, device.refused)
            self._backtraces.give_up(device, device.refused)
            self._choose_crashes(device)
            wanted = sorted({*self._wanted_by(device), *self._run_again_on(device)})
            if not (wanted or device.busy or device.is_tidying):
                yield self._release(device)
            elif device.connection is Connection.UP:
                yield from self._assign(device, [each for each in wanted if each in device.ready])
            elif not (device.busy or device.installing):
                yield self._connect(device, wanted)

    def handle(self, message: Message) -> None:
        if isinstance(message, BatchMessage):
            self._about_batch(self._running[message.assignment], message)
        elif self._devices[message.device].connection is not Connection.RELEASED:
            self._about_device(self._devices[message.device], message)

    def tick(self) -> None:
        """Some time has passed. Should the run end now, a resumed one must know of unseen exits."""
        for running in self._running.values():
            if running.exiting:
                self._trackers[running.workload].exits.owe(running.take_exiting())
        for tracker in self._trackers:
            tracker.exits.publish()

    def conclude(self, cut_short_by: Fault | None = None) -> None:
        publisher = self._publisher
        self._timings.conclude()
        for planner in self._planners:
            planner.withdraw()
        self._backtraces.conclude()
        # A cell that the config skips is not let down by a bundle or a device that is missing.
        for tracker in (each for each in self._trackers if not each.is_planned):
            for cell, reason in tracker.info.skipped.items():
                publisher.emit(CellObserved(cell, None, {"skipped": reason}))
                publisher.listed(cell)
        for device in self._active:
            if cut_short_by and self._wanted_by(device):
                publisher.problem(device.target.name, cut_short_by)

    def _about_device(self, device: DeviceState, message: DeviceMessage) -> None:
        match message:
            case Activity(_, text, notable):
                if notable and device.machine is None:
                    device.is_taken = self._changed = True
                self._publisher.emit(DeviceBusy(device.target.name, device.name, text, notable))
                return
            case Connected(_, machine):
                self._connected(device, machine)
            case Installed(_, workload, contents):
                device.awaited.discard(workload)
                device.ready.add(workload)
                self._siblings[device.target.name].installed(device, workload, contents)
            case Refused(_, workload, fault):
                has_verdicts = self._is_only_to_run_again(device, workload)
                device.awaited.discard(workload)
                device.refused.add(workload)
                info = self._trackers[workload].info
                if not (info.is_skipped or has_verdicts):
                    self._publisher.problem(info.cells[0], fault, device.name)
            case InstallingEnded():
                device.installing = False
            case LinkLost(_, fault):
                self._lost(device, fault)
            case DeviceFailed(_, fault):
                self._set_aside(device, fault)
            case _:
                assert_never(message)
        self._changed = True

    def _about_batch(self, running: RunningBatch, message: BatchMessage) -> None:
        device, tracker = running.device, self._trackers[running.workload]
        match message:
            case CaseJudged(_, case, verdict) if running.is_try:
                running.verdicts[case] = verdict
            case CaseJudged(_, case, verdict, culprit):
                if device.connection is Connection.UP:
                    device.losses_in_a_row, device.has_judged = 0, True
                if culprit:
                    tracker.culprits |= {culprit}
                tracker.judged(running, case, verdict)
            case ModelTimed(_, case, details):
                device.losses_in_a_row = 0
                self._timings.timed(running, case, details)
            case StackTaken(_, details):
                device.losses_in_a_row, running.stack = 0, details
            case ProcessExiting(_, cases):
                running.last_process = cases
                running.exiting |= dict.fromkeys(cases)
            case ExitSeen(_, cases):
                tracker.exits.clear(running.take_unseen(cases))
            case BatchEnded(number, interruption):
                del self._running[number]
                if not interruption:
                    self._alone.pop(device, None)
                device.busy -= running.slots
                if running.is_try:
                    tries = self._siblings[device.target.name].tries
                    tries.ended(running, was_cut_off=interruption is not None)
                elif running.batch.is_timing:
                    self._timings.ended(running, interruption)
                elif running.batch.crash:
                    self._backtraces.ended(running, interruption)
                else:
                    tracker.ended(running, interruption)
                    self._backtraces.add(running)
                    self._timings.add(running)
                    self._siblings[device.target.name].tries.add(running)
                self._changed = True
            case _:
                assert_never(message)

    def _connected(self, device: DeviceState, machine: Machine) -> None:
        device.connection, device.machine, device.may_have_strays = Connection.UP, machine, False
        device.is_taken = False
        device.machines.add(machine)
        self._answer_for(device, machine)
        for running in self._alone.values():
            running.is_disturbed |= running.device.shares_machine_with(device)

    def _lost(self, device: DeviceState, fault: Fault) -> None:
        device.may_have_strays = device.is_working
        device.connection = Connection.DOWN
        device.losses += 1
        device.losses_in_a_row += 1
        incident = Problem(device.target.name, None, "device-lost", str(fault), device.name)
        self._publisher.emit(IncidentNoted(incident))
        if device.keeps_failing:
            message = (
                f"{device.name} was lost {device.losses} times, and is set aside for this run."
            )
            self._set_aside(device, DeviceLost(f"{message} {fault}"))

    def _set_aside(self, device: DeviceState, fault: Fault) -> None:
        if not all(self._trackers[each].info.is_skipped for each in self._wanted_by(device)):
            self._publisher.problem(device.target.name, fault, device.name)
        device.refused.update(self._workloads_of[device.target.name])

    def _answer_for(self, device: DeviceState, machine: Machine | None) -> None:
        self._alone.pop(device, None)
        for workload in self._workloads_of[device.target.name]:
            self._trackers[workload].heard_from(device, machine)

    def _is_only_to_run_again(self, device: DeviceState, workload: int) -> bool:
        return self._trackers[workload].is_done and workload in self._run_again_on(device)

    def _run_again_on(self, device: DeviceState) -> set[int]:
        """The workloads with cases that have their verdicts, and wait for a time or a stack."""
        return {*self._timings.workloads_of(device), *self._backtraces.workloads_of(device)}

    def _choose_crashes(self, device: DeviceState) -> None:
        if self._backtraces.workloads_of(device) and not self._wanted_by(device):
            workloads = self._workloads_of[device.target.name]
            self._backtraces.choose([each for each in workloads if self._trackers[each].is_done])

    def _usable_by(self, device: DeviceState) -> list[int]:
        return [
            each for each in self._workloads_of[device.target.name] if each not in device.refused
        ]

    def _wanted_by(self, device: DeviceState) -> list[int]:
        if self._siblings[device.target.name].need_each_other:
            return self._usable_by(device)
        return self._lacking_verdicts(device)

    def _lacking_verdicts(self, device: DeviceState) -> list[int]:
        """The workloads that still lack verdicts which this device could give."""
        return [each for each in self._usable_by(device) if not self._trackers[each].is_done]

    def _connect(self, device: DeviceState, wanted: list[int]) -> Connect:
        # What is done comes last. It is wanted only for a sibling's sake.
        wanted = sorted(wanted, key=lambda each: self._trackers[each].is_done)
        device.connection, device.installing = Connection.OPENING, True
        device.awaited, device.ready = set(wanted), set()
        in_question = any(self._trackers[each].suspects.awaits_answer for each in wanted)
        again = device.losses > 0
        return Connect(device.number, device.target, device.spec, tuple(wanted), again, in_question)

    def _release(self, device: DeviceState) -> Release:
        device.connection = Connection.RELEASED
        self._active.remove(device)
        self._slots[device.target.name] -= device.target.slots
        self._answer_for(device, None)
        self._changed = True  # Others may have been waiting for it.
        return Release(device.number)

    def _assign(self, device: DeviceState, ready: list[int]) -> Iterator[Assignment]:
        if any(map(device.shares_machine_with, self._alone)):
            return
        siblings = self._siblings[device.target.name]
        while device.busy < device.target.slots and (running := siblings.tries.take(device)):
            yield self._send_out(running)
        if siblings.tries.holds_back(device):
            return
        for workload in ready:
            backlog = self._trackers[workload].backlog
            suits = partial(siblings.suits, device, workload)
            while device.busy < device.target.slots and backlog.has_any(suits):
                batch = backlog.take(self._slots[device.target.name], suits)
                yield self._send_out(RunningBatch(device, workload, batch, alone=False))
        # Last, so that a case which does bring the machine down holds up no other.
        for workload in ready:
            if not device.is_working:
                yield from self._assign_alone(device, workload)
        if self._may_run_again(device):
            # Stacks come after times, since a crash may leave the device in a bad way.
            phase = self._timings if self._timings.workloads_of(device) else self._backtraces
            self._alone[device] = phase.take(device)
            yield self._send_out(self._alone[device])

    def _may_run_again(self, device: DeviceState) -> bool:
        """Last of all, so that a time or a stack neither holds up a verdict nor can cost one."""
        workloads = self._run_again_on(device)
        if not (workloads and device.ready.issuperset(workloads)):
            return False
        on_machine = [device, *filter(device.shares_machine_with, self._active)]
        return not any(each.is_working or self._wanted_by(each) for each in on_machine)

    def _assign_alone(self, device: DeviceState, workload: int) -> Iterator[Assignment]:
        suspects = self._trackers[workload].backlog.suspects
        suits = partial(self._siblings[device.target.name].suits_as_suspect, device, workload)
        batch = next(filter(suits, suspects), None)
        neighbours = list(filter(device.shares_machine_with, self._devices))
        if not batch or any(each.is_working for each in neighbours):
            return
        # Its arrival would spoil the proof, and would again after each restart.
        if any(each.is_returning_to(device) for each in self._active):
            return
        suspects.remove(batch)
        assert device.machine
        strays = any(each.may_have_strays_on(device.machine) for each in neighbours)
        self._alone[device] = RunningBatch(device, workload, batch, True, strays)
        yield self._send_out(self._alone[device])

    def _send_out(self, running: RunningBatch) -> Assignment:
        number, device = next(self._assignments), running.device
        tracker = self._trackers[running.workload]
        self._running[number] = running
        if not (running.is_try or running.batch.is_timing or running.batch.crash):
            tracker.batches_out += 1
        device.busy += running.slots
        return Assignment(
            device.number, number, running.workload, running.batch, running.alone, tracker.culprits
        )

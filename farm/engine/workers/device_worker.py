"""One device for as long as its link lasts: a thread that installs, and one for each slot."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import SimpleQueue

from farm.core.errors import DeviceFault, Fault
from farm.engine.connecting import Connector, is_loss
from farm.engine.leasing import LeasedDevice, RunContext
from farm.engine.messages import (
    Activity,
    Assignment,
    Connect,
    Connected,
    DeviceFailed,
    Installed,
    InstallingEnded,
    LinkLost,
    Machine,
    Message,
    Refused,
)
from farm.engine.workers.batch_monitor import BatchMonitor
from farm.engine.workloads.roles import Runner, Workload
from farm.targets.shell import Shell


class DeviceWorker:
    def __init__(
        self,
        order: Connect,
        workloads: Sequence[Workload],
        context: RunContext,
        send: Callable[[Message | Exception], None],
    ) -> None:
        self._order = order
        self._number = order.device
        self._workloads = workloads
        self._config = context.config
        self._send = send
        self._connector = Connector(context, order.target, order.spec, self._tell)
        self._runners: dict[int, Runner] = {}
        self._assignments: SimpleQueue[Assignment | None] = SimpleQueue()
        self._spawn(self._install_all)

    def give(self, assignment: Assignment) -> None:
        self._assignments.put(assignment)

    def dismiss(self) -> threading.Thread:
        """Once the thread has ended, nothing runs on the device, and its lease is free."""
        for _ in range(self._order.target.slots):
            self._assignments.put(None)
        return self._spawn(self._connector.hang_up)

    def end_recovery(self) -> None:
        self._connector.end_recovery()

    def _install_all(self) -> None:
        """Later workloads are sent while earlier ones run."""
        sound = filter(self._is_sound, self._order.workloads)
        first = next(sound, None)
        if first is not None and (device := self._connect(self._workloads[first])):
            with Shell(device.session) as shell, suppress(DeviceFault):
                for workload in chain([first], sound):
                    self._install(device, shell, workload)
                device.tidy(shell, self._config.keep_bundle_days)
            device.tell("")
        self._send(InstallingEnded(self._number))

    def _is_sound(self, workload: int) -> bool:
        try:
            self._workloads[workload].check()
        except Fault as fault:
            self._send(Refused(self._number, workload, fault))
            return False
        return True

    def _connect(self, first: Workload) -> LeasedDevice | None:
        order = self._order
        try:
            device = self._connector.connect(again=order.again, delay_recovery=order.delay_recovery)
        except DeviceFault as fault:
            self._send(DeviceFailed(self._number, fault))
            return None
        session = device.session
        self._send(Connected(self._number, Machine(session.boot_id, session.identity)))
        session.on_loss(lambda fault: self._send(LinkLost(self._number, fault)))
        for _ in range(order.target.slots):
            self._spawn(partial(self._work, device, first))
        return device

    def _install(self, device: LeasedDevice, shell: Shell, number: int) -> None:
        workload = self._workloads[number]
        try:
            faults = workload.examine(shell, device.tell) if workload.target.preflight else []
            if not faults:
                runner = self._runners[number] = workload.install(device, shell)
                self._send(Installed(self._number, number, runner.contents))
        except Fault as fault:
            faults = [fault]
        for each in faults:
            self._give_up(device, number, each)

    def _work(self, device: LeasedDevice, first: Workload) -> None:
        with Shell(device.session) as shell:
            with suppress(DeviceFault):
                # A slot has nothing to run yet, so it does this while the device is examined.
                if first.bundle:
                    device.recognise(shell, [first.bundle()])
                device.log.begin(shell)
            for assignment in iter(self._assignments.get, None):
                monitor = BatchMonitor(device, assignment, self._send)
                try:
                    monitor.watch(self._runners[assignment.workload], shell)
                except Fault as fault:
                    self._give_up(device, assignment.workload, fault)
                device.tell("")
                self._send(monitor.ending())

    def _give_up(self, device: LeasedDevice, workload: int, fault: Fault) -> None:
        """A device that is going down can cause any fault, so it is first asked if it is there."""
        try:
            if isinstance(fault, DeviceFault) and is_loss(fault):
                raise device.session.lose(fault)
            device.session.confirm()
        except DeviceFault:
            return
        # A full disk stops this bundle, but not those that are there already.
        if isinstance(fault, DeviceFault) and fault.cause != "disk-full":
            self._send(DeviceFailed(self._number, fault))
        else:
            self._send(Refused(self._number, workload, fault))

    def _tell(self, text: str, notable: bool) -> None:
        self._send(Activity(self._number, text, notable))

    def _spawn(self, task: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                task()
            except Exception as error:
                self._send(error)

        thread = threading.Thread(target=guarded, name=self._order.spec.name, daemon=True)
        thread.start()
        return thread

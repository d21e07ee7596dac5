"""What the engine is given in place of its sessions, shells, jobs and deployed binaries."""

import re
import signal
from collections import deque
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from farm.core.cells import COMMON, Case, Kind
from farm.core.errors import DeviceFault, DeviceLost
from farm.engine.work import BackendSubcases, Candidate, Contents
from farm.engine.workloads.binary_runner import BinaryRunner
from farm.suites.doctest import Doctest
from farm.suites.framework import Listing, Place
from farm.targets import jobs
from farm.targets.device_log import News
from farm.targets.jobs import PATIENCE
from farm.targets.leases import BEAT
from tests.simulator.binary import Process
from tests.simulator.machines import OUTSIDE, Link
from tests.simulator.scenarios import BACKENDS, BINARY, Moment

PROCESS = Case.named(Kind.PROCESS, BINARY, binary=BINARY)

_ANSWER = object()
_CHAIN = re.compile(r'echo "@""(\w+) \$farm_status')
_REPORT_FILE = re.compile(r"scratch/report-\w+\.xml")


class Session:
    def __init__(self, world, device):
        self.name = device.name
        self.loss = None
        self.is_over = False
        self.link = None
        self.world = world
        self._device = device
        self._farm = world.farm
        self._on_loss = lambda fault: None

    def begin(self):
        world, device, machine = self.world, self._device, self._device.machine
        world.reach(Moment.CONNECT, device)
        if machine.down_until > world.clock.now:
            raise DeviceFault("unreachable", f"{self.name} is down.")
        self.link = Link(device, self._farm)
        self.boot_id = machine.boot_id
        self.identity = machine.name if machine.spec.shares_workdir else device.name
        self.ask(device.sweep)
        self.link.was_used = True
        self.link.on_trouble = lambda: world.clock.spawn(self._farm, self._beat)
        world.note(self.name, "is connected")

    def ask(self, action=lambda: None):
        """One round trip, with something done at the far end."""
        link, answers = self.link, []

        def answered():
            answers.append(True)
            link.news.notify()

        def asked():
            action()
            link.down.send(answered)

        if not link.is_closed:
            link.up.send(asked)
            link.news.wait_for(lambda: answers or link.is_closed, PATIENCE)
        if not answers:
            raise self.loss or DeviceLost(f"{self.name} does not answer.")

    def confirm(self):
        try:
            self.ask()
        except DeviceFault as fault:
            raise self.lose(fault) from None

    def on_loss(self, listener):
        self._on_loss = listener
        if self.loss:
            listener(self.loss)

    def lose(self, fault):
        if not self.is_over:
            self.loss = fault
            self._on_loss(fault)
            self.close()
        return self.loss or fault

    def close(self):
        self.is_over = True
        if self.link:
            self.link.close()

    def _beat(self):
        """The lease's heartbeat, which is left out while it could find nothing wrong."""
        self.world.clock.sleep(self.world.random.uniform(0, BEAT))
        with suppress(DeviceFault):
            self.confirm()


class LeasedDevice:
    def __init__(self, world, context, target, spec, teller):
        self.name = spec.name
        self.session = Session(world, world.devices[spec.name])
        self.log = _DeviceLog(self.session)
        self.close = self.session.close

    def begin(self, *, again):
        self.session.begin()

    def tell(self, activity):
        pass

    def tidy(self, shell, days):
        self.session.ask()


class _DeviceLog:
    def __init__(self, session):
        self._session = session

    def begin(self, shell):
        pass

    def catch_up(self):
        self._session.ask()
        return News([], [], out_of_memory=False)


class RecoverCommand:
    def __init__(self, world, command, folder, env):
        self._machine = world.devices[env["FARM_DEVICE"]].machine

    def run(self):
        self._machine.restart(OUTSIDE)

    def end(self):
        pass


class Shell:
    def __init__(self, session):
        self.device = session
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def start(self, script):
        job = Job(self.device)

        def launch():
            if "\0" in script:
                before, column, *arguments, _ = script.split("\0")
                column = self.device.world.columns[column]
                chain = _CHAIN.search(script)
                job.launch(column, arguments, chain, output_is_cut=bool(before) and not chain)
                self._process = job.processes[0]
            else:
                assert _REPORT_FILE.search(script)[0] == self._process.report_file, script
                job.write(bytes(self._process.report))
                job.write(0)

        clock = self.device.world.clock
        asked = clock.now
        self.device.ask(launch)
        job.round_trip = clock.now - asked
        return job


class Job(jobs.Job):
    def __init__(self, session):
        self.link = session.link
        self.processes = []
        self.room = None
        self.unread = 0
        self.status = None
        self.pings_unanswered = 0
        self.round_trip = 0.0
        self._device_name = session.name
        self._arrived = deque()
        self._chain = None
        self._crashes_heard = 0

    def launch(self, column, arguments, chain, *, output_is_cut):
        """On the device. `chain` is a match of its nonce, if the script is one."""
        self._chain, self._arguments = chain, arguments
        self.processes.append(Process(self, column, arguments, output_is_cut=output_is_cut))

    def ended(self, process):
        """On the device. Now and then a crash has left a child behind, which ends a chain."""
        has_crashed = process.status in (128 + signal.SIGSEGV, 128 + signal.SIGABRT)
        first = process.number_to_go_on_at
        if self._chain and has_crashed and first and process.machine.world.random.random() < 0.9:
            self.write(f"@{self._chain[1]} {process.status} {first}\n".encode())
            arguments = [*self._arguments, f"--dt-first={first}"]
            self.launch(process.column, arguments, self._chain, output_is_cut=False)
        else:
            self.write(process.status)

    def write(self, item):
        """On the device: output, or the exit status."""
        size = len(item) if isinstance(item, bytes) else 0
        if item != b"":
            self.unread += size
            self.link.down.send(self._arrive, item, size=size)

    def poll(self, timeout):
        link, arrived = self.link, self._arrived
        if self.status is not None:
            return b""
        if not (arrived or link.news.wait_for(lambda: arrived or link.is_closed, timeout)):
            return None
        if not arrived:
            self._hear_out()
            raise DeviceLost(f"The link to {self._device_name} closed.")
        item = arrived.popleft()
        if item is _ANSWER:
            self.pings_unanswered -= 1
            return None
        if isinstance(item, int):
            self.status = item
            self._hear_out()
            return b""
        while arrived and isinstance(arrived[0], bytes):
            item += arrived.popleft()
        self.unread -= len(item)
        if self.room:
            self.room.notify()
        self._crashes_heard += item.count(b"@")
        self._hear_out(self._crashes_heard)
        if b"<OverallResultsTestCases" in item.rpartition(b"@")[2] and self.processes:
            self._hear_out(self._crashes_heard + bool(self.processes[self._crashes_heard].exit))
        return item

    def stop(self):
        if self.status is None:
            self.signal("KILL")

    def ping(self):
        self.pings_unanswered += 1
        self.link.up.send(self.link.down.send, self._arrive, _ANSWER)

    def signal(self, name):
        self.link.up.send(lambda: self.processes[-1].signal(name))

    def _arrive(self, item):
        self._arrived.append(item)
        self.link.news.notify()

    def _hear_out(self, count=None):
        for process in self.processes[:count]:
            if process.heard_out_at is None:
                process.heard_out_at = self.link.farm.heartbeats


class Workload:
    """The binary in one column. It is also the `Program` and the `Listings` of its real runner."""

    foreknown = bundle = None
    framework = Doctest()
    process = PROCESS
    scratch = "scratch"

    def __init__(self, scenario, cells):
        self.cells = cells
        self.target = scenario.config.target(cells[0].target)
        cases = [each.case for each in scenario.cases]
        places = {case: Place(case.suite, case.name, "tests.cpp", "1") for case in cases}
        self._listing = Listing(places, tuple(cases))
        self._reports = count()
        self._column = str(cells[0].common)
        self._contents = _contents(cases, cells, scenario.config.backend_subcases)

    def skip_reason(self, cell):
        return None

    def check(self):
        pass

    def install(self, device, shell):
        session = device.session
        session.world.reach(Moment.LIST, session.link.device)
        session.ask()
        lacking = session.world.scenario.lacking.get(device.name)
        if lacking not in self.target.backends:
            return BinaryRunner(self, self, self._contents)
        barred = {lacking: DeviceFault("no-opencl", f"{device.name} lacks {lacking}.")}
        return BinaryRunner(self, self, replace(self._contents, barred=barred))

    def under(self, shell, env):
        return self._listing

    def script(self, arguments, env, own):
        return "\0".join(["", self._column, *arguments, ""])

    def new_report_file(self):
        return f"scratch/report-{next(self._reports)}.xml"

    def cannot_start(self, task, ending, output):
        return DeviceFault("cannot-start", f"It {ending} without {task}.")


def _contents(cases, cells, has_subcases):
    backends = [cell.backend for cell in cells]
    nameless = [case for case in cases if case.suite not in BACKENDS]
    by_cell = {cell: [case for case in cases if case.suite == cell.backend] for cell in cells}
    if has_subcases:
        candidates = dict.fromkeys(nameless, Candidate(backends, {}, (*BACKENDS, COMMON)))
        return Contents(by_cell, subcases=BackendSubcases(BACKENDS, candidates))
    if COMMON in backends:
        by_cell[cells[0].common] = nameless
    return Contents(by_cell)

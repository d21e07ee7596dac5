"""One seed from start to end: a run, its strikes, and as many resumes as those call for."""

from contextlib import contextmanager
from functools import partial
from itertools import groupby
from math import inf
from queue import Empty
from random import Random
from types import SimpleNamespace

from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    Heartbeat,
    IncidentNoted,
    ProblemFound,
)
from farm.core.results import Outcome, Result
from farm.core.runs import CellRecord, ExitStatus, Run
from farm.core.selection import Selection
from farm.engine import Plan, Request, Stop, connecting, execute, execution
from farm.engine.workers import device_worker
from farm.engine.workloads import binary_runner
from farm.runs.reruns import request_failures, request_rest
from farm.targets import jobs, watching
from tests.simulator import stand_ins
from tests.simulator.binary import PIPE_SIZE
from tests.simulator.checks import Violation, check
from tests.simulator.clock import Clock, Event, Host, Queue, Thread
from tests.simulator.machines import OUTSIDE, Device, Machine
from tests.simulator.scenarios import (
    Blow,
    Moment,
    draw_many_crashes,
    draw_scenario,
    draw_unlike_siblings,
)
from tests.simulator.sibling_checks import check_siblings
from tests.simulator.stored import SOME_TIME, Stored

_LONGEST_RUN = 50_000.0
_OPTIONS = {draw_unlike_siblings: " --siblings", draw_many_crashes: " --crashes"}


class Farm(Host):
    """One process of farm's, from its start until it ends or is killed."""

    def __init__(self):
        self.stop = Stop()
        self.inbox = None
        self.heartbeats = 0
        self.unflushed = []
        self.was_struck = False
        self.is_killed = False


class World:
    def __init__(self, seed, draw=draw_scenario, **narrowing):
        self.random = Random(seed)
        self.scenario = scenario = draw(self.random, **narrowing)
        self.clock = Clock(self.random)
        machines = [Machine(self, spec) for spec in scenario.machines]
        self.devices = {name: Device(name, each) for each in machines for name in each.spec.devices}
        self.columns = {str(cell.common): cell.common for cell in scenario.config.cells}
        self.processes = []
        self.tried = set()
        self.runs = []
        """What was stored each time that farm ended."""
        self.farm = None
        self.stored = None
        self._notes = []

    def simulate(self):
        """Raises Violation."""
        config, failed = self.scenario.config, self._run_that_failed()
        request = Request(config=config, selection=Selection(), cells=tuple(config.cells))
        if failed:
            request = request_failures(config, Selection(), failed)
        self.stored = Stored(request)
        with _replaced(self._stand_ins()):
            try:
                while self._run_leaves_work(request):
                    request = request_rest(config, self.runs[-1], lambda run_id: failed)
                    self.stored.problems.clear()
            finally:
                self.clock.kill()
        return self

    def note(self, who, *what):
        self._notes.append((self.clock.now, who, what))

    def trace(self):
        lines = list(self.scenario.describe())
        for time, who, what in self._notes:
            lines.append(f"{time:9.3f}  {who:6} {' '.join(map(_in_words, what))}")
        return "\n".join(lines)

    def reach(self, moment, device, case=None):
        """Set off the strikes that wait for this moment."""
        for strike in self.scenario.strikes:
            if strike.moment is not moment or not strike.times or strike.case not in (None, case):
                continue
            if strike.skip:
                strike.skip -= 1
            else:
                strike.times -= 1
                self.clock.at(self.clock.now + strike.delay, self._strike, strike, device)

    def _run_leaves_work(self, request):
        farm = self.farm = Farm()
        farm.was_struck = any(
            each.troubled_until > self.clock.now for each in self.devices.values()
        )
        self.note("farm", "resumes" if self.runs else "starts")
        emit = partial(self._emit, farm)
        task = self.clock.spawn(farm, lambda: execute(request, emit, farm.stop))
        if not self.clock.run(lambda: task.dead or farm.is_killed, self.clock.now + _LONGEST_RUN):
            raise Violation("endless", "The run does not end.")
        self.clock.kill(farm)
        for device in self.devices.values():
            for link in device.links:
                link.close()
        if farm.is_killed:  # The store also commits when enough events are waiting.
            for event in farm.unflushed[: self.random.choice([0, len(farm.unflushed)])]:
                self.stored.write(event)
        self.runs.append(self.stored.load(farm))
        self.note("farm", "ends with status", int(self.runs[-1].exit_code))
        check(self)
        check_siblings(self)
        if farm.is_killed or farm.stop.is_set:
            return True
        is_incomplete = self.runs[-1].exit_code is ExitStatus.INCOMPLETE
        return is_incomplete and farm.was_struck and len(self.runs) == 1

    def _emit(self, farm, event):
        if isinstance(event, Heartbeat):
            farm.heartbeats += 1
            for each in farm.unflushed:
                self.stored.write(each)
            farm.unflushed.clear()
            return
        farm.unflushed.append(event)
        if isinstance(event, CaseFinished | CaseRemoved | ProblemFound | IncidentNoted):
            self.note("farm", event)
        if isinstance(event, CaseFinished):
            self.reach(Moment.RESULT, self.random.choice(list(self.devices.values())))

    def _strike(self, strike, device):
        farm, until = self.farm, self.clock.now + strike.seconds
        farm.was_struck = True
        self.note(device.name, "***", strike.blow, f"({strike.seconds:.2f} s)")
        match strike.blow:
            case Blow.CUT | Blow.CUT_SILENTLY:
                for link in device.links[-1:]:
                    link.cut(heard_after=0 if strike.blow is Blow.CUT else inf)
            case Blow.STALL:
                device.stall(until)
            case Blow.SLOW_DOWN:
                device.slow_until = until
            case Blow.FREEZE:
                device.machine.freeze(strike.seconds)
            case Blow.RESET | Blow.SHUT_DOWN:
                device.machine.restart(OUTSIDE, in_order=strike.blow is Blow.SHUT_DOWN)
            case Blow.SUSPEND_FARM:
                farm.paused_until = max(farm.paused_until, until)
            case Blow.KILL_FARM:
                farm.is_killed = True
            case Blow.STOP_FARM:
                farm.stop.set()
                if farm.inbox:
                    farm.inbox.notify()

    def _run_that_failed(self):
        if not (picks := self.scenario.picks):
            return None
        cells = [
            CellRecord(cell, True, [Result(cell, case, Outcome.FAILED)]) for cell, case in picks
        ]
        return Run("failed", SOME_TIME, SOME_TIME, Selection(), cells, ())

    def _plan(self, request):
        cells = [cell for cell in self.scenario.config.cells if cell in request.cells]
        columns = groupby(cells, lambda cell: cell.common)
        workloads = [stand_ins.Workload(self.scenario, list(cells)) for _, cells in columns]
        return Plan(request, workloads, None)

    def _stand_ins(self):
        clock, world = self.clock, self
        threading = SimpleNamespace(Thread=partial(Thread, clock), Event=partial(Event, clock))

        class Worker(device_worker.DeviceWorker):
            def give(self, assignment):
                world.note(self._order.spec.name, assignment)
                world.devices[self._order.spec.name].links[-1].assignments.append(assignment)
                super().give(assignment)

        return [
            (execution, "make_plan", self._plan),
            (execution, "monotonic", clock.monotonic),
            (execution, "SimpleQueue", lambda: _Inbox(clock, self.farm)),
            (execution, "DeviceWorker", Worker),
            (execution, "Holder", SimpleNamespace(here=lambda purpose: None)),
            (device_worker, "threading", threading),
            (device_worker, "SimpleQueue", partial(Queue, clock)),
            (device_worker, "Shell", stand_ins.Shell),
            (connecting, "threading", threading),
            (connecting, "monotonic", clock.monotonic),
            (connecting, "LeasedDevice", partial(stand_ins.LeasedDevice, self)),
            (connecting, "HostCommand", partial(stand_ins.RecoverCommand, self)),
            (binary_runner, "free_bytes", lambda shell, folder: None),
            (jobs, "time", clock),
            (watching, "time", clock),
            (watching, "_PIPE_SIZE", PIPE_SIZE),
        ]


class _Inbox(Queue):
    """Leaves out the heartbeats of a quiet spell but for the first few, since they do nothing."""

    def __init__(self, clock, farm):
        super().__init__(clock)
        self._farm = farm
        self._last_news = 0
        farm.inbox = self

    def get(self, timeout):
        farm = self._farm
        if farm.heartbeats > self._last_news + 1:
            self.wait_for(lambda: self.qsize() or farm.stop.is_set)
            if not self.qsize():
                raise Empty
        message = super().get(timeout)
        self._last_news = farm.heartbeats
        return message


@contextmanager
def _replaced(replacements):
    originals = [(module, name, getattr(module, name)) for module, name, _ in replacements]
    for each in replacements:
        setattr(*each)
    try:
        yield
    finally:
        for each in originals:
            setattr(*each)


def _in_words(thing):
    match thing:
        case CaseFinished(result):
            notes = [result.cause, *result.flags, *(each.outcome for each in result.attempts[:-1])]
            return f"=> {result.cell}: {result.case.name} {result.outcome} " + " ".join(
                f"({note})" for note in notes if note
            )
        case CaseRemoved(cell, case):
            return f"=> {cell}: {case.name} is removed"
        case ProblemFound(problem) | IncidentNoted(problem):
            return f"=> {problem.cause}: {problem.message}"
        case execution.Assignment(batch=batch, alone=alone):
            kinds = {"alone": alone, "probe": batch.is_probe, "exit check": batch.is_exit_check}
            notes = "".join(f" ({kind})" for kind, is_so in kinds.items() if is_so)
            return f"is given {batch.cell}: {[case.name for case in batch.cases]}{notes}"
    return str(thing)


def failure_of(seed, draw=draw_scenario):
    """A trace that ends with what went wrong and how to replay it, or None."""
    world = World(seed, draw)
    try:
        world.simulate()
    except Exception as error:
        option = _OPTIONS.get(draw, "")
        replay = f"Replay it with: python scripts/simulate.py{option} --replay {seed}"
        return f"{world.trace()}\n{type(error).__name__}: {error}\n{replay}"
    return None

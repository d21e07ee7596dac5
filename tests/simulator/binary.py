"""A doctest binary on a machine: it obeys farm's arguments, and reports as doctest 2.4.9 does."""

import signal
from math import inf

from greenlet import GreenletExit

from farm.core.cells import COMMON
from farm.core.results import Outcome
from tests.simulator.clock import Condition
from tests.simulator.machines import OUTSIDE
from tests.simulator.scenarios import BACKENDS, Does, Moment

PIPE_SIZE = 2048
"""Scaled down, in farm too, so that a case can fill it cheaply."""

_CHATTER = b"." * (PIPE_SIZE - 1) + b"\n"
_BROKEN_EXITS = {Does.CRASH_THE_EXIT: Outcome.CRASHED, Does.HANG_THE_EXIT: Outcome.TIMEOUT}
_AILMENTS = {Does.FAIL: Outcome.FAILED, Does.CRASH: Outcome.CRASHED, Does.HANG: Outcome.TIMEOUT}


class Process:
    """Its public members are the truth that the checks go by."""

    def __init__(self, job, column, arguments, *, output_is_cut):
        self.job = job
        self.link = job.link
        self.machine = job.link.device.machine
        self.column = column
        self.ran = {}
        """By cell and case, the outcome of each that came to an end, or is sure to hang."""
        self.ailed = {}
        """Likewise, the outcome of each that its device's ailment struck."""
        self.started = {}
        """Each case that it started, with the slice of the machine's freezes that this met."""
        self.exit = None
        """The outcome of its exit, once that has begun."""
        self.status = None
        self.report = bytearray()
        self.heard_out_at = None
        """farm's heartbeats until it heard that no more cases would run in this process."""
        self._world = self.machine.world
        self._clock = self._world.clock
        self._options = dict(each.removeprefix("--dt-").partition("=")[::2] for each in arguments)
        self._output_is_cut = output_is_cut
        self._room = job.room = Condition(self._clock)
        self._deeds = []
        self._counted = int(self._options["first"]) - 1
        self._failures = 0
        self._is_inside_case = False
        self._task = self._clock.spawn(self.machine, self._run)
        self.machine.processes.append(self)
        self._world.processes.append(self)

    @property
    def report_file(self):
        return self._options.get("out")

    @property
    def number_to_go_on_at(self):
        """What the device reads from the totals at its end, or None if no case is left."""
        return self._counted + 1 if self._counted < int(self._options["last"]) else None

    def signal(self, name):
        if self.status is not None:
            return
        if name != "KILL" and self._is_inside_case:
            self._tell('<Exception crash="true">a signal</Exception>\n')
            self._close_case(Outcome.CRASHED, 0)
            self._tell_totals()
        self.status = 128 + signal.Signals[f"SIG{name}"]
        self._task.ticket += 1
        self.machine.processes.remove(self)
        self._note("dies of", name)
        self.job.ended(self)

    def _run(self):
        cases = self._selected()
        self._moment(Moment.LOAD, [each.case.name for each in cases], list(self._options)[7:])
        self._work(self._world.random.choice([0.005, 0.1]))
        for each in cases:
            self._run_case(each)
        self._tell_totals()
        broken = [_BROKEN_EXITS[does] for does in self._deeds if does in _BROKEN_EXITS]
        self.exit = broken[0] if broken else Outcome.PASSED
        self._moment(Moment.EXIT, self.exit)
        self._work(self._world.random.choice([0.001, 0.001, 0.3]))
        if self.exit is Outcome.TIMEOUT:
            self._clock.sleep(inf)
        self._end(128 + signal.SIGABRT if broken else min(self._failures, 1))

    def _selected(self):
        cases, options = self._world.scenario.cases, self._options
        if "test-case" in options:
            cases = [each for each in cases if each.case.name in options["test-case"].split(",")]
        return cases[int(options["first"]) - 1 : int(options["last"])]

    def _run_case(self, scripted):
        case, excluded = scripted.case, self._options.get("subcase-exclude", "").split(",")
        self._tell(
            f'<TestSuite name="{case.suite}">\n'
            f'<TestCase name="{case.name}" filename="tests.cpp" line="1">\n'
        )
        self._is_inside_case = True
        began, freezes, outcome = self._clock.now, len(self.machine.freezes), Outcome.PASSED
        self.started[case] = slice(freezes, None)
        self._moment(Moment.CASE, case.name, case=case.name)
        entered = [backend for backend in scripted.subcases if backend not in excluded]
        for backend in entered:
            self._tell(f'<SubCase name="{backend}">\n')
            outcome = self._do(scripted, backend)
            self._tell("</SubCase>\n")
        if not entered:
            outcome = self._do(scripted, case.suite if case.suite in BACKENDS else COMMON)
        self.started[case] = slice(freezes, len(self.machine.freezes))
        checks = 1 if entered or not scripted.subcases else 0
        self._close_case(outcome, self._clock.now - began, checks)

    def _do(self, scripted, backend):
        place = (self.column.with_backend(backend), scripted.case)
        ailment = self.link.device.ails_in(scripted.case)
        does = ailment or scripted.does_in(backend)
        if ailment:
            self.ailed[place] = _AILMENTS.get(ailment)
        if does is not Does.RESTART_AT_ONCE:
            self._work(scripted.seconds if does is scripted.does else 0.001)
        is_first = place not in self._world.tried
        if not ailment:
            self._world.tried.add(place)
        self._deeds.append(does)
        self.ran[place] = Outcome.PASSED
        if does is Does.CHATTER:
            for _ in range(3):
                self._print(_CHATTER)
        elif does is Does.CRASH or (does is Does.CRASH_AT_FIRST and is_first):
            self.ran[place] = Outcome.CRASHED
            self.signal("SEGV")
            self._moment(Moment.END, self.status)
            raise GreenletExit
        elif does is Does.CALL_EXIT:
            self.ran[place] = Outcome.CRASHED
            self._end(0)
        elif does in (Does.HANG, Does.RESTART, Does.RESTART_AT_ONCE, Does.KILL_THE_LINK):
            del self.ran[place]
            self._never_return(does, scripted.case)
        elif (
            does is Does.FAIL
            or (does is Does.FAIL_AT_FIRST and is_first)
            or (does is Does.FAIL_IF_SPOILT and Does.SPOIL_ITS_PROCESS in self._deeds)
        ):
            self.ran[place] = Outcome.FAILED
        return self.ran[place]

    def _never_return(self, does, case):
        if does in (Does.RESTART, Does.KILL_THE_LINK):
            self._work(0.2)
        if does is Does.KILL_THE_LINK:
            self.link.cut()
        elif does is not Does.HANG:
            self.machine.restart(case.name if self.link.farm is self._world.farm else OUTSIDE)
        self._clock.sleep(inf)

    def _close_case(self, outcome, seconds, checks=1):
        failed = outcome is not Outcome.PASSED
        self._counted += 1
        self._failures += failed
        self._is_inside_case = False
        self._tell(
            f'<OverallResultsAsserts successes="{checks}" failures="{failed:d}" '
            f'test_case_success="{"false" if failed else "true"}" duration="{seconds:.6f}"/>\n'
        )

    def _tell_totals(self):
        passed, failed = self._counted - self._failures, self._failures
        self._tell(f'<OverallResultsTestCases successes="{passed}" failures="{failed}"/>\n')

    def _tell(self, text):
        if self.report_file:
            self.report += text.encode()
        else:
            self.job.write(text.encode())

    def _print(self, data):
        if self._output_is_cut:
            data = data[: PIPE_SIZE // 3]
        else:
            self._room.wait_for(lambda: self.job.unread < PIPE_SIZE)
        self.job.write(data)

    def _work(self, seconds):
        freezes = self.machine.freezes
        end, met = self._clock.now + seconds, len(freezes)
        while end > self._clock.now:
            self._clock.block(end)
            end, met = end + sum(freezes[met:]), len(freezes)

    def _end(self, status):
        self.status = status
        self.machine.processes.remove(self)
        self.job.ended(self)
        self._moment(Moment.END, status)
        raise GreenletExit

    def _moment(self, moment, *what, case=None):
        self._note(moment, *what)
        self._world.reach(moment, self.link.device, case)

    def _note(self, *what):
        self._world.note(self.link.device.name, *what)

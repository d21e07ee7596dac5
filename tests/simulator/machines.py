"""Machines, the links to them, and what can befall both."""

from collections import deque
from math import inf

from tests.simulator.clock import Condition, Host

OUTSIDE = "outside"
"""The cause of a restart that no process of the run brought about."""

_SLOW_BYTES_A_SECOND = 1500


class Machine(Host):
    def __init__(self, world, spec):
        self.world = world
        self.spec = spec
        self.name = "+".join(spec.devices)
        self.restarts = []
        """The cause of each. Their number tells one boot from another."""
        self.freezes = []
        self.down_until = 0.0
        self.links = []
        self.processes = []

    @property
    def boot_id(self):
        return f"{self.name} {len(self.restarts)}" if self.spec.has_boot_id else None

    def freeze(self, seconds):
        if self.paused_until <= self.world.clock.now:
            self.paused_until = self.world.clock.now + seconds
            self.freezes.append(seconds)
            for link in self.links:
                link.on_trouble()

    def restart(self, cause, *, in_order=False):
        clock = self.world.clock
        if self.down_until > clock.now:
            return
        self.world.note(self.name, "restarts, because of", cause)
        self.restarts.append(cause)
        # A process that an earlier farm left behind strikes this one from outside.
        self.world.farm.was_struck |= cause is OUTSIDE
        self.paused_until = 0.0
        last_words = 4 * self.spec.latency if in_order else 0
        self.down_until = clock.now + last_words + self.spec.boot_seconds
        for process in list(self.processes):
            process.signal(self.world.random.choice(["TERM", "KILL"]) if in_order else "KILL")
        for link in self.links:
            link.up.is_broken = True
            if in_order:
                clock.at(clock.now + last_words, link.cut)
            else:
                link.cut(heard_after=self.world.random.choice([0, self.spec.boot_seconds]))
        self.links = []


class Device:
    """One way to a machine."""

    def __init__(self, name, machine):
        self.name = name
        self.machine = machine
        self.stalled_until = 0.0
        self.slow_until = 0.0
        self.links = []
        self.cases_run = 0

    def ails_in(self, case):
        """What it does in place of this case, which it is about to run, or None."""
        ailment = self.machine.world.scenario.ailments.get(self.name)
        self.cases_run += 1
        if not ailment or self.cases_run <= ailment.after:
            return None
        return ailment.does if ailment.only is None or case.name in ailment.only else None

    @property
    def silent_until(self):
        return max(self.stalled_until, self.machine.paused_until)

    @property
    def troubled_until(self):
        return max(self.silent_until, self.slow_until, self.machine.down_until)

    def stall(self, until):
        self.stalled_until = max(self.stalled_until, until)
        for link in self.links[-1:]:
            link.on_trouble()

    def sweep(self):
        for process in list(self.machine.processes):
            if process.link.device is self:
                process.signal("KILL")


class Link:
    """One connection to a device."""

    def __init__(self, device, farm):
        self.device = device
        self.farm = farm
        self.clock = device.machine.world.clock
        self.boot = len(device.machine.restarts)
        self.up, self.down = _OneWay(self), _OneWay(self)
        self.is_closed = False
        """As farm sees it."""
        self.news = Condition(self.clock)
        self.on_trouble = lambda: None
        self.was_used = False
        self.assignments = []
        device.links.append(self)
        device.machine.links.append(self)

    def cut(self, heard_after=0.0):
        self.up.is_broken = self.down.is_broken = True
        if heard_after < inf:
            self.clock.at(self.clock.now + heard_after, self._on_closed)
        self.on_trouble()

    def close(self):
        """From farm's end. Its processes go on until the device hears of it."""
        if not self.is_closed:
            self.is_closed = True
            self.up.send(self._on_closed)
            self.news.notify()

    def _on_closed(self):
        self.is_closed = True
        self.news.notify()
        for process in list(self.device.machine.processes):
            if process.link is self:
                process.signal("KILL")


class _OneWay:
    def __init__(self, link):
        self.is_broken = False
        self._device = link.device
        self._clock = link.clock
        self._under_way = deque()
        self._last_due = 0.0

    def send(self, on_arrival, *arguments, size=0):
        now, device = self._clock.now, self._device
        self._last_due = max(self._last_due, now + device.machine.spec.latency)
        if now < device.slow_until:
            self._last_due += size / _SLOW_BYTES_A_SECOND
        self._under_way.append((on_arrival, arguments))
        self._clock.at(self._last_due, self._arrive)

    def _arrive(self):
        if self.is_broken:
            return
        if (until := self._device.silent_until) > self._clock.now:
            self._clock.at(until, self._arrive)
        else:
            on_arrival, arguments = self._under_way.popleft()
            on_arrival(*arguments)

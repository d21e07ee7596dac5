"""Virtual time, and threads that take turns in an order that only the seed decides."""

from collections import deque
from heapq import heappop, heappush
from itertools import count
from math import inf
from queue import Empty

from greenlet import GreenletExit, getcurrent, greenlet

_TICK = 1e-6
_LONGEST_WAKING = 0.001


class Host:
    """What tasks run on. They stand still while it is paused."""

    paused_until = 0.0


class Task(greenlet):
    ticket = 0
    """Counts its waits, so that the timer of an earlier one does not wake it."""
    is_killed = False


class Clock:
    def __init__(self, random):
        self.now = 0.0
        self._random = random.random
        self._timers = []
        self._order = count()
        self._tasks = []
        self._main = getcurrent()

    def monotonic(self):
        return self.now

    def at(self, time, action, *arguments):
        heappush(self._timers, (time, next(self._order), action, arguments))

    def spawn(self, host, function):
        task = Task(function, self._main)
        task.host = host
        self._tasks.append(task)
        self.wake(task, task.ticket)
        return task

    def wake(self, task, ticket):
        self.at(self.now + self._random() * _LONGEST_WAKING, self._resume, task, ticket)

    def block(self, until):
        """The current task waits until then, or until it is woken."""
        task = getcurrent()
        if task.is_killed:
            raise GreenletExit
        if until < inf:
            self.at(until, self._resume, task, task.ticket)
        self._main.switch()

    def sleep(self, seconds):
        self.block(self.now + seconds)

    def run(self, is_done, until):
        """Gives False if nothing is left to happen, or the time runs out."""
        while not is_done():
            if not self._timers or self.now > until:
                return False
            self.now, _, action, arguments = heappop(self._timers)
            action(*arguments)
        return True

    def kill(self, host=None):
        """Unwind a host's tasks, or all, and those that they start on their way out."""
        for task in self._tasks:
            if host in (None, task.host) and not task.dead:
                task.is_killed = True
                task.throw()

    def _resume(self, task, ticket):
        if ticket != task.ticket or task.is_killed:
            return
        if task.host.paused_until > self.now:
            self.at(task.host.paused_until, self.wake, task, ticket)
        else:
            task.ticket += 1
            task.switch()


class Condition:
    def __init__(self, clock):
        self._clock = clock
        self._waiting = []

    def wait_for(self, is_met, timeout=inf):
        clock = self._clock
        end = clock.now + max(timeout, _TICK)
        while not is_met():
            if clock.now >= end:
                return False
            task = getcurrent()
            self._waiting.append((task, task.ticket))
            clock.block(end)
        return True

    def notify(self):
        for task, ticket in self._waiting:
            if task.ticket == ticket:
                self._clock.wake(task, ticket)
        self._waiting.clear()


class Event(Condition):
    _is_set = False

    def is_set(self):
        return self._is_set

    def set(self):
        self._is_set = True
        self.notify()

    def wait(self, timeout=inf):
        return self.wait_for(self.is_set, timeout)


class Queue(Condition):
    def __init__(self, clock):
        super().__init__(clock)
        self._items = deque()

    def qsize(self):
        return len(self._items)

    def put(self, item):
        self._items.append(item)
        self.notify()

    def get(self, timeout=inf):
        if not (self._items or self.wait_for(self.qsize, timeout)):
            raise Empty
        return self._items.popleft()


class Thread:
    def __init__(self, clock, target, name, daemon):
        self._clock = clock
        self._target = target
        self._ended = Event(clock)

    def start(self):
        self._clock.spawn(getcurrent().host, self._run)

    def join(self, timeout=inf):
        self._ended.wait(timeout)

    def _run(self):
        self._target()
        self._ended.set()

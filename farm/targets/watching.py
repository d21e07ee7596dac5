"""Watching a job against a time limit, counting only the time that it had to run.

farm's own clock also runs while the device is frozen, while output waits for the link, and while
farm itself is suspended. So a step that takes long is pinged, through the same pipe as its output,
and only the time up to a prompt answer counts in full.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from farm.core.output import Ending
from farm.targets.jobs import PATIENCE, Job

_TIME_TO_ANSWER = 0.5
_PINGS_IN_A_LIMIT = 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_SLACK = 0.25
_PIPE_SIZE = 64 * 1024
"""A program that prints more than this may have to wait for the link."""


class WatchedEnding(Ending, frozen=True):
    """One that is `in_doubt` was killed without proof that it had had its time."""

    was_held_up: bool = False
    round_trip: float = 0.0
    """How long the job took to begin. It may have been running, or frozen, for all that time."""
    last_silence: float = 0.0
    """The longest that nothing was heard of it, since it last answered promptly."""

    def may_have_lost(self, seconds: float) -> bool:
        """Whether a time that the job itself measured may hold this much that it could not use."""
        return self.was_held_up or self.round_trip > max(seconds, _SLACK)


def watch(
    job: Job,
    consume: Callable[[bytes], object],
    limit: Callable[[], float],
    step: Callable[[], int] = lambda: 0,
    ask_first: Callable[[], bool] = lambda: False,
) -> WatchedEnding | None:
    """Pass on a job's output to its end, and kill it if one step outlasts `limit()` seconds.

    None means that it was killed just as it went on to another step, which is not to blame.
    If `ask_first()` says so when the time is up, it gets signals that it can answer before that.
    """
    current, timer = step(), _StepTimer(job)
    while not timer.is_up(limit()):
        data = job.poll(timer.pause(limit()))
        if data == b"":
            job.stop()  # For the children that it left.
            assert job.status is not None
            timer.woke(has_news=True)
            return timer.ending(job.status, timer.seconds)
        timer.heard(len(data or b""))
        if data:
            consume(data)
            if step() != current:
                current = step()
                timer.restart()

    seconds, timeout = timer.seconds, limit()
    if asked := ask_first():
        _ask_to_end(job, consume)
    job.stop()
    for data in job.read_to_end(PATIENCE):
        timer.printed += len(data)
        consume(data)
    assert job.status is not None
    if step() != current:
        return None
    ending = timer.ending(job.status, seconds)
    if asked or ending.signal == "SIGKILL":
        return replace(ending, timeout=timeout, in_doubt=not timer.proves(timeout))
    return ending


class _StepTimer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._prompt = 2 * min(job.round_trip, 1.0) + _SLACK
        self._pinged: float | None = None
        self._before_ping = 0.0
        self._heard = self._wake_by = time.monotonic()
        self._news_at = self._heard
        self._silence, self._silence_at_start = 0.0, job.round_trip
        self._stalled = False
        self._printed_before = self.printed = 0
        self.restart()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def was_ever_held_up(self) -> bool:
        return self._stalled or self._printed_before + self.printed > _PIPE_SIZE

    def ending(self, status: int, seconds: float) -> WatchedEnding:
        return WatchedEnding(
            status,
            seconds,
            was_held_up=self.was_ever_held_up,
            round_trip=self._job.round_trip,
            last_silence=max(self._silence if self._stalled else 0.0, self._silence_at_start),
        )

    def restart(self) -> None:
        self._started = self._counted_to = time.monotonic()
        self._proven = self._before_ping = 0.0
        self._printed_before, self.printed = self._printed_before + self.printed, 0

    def proves(self, limit: float) -> bool:
        return self._proven >= limit and self.printed <= _PIPE_SIZE

    def is_up(self, limit: float) -> bool:
        # Where the link is always behind, no proof will ever come.
        gave_up = self._counted_to - self._started > 4 * limit + PATIENCE
        return self._proven >= limit or (gave_up and self.printed > _PIPE_SIZE)

    def pause(self, limit: float) -> float:
        """How long to wait for output. It sends a ping when one is due."""
        now = time.monotonic()
        if self._pinged is not None:
            return _LONGEST_PAUSE
        usual = min(max(limit / _PINGS_IN_A_LIMIT, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        due = min(usual, limit - self._proven)
        if (waited := now - self._counted_to) < due:
            self._wake_by = now + due - waited
            return due - waited
        if waited > due + _SLACK:  # farm itself stood still, and the job may have waited for it.
            self._stalled, waited = True, 0.0
        # A start that was itself held up must not make a freeze look like a round trip.
        self._prompt = min(self._prompt, limit / 4 + _SLACK)
        self._job.ping()
        self._pinged, self._heard, self._before_ping = now, now, waited
        return _LONGEST_PAUSE

    def woke(self, *, has_news: bool) -> bool:
        """A wait has ended. Gives whether it did so later than it should have."""
        now = time.monotonic()
        if has_news:
            self._silence, self._news_at = max(self._silence, now - self._news_at), now
        due = self._wake_by + _SLACK if self._pinged is None else self._pinged + self._prompt
        is_late = now > due
        self._stalled |= is_late
        return is_late

    def heard(self, printed: int) -> None:
        """A wait has ended, with this much output. Raises DeviceLost after too long a silence."""
        is_answered = self._pinged is not None and not self._job.pings_unanswered
        is_late = self.woke(has_news=bool(printed) or is_answered)
        self.printed += printed
        if self._pinged is None:
            return
        now = time.monotonic()
        if self._job.pings_unanswered:
            if printed:
                self._heard = now
            elif now - self._heard > PATIENCE:
                raise self._job.silence(PATIENCE)
            return
        if is_late:
            # The stall may have begun before the ping. A share counts, so that a hang is still
            # found on a device that is always slow to answer.
            self._proven += self._before_ping / 4
        else:
            self._proven += self._before_ping + now - max(self._pinged, self._started)
            # Only now is it sure that all which a silence held back has come.
            self._silence = self._silence_at_start = 0.0
        self._pinged, self._counted_to = None, now


def _ask_to_end(job: Job, consume: Callable[[bytes], object]) -> None:
    for name in ("TERM", "INT"):
        job.signal(name)
        deadline = time.monotonic() + _TIME_TO_ANSWER
        with suppress(TimeoutError):
            while data := job.read(_time_left(deadline)):
                consume(data)
            return


def _time_left(deadline: float) -> float:
    """Raises TimeoutError itself, since reading never times out on a case that keeps printing."""
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left

"""One run, from its first event to its last. The calling thread owns all of its state."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic

from farm.core.errors import Fault
from farm.core.events import Event, Listener
from farm.core.runs import ExitStatus, Run
from farm.engine.crews.crew import Crew
from farm.engine.crews.station import DEFAULT_WAIT, Tenancy
from farm.engine.plan import Plan
from farm.engine.scheduling.scheduler import Scheduler
from farm.engine.scheduling.seats import Assignment, Connect, Order, Release, Seat
from farm.store import Recorder, Store, StoreError
from farm.targets.leases import Holder

_SAVE_EVERY = 0.05
_FAREWELL = 10.0


class Controller:
    def __init__(
        self, plan: Plan, state_dir: Path, *, wait: float = DEFAULT_WAIT, deadline: float = inf
    ) -> None:
        """`wait` and `deadline` are in seconds, and the latter counts from now."""
        self._plan = plan
        self._state_dir = state_dir
        self._wait = wait
        self._deadline = monotonic() + deadline
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._stopped_with: ExitStatus | None = None
        self._crews: dict[Seat, Crew] = {}
        self._leaving: list[threading.Thread] = []

    def stop(self, status: ExitStatus) -> None:
        """End the run early, keeping what has finished. Safe in a signal handler or any thread."""
        self._calls.put(partial(setattr, self, "_stopped_with", status))

    def run(self, listener: Listener = lambda event: None) -> Run:
        plan = self._plan
        with Store(self._state_dir) as store:
            store.prune(plan.config.keep_run_days)
            if plan.resumes:
                recorder = store.resume(plan.resumes.id)
            else:
                recorder = store.begin(
                    plan.selection, plan.cells, plan.terms, plan.label, plan.models
                )

            def emit(event: Event) -> None:
                recorder(event)
                listener(event)

            try:
                scheduler = Scheduler(plan, store.durations(plan.cells), emit)
                self._drive(scheduler, emit, f"run {recorder.run_id}", recorder)
            except KeyboardInterrupt:
                recorder.finish(ExitStatus.SIGINT)
                raise
            except StoreError as error:
                error.exit_status = ExitStatus.INCOMPLETE
                raise
            except Exception:
                recorder.finish(ExitStatus.INTERNAL_ERROR)
                raise
            recorder.finish(self._stopped_with)
            return store.load(recorder.run_id)

    def run_unrecorded(self, listener: Listener) -> None:
        self._drive(Scheduler(self._plan, {}, listener), listener, "listing cases", None)

    def _drive(
        self, scheduler: Scheduler, emit: Listener, purpose: str, recorder: Recorder | None
    ) -> None:
        tenancy = Tenancy(
            self._plan.config,
            self._state_dir,
            Holder.here(purpose),
            self._wait,
            lambda event: self._calls.put(partial(emit, event)),
        )
        saved = monotonic()
        try:
            while self._stopped_with is None:
                for order in scheduler.orders():
                    self._carry_out(order, tenancy, scheduler)
                if (obstacle := self._obstacle(recorder) if recorder else None) or scheduler.done:
                    scheduler.conclude(obstacle)
                    break
                self._make_calls()
                if recorder and monotonic() - saved >= _SAVE_EVERY:
                    recorder.flush()
                    saved = monotonic()
            if recorder:
                recorder.flush()
        finally:
            self._leaving += [crew.dismiss() for crew in self._crews.values()]
            end = monotonic() + _FAREWELL
            for thread in self._leaving:
                thread.join(end - monotonic())

    def _carry_out(self, order: Order, tenancy: Tenancy, scheduler: Scheduler) -> None:
        match order:
            case Assignment():
                self._crews[order.seat].give(order)
            case Release(seat):
                self._dismiss(seat)
            case Connect(seat):
                self._dismiss(seat)
                self._crews[seat] = Crew(order, tenancy, scheduler, self._calls.put)

    def _dismiss(self, seat: Seat) -> None:
        if crew := self._crews.pop(seat, None):
            self._leaving.append(crew.dismiss())

    def _obstacle(self, recorder: Recorder) -> Fault | None:
        resume = f"`farm run --resume {recorder.run_id}` runs the rest."
        if recorder.trouble:
            return Fault("store-full", f"{recorder.trouble} Then {resume}")
        if monotonic() >= self._deadline:
            return Fault("deadline", f"The run reached its --deadline. {resume}")
        return None

    def _make_calls(self) -> None:
        with suppress(Empty):
            self._calls.get(timeout=_SAVE_EVERY)()
        for _ in range(self._calls.qsize()):
            if self._stopped_with is None:
                self._calls.get()()

"""One run, from its first event to its last. The calling thread owns all of its state."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic

from farm.core.events import Event, Listener
from farm.core.runs import ExitStatus, Run
from farm.engine.crew import Crew
from farm.engine.plan import Plan
from farm.engine.scheduler import Scheduler, Seat
from farm.engine.station import Depot, Station
from farm.store import Store, StoreError

_SAVE_EVERY = 0.25


class Controller:
    def __init__(self, plan: Plan, state_dir: Path) -> None:
        self._plan = plan
        self._state_dir = state_dir
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._stopped_with: ExitStatus | None = None

    def stop(self, status: ExitStatus) -> None:
        """End the run early, keeping what has finished. Safe in a signal handler or any thread."""
        self._calls.put(partial(setattr, self, "_stopped_with", status))

    def run(self, listener: Listener = lambda event: None) -> Run:
        with Store(self._state_dir) as store:
            plan = self._plan
            recorder = store.begin(plan.selection, plan.cells, plan.terms, plan.label)

            def emit(event: Event) -> None:
                recorder(event)
                listener(event)

            try:
                self._drive(emit, recorder.flush)
            except StoreError:
                raise
            except Exception:
                recorder.finish(ExitStatus.INTERNAL_ERROR)
                raise
            recorder.finish(self._stopped_with)
            return store.load(recorder.run_id)

    def _drive(self, emit: Listener, save: Callable[[], None]) -> None:
        scheduler = Scheduler(self._plan, emit)
        with ExitStack() as cleanup:
            crews = self._start_crews(scheduler, emit, cleanup)
            saved = monotonic()
            while not scheduler.done and self._stopped_with is None:
                self._make_calls()
                for assignment in scheduler.assign():
                    crews[assignment.seat].give(assignment)
                if monotonic() - saved >= _SAVE_EVERY:
                    save()
                    saved = monotonic()
        if self._stopped_with is None:
            scheduler.conclude()

    def _make_calls(self) -> None:
        with suppress(Empty):
            self._calls.get(timeout=_SAVE_EVERY)()
        for _ in range(self._calls.qsize()):
            if self._stopped_with is None:
                self._calls.get()()

    def _start_crews(
        self, scheduler: Scheduler, emit: Listener, cleanup: ExitStack
    ) -> dict[Seat, Crew]:
        def post_event(event: Event) -> None:
            self._calls.put(partial(emit, event))

        depots: dict[str, Depot] = {}
        crews = {}
        for seat in scheduler.seats:
            target = self._plan.config.target(seat.target)
            spec = next(device for device in target.devices if device.name == seat.name)
            station = Station(target, spec, self._state_dir, depots, post_event)
            crew = crews[seat] = Crew(seat, station, scheduler, self._calls.put)
            cleanup.callback(crew.dismiss)
            crew.start(scheduler.to_install(seat))
        return crews

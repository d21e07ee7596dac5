"""Carrying out a request, and storing what it finds."""

import logging

from msgspec.structs import replace

from farm.analysis.diff import as_past
from farm.analysis.setbacks import flag_setbacks
from farm.config import default_name
from farm.core.criteria import Criteria
from farm.core.errors import Fault
from farm.core.events import CaseFinished, Event, Heartbeat, Listener
from farm.core.results import SETBACKS, Flag
from farm.core.runs import ExitStatus, Run
from farm.engine import Request, Stop, execute
from farm.engine.planning import require_transports
from farm.engine.request import Durations
from farm.runs.gating import answer_gate, load_baseline
from farm.runs.reruns import binaries_of
from farm.runs.series import new_history_warning, store_of
from farm.runs.speeds import earlier_speeds
from farm.store import Recorder, Store, StoreError


def criteria_to_store(request: Request) -> Criteria:
    """Those of a new run."""
    return replace(
        request.config.criteria,
        binaries=binaries_of(request),
        config_file=default_name(request.config.path, request.state_dir),
    )


class RecordedRun:
    """A request that has a `run_id` goes on with that stored run.

    Its models are compared with those of its baseline, or else with its series.
    """

    def __init__(self, request: Request, label: str | None = None) -> None:
        self._baseline: Run | None = None
        self._request = request
        self._label = label
        self._stop = Stop()
        self._stopped_with: ExitStatus | None = None

    def stop(self, status: ExitStatus) -> None:
        """End it early, keeping what has finished. Safe in a signal handler, or any thread."""
        self._stopped_with = status
        self._stop.set()

    def run(self, listener: Listener = lambda event: None) -> Run:
        with store_of(self._request.config, self._request.state_dir) as store:
            return self.run_in(store, listener)

    def run_in(self, store: Store, listener: Listener) -> Run:
        """For a caller that goes on to read the store."""
        request = self._request
        require_transports(request.config, request.cells)
        baseline = self._baseline = load_baseline(request.config.criteria, store)
        label = store.load(request.run_id).label if request.run_id else self._label
        spared = baseline.id if baseline else None
        store.prune(request.config.keep_run_days, sparing=spared, next_label=label)
        if request.run_id:
            recorder = store.resume(request.run_id)
        else:
            if warning := new_history_warning(request.config, store, request.state_dir):
                logging.getLogger(__name__).warning("%s", warning)
            criteria = criteria_to_store(request)
            recorder = store.begin(
                request.selection, request.cells, criteria, label, revision=request.revision
            )
        try:
            durations = [Durations(*each) for each in store.durations(request.cells, label).items()]
            request = replace(request, run_id=recorder.run_id, durations=tuple(durations))
            has_models = request.config.models and request.selection.wants_models
            if has_models:
                request = self._with_earlier_speeds(request, store, recorder)
            self._execute(request, recorder, listener)
            if has_models:
                self._flag_setbacks(store, recorder)
        except KeyboardInterrupt:
            recorder.finish(self._stopped_with or ExitStatus.SIGINT)
            raise
        except StoreError as error:
            error.exit_status = ExitStatus.INCOMPLETE
            raise
        except Exception:
            recorder.finish(ExitStatus.INTERNAL_ERROR)
            raise
        recorder.finish(self._stopped_with)
        if baseline:
            store.keep_gate(recorder.run_id, answer_gate(recorder.run_id, baseline.id, store))
        if store.is_gone:
            logging.getLogger(__name__).warning(
                "The store in %s was removed or replaced during the run. The results and reports "
                "stand, but run %s is not stored there. To keep runs, name a safer folder with "
                "--state or FARM_STATE.",
                *(request.state_dir, recorder.run_id),
            )
        return store.load(recorder.run_id)

    def _with_earlier_speeds(self, request: Request, store: Store, recorder: Recorder) -> Request:
        try:
            earlier = earlier_speeds(request, recorder.run_id, self._baseline, store)
        except StoreError as error:
            if Flag.SLOWER in request.config.criteria.fail_on:
                raise
            logging.getLogger(__name__).warning("No latency is compared with its past. %s", error)
            return request
        return replace(request, earlier_speeds=earlier)

    def _flag_setbacks(self, store: Store, recorder: Recorder) -> None:
        """Before the run is finished, so that it is never stored as OK and then as failed."""
        recorder.flush()
        run = store.load(recorder.run_id)
        try:
            pasts = as_past(self._baseline) if self._baseline else store.past_of(run)
        except StoreError as error:
            if set(SETBACKS).intersection(run.criteria.fail_on):
                raise
            logging.getLogger(__name__).warning("No model is compared with its past. %s", error)
            return
        for result in flag_setbacks(run, pasts):
            recorder(CaseFinished(result))

    def _execute(self, request: Request, recorder: Recorder, listener: Listener) -> None:
        def emit(event: Event) -> None:
            if isinstance(event, Heartbeat):
                recorder.flush()
            else:
                recorder(event)
                listener(event)
            if recorder.trouble:
                message = f"{recorder.trouble} Then {request.how_to_go_on}"
                self._stop.set(Fault("store-full", message))

        execute(request, emit, self._stop)

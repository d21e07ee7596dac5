"""Carrying out a request, and storing what it finds."""

import logging

from msgspec.structs import replace

from farm.config import default_name
from farm.core.criteria import Criteria
from farm.core.errors import Fault
from farm.core.events import Event, Heartbeat, Listener
from farm.core.runs import ExitStatus, Run
from farm.engine import Request, Stop, execute
from farm.engine.planning import require_transports
from farm.runs.reruns import binaries_of
from farm.runs.series import new_history_warning, store_of
from farm.runs.steps import RunSteps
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
        label = store.load(request.run_id).label if request.run_id else self._label
        steps = RunSteps(store, request.config.criteria, label)
        steps.prune(request.config.keep_run_days)
        if request.run_id:
            recorder = store.resume(request.run_id)
        else:
            name, file = request.config.name_in(request.state_dir), request.config.path.name
            if warning := new_history_warning(name, file, store, request.state_dir):
                logging.getLogger(__name__).warning("%s", warning)
            criteria = criteria_to_store(request)
            recorder = store.begin(
                request.selection, request.cells, criteria, label, revision=request.revision
            )
        try:
            durations = steps.durations(request.cells)
            request = replace(request, run_id=recorder.run_id, durations=durations)
            has_models = request.config.models and request.selection.wants_models
            if has_models:
                models = [model.name for model in request.config.models]
                speeds = steps.earlier_speeds(recorder.run_id, request.cells, models)
                request = replace(request, earlier_speeds=speeds)
            self._execute(request, recorder, listener)
            if has_models:
                steps.flag_setbacks(recorder)
        except KeyboardInterrupt:
            recorder.finish(self._stopped_with or ExitStatus.SIGINT)
            raise
        except StoreError as error:
            error.exit_status = ExitStatus.INCOMPLETE
            raise
        except Exception:
            recorder.finish(ExitStatus.INTERNAL_ERROR)
            raise
        steps.finish(recorder, self._stopped_with)
        if store.is_gone:
            logging.getLogger(__name__).warning(
                "The store in %s was removed or replaced during the run. The results and reports "
                "stand, but run %s is not stored there. To keep runs, name a safer folder with "
                "--state or FARM_STATE.",
                *(request.state_dir, recorder.run_id),
            )
        return store.load(recorder.run_id)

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

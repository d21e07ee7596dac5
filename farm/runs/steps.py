"""What the store does before and after a run's cases, wherever those are carried out."""

import logging
from collections.abc import Sequence

from farm.analysis.diff import as_past
from farm.analysis.setbacks import flag_setbacks
from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import Criteria
from farm.core.events import CaseFinished
from farm.core.results import SETBACKS, Flag
from farm.core.runs import ExitStatus, Run
from farm.core.speed import EarlierSpeeds, stored_speed
from farm.engine.request import Durations
from farm.runs.gating import answer_gate, load_baseline
from farm.store import Recorder, Store, StoreError


class RunSteps:
    """They come in the order of the methods. Raises UsageError if the baseline has gone."""

    def __init__(self, store: Store, criteria: Criteria, label: str | None) -> None:
        self._store = store
        self._criteria = criteria
        self._label = label
        self._baseline = load_baseline(criteria, store)

    def prune(self, days: int) -> None:
        spared = self._baseline.id if self._baseline else None
        self._store.prune(days, sparing=spared, next_label=self._label)

    def durations(self, cells: Sequence[Cell]) -> tuple[Durations, ...]:
        found = self._store.durations(cells, self._label)
        return tuple(Durations(*each) for each in found.items())

    def earlier_speeds(
        self, run_id: str, cells: Sequence[Cell], models: Sequence[str]
    ) -> tuple[EarlierSpeeds, ...]:
        try:
            return _speeds_before(cells, models, run_id, self._baseline, self._store)
        except StoreError as error:
            if Flag.SLOWER in self._criteria.fail_on:
                raise
            logging.getLogger(__name__).warning("No latency is compared with its past. %s", error)
            return ()

    def flag_setbacks(self, recorder: Recorder) -> None:
        """Before the run is finished, so that it is never stored as OK and then as failed."""
        recorder.flush()
        run = self._store.load(recorder.run_id)
        try:
            pasts = as_past(self._baseline) if self._baseline else self._store.past_of(run)
        except StoreError as error:
            if set(SETBACKS).intersection(run.criteria.fail_on):
                raise
            logging.getLogger(__name__).warning("No model is compared with its past. %s", error)
            return
        for result in flag_setbacks(run, pasts):
            recorder(CaseFinished(result))

    def finish(self, recorder: Recorder, stopped_with: ExitStatus | None) -> None:
        recorder.finish(stopped_with)
        if self._baseline:
            gate = answer_gate(recorder.run_id, self._baseline.id, self._store)
            self._store.keep_gate(recorder.run_id, gate)


def _speeds_before(
    cells: Sequence[Cell], names: Sequence[str], run_id: str, baseline: Run | None, store: Store
) -> tuple[EarlierSpeeds, ...]:
    """Those of the baseline and its series, or else those of this run's own series."""
    models = [Case.named(Kind.MODEL, name) for name in names]
    pasts = store.past_of_models(baseline.id if baseline else run_id, cells, models)
    details = {place: [each.details for each in past] for place, past in pasts.items()}
    if baseline:
        timed = {
            (result.cell, result.case): result.details
            for result in baseline.results
            if result.cell in cells and stored_speed(result.details)
        }
        details = {place: [own, *details.get(place, ())] for place, own in timed.items()}
    return tuple(
        EarlierSpeeds(cell, case.id, speeds, is_baseline=baseline is not None)
        for (cell, case), stored in details.items()
        if (speeds := tuple(filter(None, map(stored_speed, stored))))
    )

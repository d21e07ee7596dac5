"""A run as a gate: taking its baseline before it starts, and its answer when it has ended."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from farm.analysis.diff import Diff, diff_runs
from farm.analysis.gate import as_baseline, decide_gate
from farm.core.criteria import Criteria
from farm.core.errors import UsageError
from farm.core.gate import Baseline, Gate
from farm.core.runs import Run
from farm.store import Store, StoredRuns

if TYPE_CHECKING:  # `farm diff` has no need of the engine, which is slow to import.
    from farm.engine import Request


def with_baseline(request: "Request", baseline: Run, store: StoredRuns) -> "Request":
    taken = as_baseline(baseline, store.troubled_cases(baseline))
    criteria = replace(request.config.criteria, baseline=taken)
    return replace(request, config=replace(request.config, criteria=criteria))


def baseline_warning(baseline: Run, request: "Request") -> str | None:
    """Said before the devices are spent on a gate that may not be able to decide."""
    whole = {record.cell for record in baseline.cells if not record.status.is_unfinished}
    if not (lacking := [cell for cell in request.cells if cell not in whole]):
        return None
    return (
        f"The baseline, run {baseline.id}, lacks results for {len(lacking)} of this run's cells, "
        f"such as {lacking[0]}. A failure there may have nothing to compare with."
    )


def load_baseline(criteria: Criteria, store: StoredRuns) -> Run | None:
    """None if the run is no gate. Raises UsageError if its baseline has gone."""
    if not criteria.baseline:
        return None
    wanted = criteria.baseline
    # For a gate that was imported, the id may belong to another job of the same second.
    second = "-".join(wanted.run.split("-")[:2])
    others = [each.id for each in store.entries() if each.id.startswith(second)]
    for run_id in filter(store.has, dict.fromkeys([wanted.run, *others])):
        run = store.load(run_id)
        if run.started == wanted.started or (run_id == wanted.run and _goes_by_id(wanted, run)):
            return run
    raise UsageError(
        f"The baseline, run {wanted.run}, is no longer stored. Import its JSON, or start a new run."
    )


def _goes_by_id(wanted: Baseline, run: Run) -> bool:
    """A run from logs starts anew with each log, and an old report has only the second."""
    return wanted.started is None or run.imported or not run.started.microsecond


def answer_gate(run_id: str, baseline_id: str, store: Store) -> Gate:
    """The baseline is read anew, since it may have finished while this run waited for a device."""
    run, baseline = store.load(run_id), store.load(baseline_id)
    damaged = store.met_damage_in(run_id) or store.met_damage_in(baseline_id)
    return decide_gate(diff_runs(run, baseline), damaged=damaged)


def strict_diff(run: Run, baseline: Run | None, store: StoredRuns) -> Diff:
    """What a gate would go by, so that asking about stored runs gives no milder answer."""
    if not (baseline := baseline or load_baseline(run.criteria, store)):
        return diff_runs(run, store.past_of(run))
    if any(result.outcome.is_failure for result in baseline.results):
        taken = as_baseline(baseline, store.troubled_cases(baseline))
        run = replace(run, criteria=replace(run.criteria, baseline=taken))
    return diff_runs(run, baseline)

"""Plans that start from a stored run: what it left undone, or what failed in it."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from farm.bundles import load_bundle
from farm.config import Config
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import BundleFault, Fault, UsageError
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection
from farm.engine.plan import Plan, make_plan, with_backends
from farm.engine.scheduling.ledger import is_due_a_retry

_FAILED = "--failed "
_OF_A_BUILD = ("build-failed", "wrong-cpu", "no-toolchain", "image-missing", "container-failed")


def plan_failures(
    config: Config, selection: Selection, run: Run, unbuilt: Mapping[Path, Fault]
) -> Plan | None:
    """None if it has none."""
    cells = {result.cell for result in run.results if run.is_failed_by(result)}
    if not cells:
        return None
    cells = with_backends(config, cells)
    plan = make_plan(config, replace(selection, picked=(_FAILED + run.id,)), cells, unbuilt)
    return replace(plan, picks=_failures_of(run))


def plan_rest(config: Config, run: Run, load: Callable[[str], Run]) -> Plan:
    """Raises UsageError if the rest would not test what the start did."""
    if run.imported or not all(each.startswith(_FAILED) for each in run.selection.picked):
        raise UsageError(f"Run {run.id} was not made by `farm run`, so it cannot be resumed.")
    whole = make_plan(config, run.selection, {record.cell for record in run.cells})
    for record in run.cells:
        if record.cell not in whole.cells:
            raise _changed(run, f"{record.cell} is no longer in the config")
    _refuse_other_bundles(config, run)
    _refuse_stale_bundles(config, run)
    if whole.models != run.models:
        raise _changed(run, "the models or the `delegate` have changed")

    cells = [record.cell for record in run.cells if _is_open(record, config)]
    workloads = [each for each in whole.workloads if not set(each.cells).isdisjoint(cells)]
    plan = replace(
        whole, cells=cells, workloads=workloads, warnings=(), terms=run.terms, resumes=run
    )
    for picked in run.selection.picked:
        plan = replace(plan, picks=_failures_of(load(picked.removeprefix(_FAILED))))
    return plan


def _failures_of(run: Run) -> Callable[[Cell, Case], bool]:
    failures = [result for result in run.results if run.is_failed_by(result)]
    cases = {(each.cell, each.case.id) for each in failures}
    # No one case is behind a crash at exit, so all of that binary's run again.
    binaries = {
        (each.cell, each.case.binary) for each in failures if each.case.kind is Kind.PROCESS
    }
    return lambda cell, case: (cell, case.id) in cases or (cell, case.binary) in binaries


def _is_open(record: CellRecord, config: Config) -> bool:
    return record.status.is_unfinished or any(
        is_due_a_retry(result, config) for result in record.results
    )


def _refuse_other_bundles(config: Config, run: Run) -> None:
    tested = {
        (each.cell.target, each.cell.tflite): each.bundle for each in run.cells if each.bundle
    }
    for (name, tflite), then in tested.items():
        target = config.target(name)
        if not target.bundle:
            raise _changed(run, f"{name} has no bundle any more")
        path = target.bundle.path_for(target.platform, tflite)
        try:
            now = load_bundle(path).hash
        except BundleFault as fault:
            raise _changed(run, str(fault).rstrip(".")) from fault
        if now != then:
            raise _changed(run, f"the bundle {path} has changed")


def _refuse_stale_bundles(config: Config, run: Run) -> None:
    """A build that fails leaves the last bundle, which is not what the run set out to test."""
    for problem in run.problems:
        target = config.target(problem.target)
        if not (target.build and target.bundle and problem.tflite and problem.cause in _OF_A_BUILD):
            continue
        path = target.bundle.path_for(target.platform, problem.tflite)
        if path.exists() and path.stat().st_mtime < run.started.timestamp():
            raise UsageError(
                f"Run {run.id} cannot be resumed yet: it had no sound build for {path} "
                f"({problem.cause}), and what lies there is older. Run `farm build --force` first."
            )


def _changed(run: Run, what: str) -> UsageError:
    return UsageError(f"Run {run.id} cannot be resumed: {what}. Start a new run.")

"""Requests that start from a stored run: what it left undone, or what failed in it."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from farm.bundles import load_bundle
from farm.config import Config
from farm.core.cells import Kind
from farm.core.errors import BundleFault, UsageError
from farm.core.history import reaches
from farm.core.runs import CellRecord, Run
from farm.core.selection import Selection
from farm.engine import Request, make_plan
from farm.engine.planning import may_have_device, narrowed, with_backends
from farm.engine.request import Pick
from farm.engine.scheduling.attempts import is_due_a_retry
from farm.engine.workloads.binaries import binary_names
from farm.fetching import provide_model_libraries
from farm.runs.other_bundle import with_bundle_path

_FAILED = "--failed "
_OF_A_BUILD = ("build-failed", "wrong-cpu", "no-toolchain", "image-missing", "container-failed")


def request_failures(config: Config, selection: Selection, run: Run) -> Request | None:
    """None if it has none. Those that the config no longer has are asked for all the same."""
    selection = narrowed(config, selection)
    if not any(map(run.is_failed_by, run.results)):
        return None
    if not (picks := _failures_of(run, selection)):
        raise UsageError(f"None of the failures of run {run.id} is in that selection.")
    wanted = with_backends(config, (pick.cell for pick in picks))
    known = [cell for cell in config.cells if cell in wanted and reaches(selection, cell)]
    return Request(
        config=config,
        selection=replace(selection, picked=(_FAILED + run.id,)),
        cells=tuple(dict.fromkeys([*known, *(pick.cell for pick in picks)])),
        picks=picks,
    )


def request_rest(config: Config, run: Run, load: Callable[[str], Run]) -> Request:
    """Raises UsageError if the rest would not test what the start did."""
    if run.imported or not all(each.startswith(_FAILED) for each in run.selection.picked):
        raise UsageError(f"Run {run.id} was not made by `farm run`, so it cannot be resumed.")
    cells = tuple(record.cell for record in run.cells)
    for cell in set(cells) - set(config.cells):
        raise _changed(run, f"{cell} is no longer in the config")
    for name in {cell.target for cell in cells}:
        if not may_have_device(config.target(name), run.selection):
            raise _changed(run, f"{name} no longer has a device that --device chose")
    if run.criteria.bundle_path:
        folder, pattern = run.criteria.bundle_path
        config = with_bundle_path(config, Path(folder), pattern)
    config = replace(config, criteria=run.criteria)
    whole = Request(config=config, selection=run.selection, cells=cells, run_id=run.id)
    _refuse_other_bundles(config, run)
    _refuse_stale_bundles(config, run)
    for target, binary in set(run.criteria.binaries) - set(binaries_of(whole)):
        raise _changed(run, f"{binary} is no longer among the `tests` of {target}")
    if run.models:
        provide_model_libraries()  # Or models that cannot be read would seem to have changed.
    if _has_read_its_models(run) and make_plan(whole).models != run.models:
        raise _changed(run, "the models or the `delegate` have changed")

    still_open = {each.cell.common for each in run.cells if _is_open(each, config)}
    cells = tuple(cell for cell in cells if cell.common in still_open)
    records = (record for record in run.cells if record.cell in cells)
    earlier = [each for record in records for each in (*record.results, *record.unseen_exits)]
    rest = replace(whole, cells=cells, earlier=tuple(earlier))
    for picked in run.selection.picked:
        picks = _failures_of(load(picked.removeprefix(_FAILED)), run.selection)
        rest = replace(rest, picks=tuple(pick for pick in picks if pick.cell in cells))
    return rest


def binaries_of(request: Request) -> tuple[tuple[str, str], ...]:
    """Each target of the request, with each test binary that it is to run."""
    names = {cell.target for cell in request.cells}
    return tuple(
        (target.name, binary)
        for target in request.config.targets
        if target.name in names and target.bundle and request.selection.wants_tests
        for binary in binary_names(target.bundle.tests).values()
    )


def _failures_of(run: Run, selection: Selection) -> tuple[Pick, ...]:
    return tuple(
        Pick(each.cell, each.case)
        for each in filter(run.is_failed_by, run.results)
        if reaches(selection, each.cell)
        and (
            selection.wants_tests
            if each.case.kind is Kind.PROCESS
            else selection.includes_in(each.cell, each.case)
        )
    )


def _has_read_its_models(run: Run) -> bool:
    """Not if it was killed at once, or lacked the libraries for them."""
    models = [result for result in run.results if result.case.kind is Kind.MODEL]
    is_unread = bool(models) and not any(result.outcome.is_verdict for result in models)
    return bool(run.models or (run.results and not is_unread))


def _is_open(record: CellRecord, config: Config) -> bool:
    return record.status.is_unfinished or any(
        is_due_a_retry(result, config) for result in record.results
    )


def _refuse_other_bundles(config: Config, run: Run) -> None:
    tested = {each.cell.common: each.bundle for each in run.cells if each.bundle}
    for cell, then in tested.items():
        if not (path := config.bundle_path(cell)):
            raise _changed(run, f"{cell.target} has no bundle any more")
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
        path = target.bundle.path_for(target.platform, problem.tflite, problem.variant)
        if path.exists() and path.stat().st_mtime < run.started.timestamp():
            raise UsageError(
                f"Run {run.id} cannot be resumed yet: it had no sound build for {path} "
                f"({problem.cause}), and what lies there is older. Run `farm build --force` first."
            )


def _changed(run: Run, what: str) -> UsageError:
    return UsageError(f"Run {run.id} cannot be resumed: {what}. Start a new run.")

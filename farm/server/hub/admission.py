"""Taking in an order: the steps that begin a local run, and then keeping the order."""

from datetime import UTC, datetime
from pathlib import Path, PurePath

from msgspec.structs import replace

from farm.core.errors import UsageError
from farm.core.runs import ExitStatus, Run
from farm.lab.checking import order_from_json
from farm.lab.errors import OutOfDate
from farm.lab.files import FileCache
from farm.lab.orders import Order, order_to_json
from farm.lab.protocol import Accepted, Submission
from farm.runs.series import new_history_warning
from farm.runs.steps import RunSteps
from farm.server.hub.open_run import OpenRun
from farm.store import Recorder, Store


def admit(
    submission: Submission, state_dir: Path, cache: FileCache, keep_days: int
) -> tuple[Accepted, OpenRun | None]:
    """One call at a time. There is no new open run if the same submission has come before."""
    with Store(state_dir) as store, store.orders() as orders:
        if run_id := orders.run_of(submission.key):
            return Accepted(run_id), None
        going = orders.open_runs()
    order = order_from_json(submission.order)
    if order.run_id in going:
        raise UsageError(f"Run {order.run_id} is still going. Wait for it to end, or stop it.")
    if missing := cache.missing(order.files):
        raise OutOfDate(
            f"The server lacks {len(missing)} of the run's files, such as {missing[0]}. Try again."
        )
    store = Store(state_dir, config=order.config_name)
    try:
        warning = new_history_warning(order.config_name, "its config", store, state_dir)
        recorder, order = _begin(order, submission, store, keep_days)
        run = OpenRun(store, recorder, order)
    except BaseException:
        store.close()
        raise
    return Accepted(run.id, warnings=(warning,) if warning else ()), run


def _begin(
    order: Order, submission: Submission, store: Store, keep_days: int
) -> tuple[Recorder, Order]:
    label = submission.label
    if order.run_id:
        stored = _resumable(order.run_id, order, store)
        order, label = replace(order, criteria=stored.criteria), stored.label
    else:
        # The store looks for a run's config, and must not follow a client's path on this host.
        file_name = PurePath(order.criteria.config_file or "").name or "farm.yaml"
        order = replace(order, criteria=replace(order.criteria, config_file=file_name))
    steps = RunSteps(store, order.criteria, label)
    if order.run_id:
        recorder = store.resume(order.run_id)
    else:
        steps.prune(keep_days)
        recorder = store.begin(
            order.selection, order.cells, order.criteria, label, revision=order.revision
        )
    run_id, models = recorder.run_id, order.model_names
    try:
        order = replace(
            order,
            run_id=run_id,
            earlier=(),  # Each attempt gets what is stored when it begins.
            durations=steps.durations(order.cells),
            earlier_speeds=steps.earlier_speeds(run_id, order.cells, models) if models else (),
        )
        text, now = order_to_json(order), datetime.now(UTC)
        recorder.commit((), lambda kept: kept.add(run_id, submission.key, now, text, order.workers))
    except Exception:
        recorder.finish(ExitStatus.INCOMPLETE)
        raise
    return recorder, order


def _resumable(run_id: str, order: Order, store: Store) -> Run:
    if not store.has(run_id):
        raise UsageError(f"The server has no run {run_id}.")
    run = store.load(run_id)
    is_same = (
        not run.imported
        and run.config in (None, order.config_name)
        and {record.cell for record in run.cells}.issuperset(order.cells)
    )
    if not is_same:
        raise UsageError(f"Run {run_id} cannot be resumed with this config. Start a new run.")
    return run

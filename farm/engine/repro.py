"""Finding a cell in which a model fails, and writing its reproducer there."""

from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path

from farm.bundles.delegates import PLUG_IN_OPTION
from farm.core.cells import COMMON, Case, Cell
from farm.core.errors import DeviceFault, Fault, UsageError
from farm.engine.leasing import LeasedDevice, RunContext, Teller
from farm.engine.planning import Plan, require_transports
from farm.engine.workloads.models import ModelWorkload
from farm.models.bundle import write_model_bundle
from farm.models.repro.reproducer import reproduce
from farm.targets.leases import Holder
from farm.targets.shell import Shell

_LEAST_BUDGET = 300.0


def write_reproducer(
    plan: Plan,
    state_dir: Path,
    folder: Path,
    *,
    suspects: Collection[Cell],
    anonymous: bool,
    progress: Callable[[str], None],
) -> str:
    """Try the plan's cells, `suspects` first, until one gives a reproducer. Says what it holds."""
    require_transports(plan.request.config, plan.request.cells)
    workloads = [each for each in plan.workloads if isinstance(each, ModelWorkload)]
    case = _the_model(workloads[0])
    places = [
        (workload, cell)
        for workload in workloads
        for cell in workload.cells
        if not plan.request.config.settings(cell, case).skip
    ]
    context = RunContext(plan.request.config, state_dir, Holder.here("farm repro"))
    reasons, faulted = [], False
    for workload, cell in sorted(places, key=lambda place: place[1] not in suspects):
        progress(f"Trying {case.name} on {cell}")
        for spec in workload.target.devices:
            device = LeasedDevice(context, workload.target, spec, telling_steps(progress))
            try:
                return _write(workload, cell, case, device, folder, anonymous)
            except (UsageError, Fault) as error:
                reasons.append(f"  {cell}: {error}")
                faulted |= isinstance(error, Fault)
                if not isinstance(error, DeviceFault):  # Its twins would say the same.
                    break
    message = "\n".join([f"No reproducer of {case.name}:", *(reasons or ["  it is skipped."])])
    raise Fault("no-reproducer", message) if faulted else UsageError(message)


def _the_model(workload: ModelWorkload) -> Case:
    case, *others = workload.selected.cases
    if others:
        raise UsageError(f"That selects several {workload}. Name one.")
    if fault := workload.selected.refused.get(case):
        raise UsageError(str(fault))
    return case


def telling_steps(progress: Callable[[str], None]) -> Teller:
    def tell(activity: str, notable: bool) -> None:
        if not activity.startswith("sending"):
            progress(f"  {activity}")

    return tell


def _write(
    workload: ModelWorkload,
    cell: Cell,
    case: Case,
    device: LeasedDevice,
    folder: Path,
    anonymous: bool,
) -> str:
    target, settings = workload.target, workload.config.settings(cell, case)
    with closing(device), Shell(device.session) as shell:
        workload.check()
        device.begin()
        runner = workload.install(device, shell)
        if fault := runner.contents.barred.get(cell.backend):
            raise fault
        found = reproduce(
            workload.selected.models[case],
            runner.executor(shell, cell, case),
            delegate=workload.config.delegate,
            tolerance=settings.tolerance,
            budget=max(settings.locate, _LEAST_BUDGET),
            anonymous=anonymous,
            progress=device.tell,
        )
    version = runner.interpreters[settings.runtime].version
    runtime = version if version.startswith("LiteRT") else f"TFLite {version}"
    setting = f"{runtime}, delegate {workload.config.delegate} and backend {cell.backend}"
    if cell.backend == COMMON:
        setting = f"{runtime} and delegate {workload.config.delegate}"
    note = f"{found.summary}\nSeen on {target.platform} with {setting}."
    # Whoever runs the reproducer has plug-ins in a place of their own.
    options = tuple(each for each in runner.options(cell, case) if each[0] != PLUG_IN_OPTION)
    write_model_bundle(
        folder,
        found.model,
        found.inputs,
        found.expected,
        delegate_options=options,
        tolerance=found.tolerance,
        note=note,
        later=found.later,
    )
    return note

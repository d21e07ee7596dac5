"""Visiting every device without running a case: to check it, or to clear it of old bundles."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from shlex import quote

from msgspec import Struct

from farm.bundles import Bundle, File
from farm.config import DeviceSpec, Target
from farm.core.availability import OUT_ON_PURPOSE
from farm.core.errors import DeviceFault, Fault
from farm.core.results import Problem
from farm.engine.disabling import DisabledNote, offering_to_enable
from farm.engine.leasing import LeasedDevice, RunContext, placed
from farm.engine.planning import Plan, require_transports, with_devices
from farm.engine.workloads.roles import SymbolExaminer, Workload, barred_backends
from farm.targets import connect
from farm.targets.deploy import root_of
from farm.targets.leases import Lease
from farm.targets.shell import Shell
from farm.targets.workdir import Storage, prepare_workdir, shared_lease_folder

_AT_ONCE = 32


class Visit(Struct):
    target: Target
    spec: DeviceSpec
    notes: list[str] = []
    remarks: list[str] = []
    """Sentences on what is worth knowing, and keeps nothing from running."""
    problems: list[Problem] = []
    out: Problem | None = None
    """Set where it was left alone, being disabled or reserved by someone else."""

    def found(self, fault: Fault, workload: Workload | None = None) -> None:
        place = workload.cells[0] if workload else self.target.name
        problem = Problem.of(place, fault, self.spec.name)
        if problem not in self.problems:
            self.problems.append(problem)


def examine_lab(plan: Plan, context: RunContext) -> Iterator[Visit]:
    """It takes no lease and sends nothing, so it can be done while a run goes on."""
    require_transports(plan.request.config, plan.request.cells)
    targets = [
        with_devices(plan.request.config.target(name), plan.request.selection)
        for name in dict.fromkeys(c.target for c in plan.request.cells)
    ]
    return _visit_all(targets, partial(_examine, plan, context))


def clear_lab(
    targets: Sequence[Target], context: RunContext, days: int, dry_run: bool
) -> Iterator[Visit]:
    def clear(visit: Visit) -> None:
        device = LeasedDevice(context, visit.target, visit.spec)
        with closing(device), Shell(device.session) as shell:
            device.begin()
            visit.notes += device.tidy(shell, days, dry_run=dry_run)

    return _visit_all(targets, clear)


def _visit_all(targets: Sequence[Target], task: Callable[[Visit], None]) -> Iterator[Visit]:
    def attempt(visit: Visit) -> Visit:
        try:
            task(visit)
        except DeviceFault as fault:
            if fault.cause in OUT_ON_PURPOSE:
                visit.out = Problem.of(visit.target.name, fault, visit.spec.name)
            else:
                visit.found(fault)
        return visit

    visits = [Visit(target, spec) for target in targets for spec in target.devices]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(attempt, visits)


def _examine(plan: Plan, context: RunContext, visit: Visit) -> None:
    wanted = (each for each in plan.workloads if each.target.name == visit.target.name)
    sound = [each for each in wanted if _passes_check(each, visit)]
    spec = placed(visit.spec, context.state_dir)
    with offering_to_enable(visit.target.name, spec):
        DisabledNote(context.state_dir, spec).require_enabled()
    with closing(connect(spec)) as device, Shell(device) as shell:
        workdir = prepare_workdir(shell, spec)
        lease = Lease(shell, workdir, context.holder, shared_lease_folder(spec))
        holder = lease.holder()
        with offering_to_enable(visit.target.name, spec):
            lease.marks.require_open_to(context.person, spec.name)
        storage = Storage.under(shell, workdir)
        visit.notes += [shell.run("uname -m").text, workdir]
        if storage.free is not None:
            visit.notes.append(f"{storage.free / 1e9:.1f} GB free")
        for line in shell.chatter.lines:
            said = line.decode(errors="replace").strip()
            visit.remarks.append(f"Its programs all print this, and farm leaves it out: {said}")
        if lease.marks.reserved:
            visit.notes.append("reserved by you")
        if holder:
            visit.notes.append(f"leased to {holder.description}")
        bundles: dict[str, Bundle] = {}
        for workload in sound:
            faults = list(workload.examine(shell)) if visit.target.preflight else []
            if visit.target.preflight and not faults and isinstance(workload, SymbolExaminer):
                faults += workload.examine_symbols(shell)
            if workload.bundle:
                bundles.setdefault(workload.bundle().hash, workload.bundle())
                barred = barred_backends(shell, plan.request.config, workload)
                cells = (cell for cell in workload.cells if not workload.skip_reason(cell))
                faults += [barred[cell.backend] for cell in cells if cell.backend in barred]
            for fault in faults:
                visit.found(fault, workload)
        _check_room(visit, workdir, storage, _room_needed(shell, workdir, list(bundles.values())))


def _check_room(visit: Visit, workdir: str, storage: Storage, needed: int) -> None:
    if storage.in_ram:
        visit.remarks.append(_remark_on_ram(needed, storage.free_memory))
    if storage.room is not None and needed > storage.room:
        raise DeviceFault(
            "disk-full",
            f"The bundles need {needed / 1e6:.0f} MB in {workdir}, and {storage.room / 1e6:.0f} "
            "are free. Run `farm gc`, or set `workdir` to a larger file system.",
        )


def _remark_on_ram(needed: int, free_memory: int | None) -> str:
    memory = "it" if free_memory is None else f"the {free_memory / 1e6:,.0f} MB that are available"
    share = f"will take {needed / 1e6:,.0f} MB" if needed else "need no more"
    return (
        f"The workdir is in RAM. The bundles {share} of {memory}, and are sent again after each "
        "restart. Set `workdir` to a folder on a disk to leave that memory to the tests."
    )


def _passes_check(workload: Workload, visit: Visit) -> bool:
    if all(map(workload.skip_reason, workload.cells)):
        return False
    for fault in workload.foreknown.faults if workload.foreknown else ():
        visit.found(fault)
    try:
        workload.check()
    except Fault as fault:
        visit.found(fault, workload)
        return False
    return True


def _room_needed(shell: Shell, workdir: str, bundles: Sequence[Bundle]) -> int:
    absent = (b for b in bundles if shell.run(f"[ -d {quote(root_of(workdir, b))} ]").status)
    return sum(e.content.size for bundle in absent for e in bundle.entries if isinstance(e, File))

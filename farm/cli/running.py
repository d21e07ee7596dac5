"""A request in a terminal: shown, or run with live progress and stopped by a signal."""

from collections.abc import Callable, Mapping
from itertools import groupby
from os.path import realpath
from pathlib import Path

from farm.cli.signals import on_first_signal, was_signalled
from farm.cli.terminal import check_writable, stdout_page, warn, write_text
from farm.cli.watching import show_ending, watching
from farm.core.errors import Fault, UsageError
from farm.core.runs import ExitStatus, Run
from farm.engine import Plan, Request
from farm.reports import render
from farm.runs.gating import load_baseline
from farm.runs.recording import RecordedRun
from farm.runs.series import store_of
from farm.store import Store, StoreError


def run_in_terminal(
    request: Request,
    files: Mapping[str, Path],
    label: str | None = None,
    on_regression: str | None = None,
    show: Callable[[Run], None] = show_ending,
) -> Run:
    """`files` gives the reports to write, by format. A signal ends the run, but spares them."""
    if len(set(map(realpath, files.values()))) < len(files):
        raise UsageError("Two reports have the same file. Give each its own.")
    for file in files.values():
        check_writable(file)
    recorded = RecordedRun(request, label)
    # One connection serves throughout, since the store's name may come to mean another file.
    with store_of(request.config, request.state_dir) as store:
        with on_first_signal(lambda number: recorded.stop(ExitStatus(128 + number))):
            with watching(request.cells) as display:
                run = recorded.run_in(store, display)
            try:
                _write_reports(run, files, store)
            finally:
                show(run)
        if on_regression and not was_signalled():
            _call_on_regression(on_regression, run, store)
    return run


def _write_reports(run: Run, files: Mapping[str, Path], store: Store) -> None:
    """One that cannot be written costs no other."""
    refusals = []
    for format, file in files.items():
        try:
            write_text(render(run, format, store), file)
        except UsageError as error:
            refusals.append(str(error))
    if refusals:
        raise UsageError("\n".join(refusals))


def _call_on_regression(command: str, run: Run, store: Store) -> None:
    from farm.analysis.diff import diff_runs
    from farm.engine.host import HostCommand
    from farm.reports.diff import render_markdown
    from farm.reports.markdown import summary

    try:
        diff = diff_runs(run, load_baseline(run.criteria, store) or store.past_of(run))
    except (StoreError, UsageError) as error:
        warn(f"The --on-regression command was not run. {error}")
        return
    if diff.regressed:
        text = f"{summary(run)}\n{render_markdown(diff)}"
        if trouble := HostCommand(command, Path(), {"FARM_RUN": run.id}).run(text):
            warn(f"The --on-regression command {trouble}")


def print_plan(plan: Plan) -> None:
    page = stdout_page()
    for target, workloads in groupby(plan.workloads, lambda workload: workload.target):
        devices = ", ".join(device.name for device in target.devices)
        way = f"{target.transport}: {devices}" if target.transport else f"worker {target.worker}"
        page.line(f"{target.name} ({target.platform}, {way})", "bold")
        for workload in workloads:
            backends = ", ".join(
                cell.backend + " (skipped)" * bool(workload.skip_reason(cell))
                for cell in workload.cells
            )
            page.line(f"  TFLite {workload.cells[0].column}: {workload} on {backends}")
            if all(map(workload.skip_reason, workload.cells)):
                continue  # A run would not miss its bundle.
            try:
                workload.check()
            except Fault as fault:
                page.line(f"    {fault.cause}: {fault}", "yellow")
    page.line(
        f"{len(plan.request.cells)} cells. A binary lists its cases on the device, when it runs."
    )

"""A request in a terminal: shown, or run with live progress and stopped by a signal."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from signal import SIGINT, SIGTERM

from farm.cli.signals import on_signals
from farm.cli.terminal import check_writable, stdout_page, warn, write_text
from farm.cli.watching import show_ending, watching
from farm.core.errors import Fault, UsageError
from farm.core.history import RunSummary
from farm.core.runs import ExitStatus, Run
from farm.engine import Plan, Request
from farm.reports import render
from farm.runs.recording import RecordedRun
from farm.store import Store


def run_in_terminal(request: Request, files: Mapping[str, Path], label: str | None = None) -> Run:
    """`files` gives the reports to write, by format."""
    if len({file.absolute() for file in files.values()}) < len(files):
        raise UsageError("Two reports have the same file. Give each its own.")
    for file in files.values():
        check_writable(file)
    recorded = RecordedRun(request, label)
    stopping = on_signals(lambda got: recorded.stop(ExitStatus(128 + got)), SIGINT, SIGTERM)
    with stopping, watching(request.cells) as display:
        run = recorded.run(display)
    try:
        for format, file in files.items():
            trend = _trend(run, request.state_dir) if format == "html" else ()
            write_text(render(run, format, trend), file)
    finally:
        show_ending(run)
    return run


def call_on_regression(command: str, run: Run, state_dir: Path) -> None:
    from farm.analysis.diff import diff_runs
    from farm.engine.host import HostCommand
    from farm.reports.diff import render_markdown
    from farm.reports.markdown import summary

    with Store(state_dir) as store:
        diff = diff_runs(run, store.past_of(run))
    if diff.regressed and run.stopped_with is None:
        text = f"{summary(run)}\n{render_markdown(diff)}"
        if trouble := HostCommand(command, Path(), {"FARM_RUN": run.id}).run(text):
            warn(f"The --on-regression command {trouble}")


def _trend(run: Run, state_dir: Path) -> Sequence[RunSummary]:
    with Store(state_dir) as store:
        return store.trend(run)


def print_plan(plan: Plan) -> None:
    page = stdout_page()
    for target, workloads in groupby(plan.workloads, lambda workload: workload.target):
        devices = ", ".join(device.name for device in target.devices)
        page.line(f"{target.name} ({target.platform}, {target.transport}: {devices})", "bold")
        for workload in workloads:
            backends = ", ".join(
                cell.backend + " (skipped)" * bool(workload.skip_reason(cell))
                for cell in workload.cells
            )
            page.line(f"  TFLite {workload.tflite}: {workload} on {backends}")
            try:
                workload.check()
            except Fault as fault:
                page.line(f"    {fault.cause}: {fault}", "yellow")
    page.line(
        f"{len(plan.request.cells)} cells. A binary lists its cases on the device, when it runs."
    )

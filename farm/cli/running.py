"""A request in a terminal: shown, or run with live progress and stopped by a signal."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from importlib import import_module
from itertools import groupby
from os.path import realpath
from pathlib import Path

from farm.cli.signals import on_first_signal, was_signalled
from farm.cli.terminal import (
    check_writable,
    completing_problems,
    stderr,
    stdout,
    stdout_page,
    warn,
    write_text,
)
from farm.core.cells import Cell
from farm.core.errors import Fault, UsageError
from farm.core.events import Listener
from farm.core.runs import ExitStatus, Run
from farm.engine import Plan, Request
from farm.reports import render
from farm.runs.gating import load_baseline
from farm.runs.recording import RecordedRun
from farm.runs.series import store_of
from farm.store import StoredRuns, StoreError


@contextmanager
def watching(cells: Sequence[Cell]) -> Iterator[Listener]:
    """Unless a person is waiting, the display loads at the first event, while a device answers."""
    with ExitStack() as stack:

        @cache
        def display() -> Listener:
            from farm.reports.live import progress_display

            import_module("farm.reports.terminal")  # For `show_ending`.
            return stack.enter_context(progress_display(stderr(), cells))

        if sys.stderr.isatty():
            display()
        yield completing_problems(lambda event: display()(event))


def show_ending(run: Run) -> None:
    from farm.reports.terminal import print_report

    print_report(run, stdout())


def run_in_terminal(
    request: Request,
    files: Mapping[str, Path],
    label: str | None = None,
    on_regression: str | None = None,
    show: Callable[[Run], None] = show_ending,
) -> Run:
    """`files` gives the reports to write, by format. A signal ends the run, but spares them."""
    check_reports(files)
    recorded = RecordedRun(request, label)
    # One connection serves throughout, since the store's name may come to mean another file.
    with store_of(request.config, request.state_dir) as store:
        carry_out = partial(recorded.run_in, store)
        return watch_and_report(
            carry_out, recorded.stop, store, request.cells, files, on_regression, show
        )


def check_reports(files: Mapping[str, Path]) -> None:
    if len(set(map(realpath, files.values()))) < len(files):
        raise UsageError("Two reports have the same file. Give each its own.")
    for file in files.values():
        check_writable(file)


def watch_and_report(
    carry_out: Callable[[Listener], Run],
    stop: Callable[[ExitStatus], None],
    store: StoredRuns,
    cells: Sequence[Cell],
    files: Mapping[str, Path],
    on_regression: str | None,
    show: Callable[[Run], None] = show_ending,
) -> Run:
    """The same for a run on this host and for one on a server."""
    with stopping_on_signal(stop):
        with watching(cells) as display:
            run = carry_out(display)
        try:
            _write_reports(run, files, store)
        finally:
            show(run)
    if on_regression and not was_signalled():
        _call_on_regression(on_regression, run, store)
    return run


def stopping_on_signal(stop: Callable[[ExitStatus], None]) -> AbstractContextManager[None]:
    return on_first_signal(lambda number: stop(ExitStatus(128 + number)))


def _write_reports(run: Run, files: Mapping[str, Path], store: StoredRuns) -> None:
    """One that cannot be written costs no other."""
    refusals = []
    for format, file in files.items():
        try:
            write_text(render(run, format, store), file)
        except UsageError as error:
            refusals.append(str(error))
    if refusals:
        raise UsageError("\n".join(refusals))


def _call_on_regression(command: str, run: Run, store: StoredRuns) -> None:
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
        variables = {"FARM_RUN": run.id, "FARM_SERVER": run.server or ""}
        if trouble := HostCommand(command, Path(), variables).run(text):
            warn(f"The --on-regression command {trouble}")


def print_plan(plan: Plan) -> None:
    page = stdout_page()
    for target, workloads in groupby(plan.workloads, lambda workload: workload.target):
        devices = ", ".join(device.name for device in target.devices)
        way = f"{target.transport}: {devices}" if target.transport else f"worker {target.worker}"
        page.line(f"{target.name} ({target.platform}, {way})", "bold")
        for workload in workloads:
            backends = ", ".join(
                f"{cell.backend} (skipped)" if workload.skip_reason(cell) else cell.backend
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

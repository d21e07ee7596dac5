"""Running many trials in one wait for the link, each in a process and a folder of its own."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack

from msgspec import Struct

from farm.core.errors import DeviceLost, Fault
from farm.models.execution import Execution, Trial
from farm.models.running.executor import DeviceExecutor, Process
from farm.models.running.trial_folder import remove_folders, send_folders
from farm.targets.series import Program, Series, how_many_fit


class Order(Struct, frozen=True):
    executor: DeviceExecutor
    trial: Trial
    delegated: bool


def run_ahead(
    orders: Sequence[Order], on_start: Callable[[int], None], before_each: str = ":"
) -> Generator[Execution | None]:
    """For as many of the first as one `Series` runs. The shell is busy until the last is taken.

    None comes last, for one that met a stall or a fault. Its executor can look into that.
    `on_start` hears the position of each order as the device comes to it.
    """
    processes = [each.executor.process(each.trial, delegated=each.delegated) for each in orders]
    processes = processes[: how_many_fit(map(_program, processes))]
    folders = [each.folder for each in processes]
    shell, functions = orders[0].executor.shell, "".join({each.functions for each in processes})
    # The series ends outside the `try`, since a fault in ending it belongs to no order.
    with ExitStack() as started:
        try:
            send_folders(folders)
            programs = [*map(_program, processes)]
            series = started.enter_context(Series(shell, programs, functions, before_each))
            yield from _follow(series, zip(orders, processes, strict=False), on_start)
        except DeviceLost:
            raise  # Without waiting for it a second time.
        except Fault:
            yield None
    remove_folders(folders)


def _follow(
    series: Series, planned: Iterable[tuple[Order, Process]], on_start: Callable[[int], None]
) -> Iterator[Execution]:
    watched_until = time.monotonic()
    for position, (order, process) in enumerate(planned):
        if position and time.monotonic() - watched_until > order.executor.timeout:
            return  # A step may have outlasted its limit unseen, as while farm was suspended.
        on_start(position)
        report = order.executor.report_on(process, series)
        watched_until = time.monotonic()
        outputs = memoryview(series.finish_program())
        if report.output_size and len(outputs) != report.output_size:
            series.end()  # The process hung in its exit, or a child of it printed afterwards.
            outputs = process.folder.outputs({0: report.output_size})[0]
        yield report.execution(outputs, order.trial.timed, bool(order.trial.later))
        if not series.goes_on:
            return


def _program(process: Process) -> Program:
    return Program(process.script, process.folder.output_path(0) if process.budget is None else "")

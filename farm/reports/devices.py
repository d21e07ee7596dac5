"""The lab's devices, for a terminal."""

from collections.abc import Sequence
from datetime import datetime

from farm.core.availability import Availability, DeviceStatus, WorkerStatus
from farm.core.words import plural
from farm.reports.page import Page
from farm.reports.text import one_line
from farm.reports.wording import device_heading

_HEADINGS = ("TARGET", "DEVICE", "STATE", "WHO", "SINCE", "UNTIL", "LOSSES", "WHY")


def print_devices(statuses: Sequence[DeviceStatus], days: int, page: Page) -> None:
    rows = [_HEADINGS, *map(_row, statuses)]
    if any(status.worker for status in statuses):
        workers = ["WORKER", *(status.worker or "-" for status in statuses)]
        rows = [(worker, *row) for worker, row in zip(workers, rows, strict=True)]
    page.columns(rows)
    for status in statuses:
        if remarks := _remarks(status, days):
            page.line()
            page.line(device_heading(status.target, status.name), "bold")
            for remark in remarks:
                page.paragraph(one_line(remark))


def print_workers(workers: Sequence[WorkerStatus], page: Page) -> None:
    if workers:
        page.line()
        page.columns([("WORKER", "STATE", "SEEN", "FARM", "ERROR"), *map(_worker_row, workers)])


def _worker_row(worker: WorkerStatus) -> tuple[str, ...]:
    state = "online" if worker.online else "offline"
    cells = (worker.name, state, _time(worker.last_seen), worker.farm_version, worker.error)
    return tuple(cell or "-" for cell in cells)


def _row(status: DeviceStatus) -> tuple[str, ...]:
    why = None if status.state is Availability.UNREACHABLE else status.reason
    cells = (
        *(status.target, status.name, status.state.value),
        "you" if status.yours else status.holder,
        *(_time(status.since), _time(status.until)),
        str(len(status.losses) or ""),
        why,
    )
    return tuple(cell or "-" for cell in cells)


def _remarks(status: DeviceStatus, days: int) -> list[str]:
    remarks = []
    if status.reachable is False:
        is_the_state = status.state is Availability.UNREACHABLE
        remarks.append(status.reason if is_the_state and status.reason else "It does not answer.")
    if status.in_use_by and status.state is not Availability.BUSY:
        remarks.append(f"It is in use by {status.in_use_by}.")
    if status.losses:
        last = status.losses[0]
        remarks.append(
            f"{plural(len(status.losses), 'run')} of the last {days} days lost it. "
            f"The latest was {last.run}: {last.message}"
        )
    return remarks


def _time(moment: datetime | None) -> str | None:
    return f"{moment.astimezone():%b %d %H:%M}" if moment else None

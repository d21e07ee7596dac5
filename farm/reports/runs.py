"""The list of stored runs, for a terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, astuple
from rich.console import Console

from farm.core.history import RunSummary
from farm.core.runs import ExitStatus
from farm.core.words import plural
from farm.reports.ci_commands import inert_json
from farm.reports.json import SCHEMA
from farm.reports.page import Page
from farm.reports.wording import duration

_HEADINGS = (
    *("Run", "Config", "Label", "Revision"),
    *("Started (UTC)", "Took", "Status", "Results", "Selection"),
)
_FLAGS = {
    "targets": "--target",
    "tflite": "--tflite",
    "backends": "--backend",
    "suites": "--suite",
    "cases": "--case",
    "models": "--model",
    "picked": "picked by",
    "axes": "--axis",
    "devices": "--device",
}
_COUNTED = ("passed", "failed", "known to fail", "skipped", "not run")
_STATUSES: dict[int, tuple[str, str]] = {
    ExitStatus.OK: ("ok", ""),
    ExitStatus.FAILURES: ("FAILED", "red"),
    ExitStatus.USAGE: ("empty", "yellow"),
    ExitStatus.INCOMPLETE: ("INCOMPLETE", "yellow"),
    ExitStatus.INTERNAL_ERROR: ("FAULT", "red"),
    ExitStatus.SIGINT: ("interrupted", "yellow"),
    ExitStatus.SIGTERM: ("terminated", "yellow"),
}


def print_runs(runs: Sequence[RunSummary], console: Console) -> None:
    styles = ["" if run.live else _STATUSES[run.exit_code][1] for run in runs]
    columns = {heading: cells for heading, *cells in zip(_HEADINGS, *map(_row, runs), strict=True)}
    if not any(run.revision for run in runs):
        del columns["Revision"]
    if len({run.config for run in runs} - {None}) < 2:
        del columns["Config"]
    Page(console).columns([list(columns), *zip(*columns.values(), strict=True)], styles)


def render_json(runs: Sequence[RunSummary]) -> str:
    return inert_json({"schema": SCHEMA, "runs": [run_json(run) for run in runs]}, indent=2) + "\n"


def status_of(run: RunSummary) -> str:
    return "running" if run.live else _STATUSES[run.exit_code][0]


def counts_of(run: RunSummary) -> str:
    counts = [f"{n} {words}" for n, words in zip(astuple(run.total), _COUNTED, strict=True) if n]
    if run.live and run.total.not_run:
        counts[-1] += " yet"
    if run.unlisted:
        counts.append(f"{plural(run.unlisted, 'cell')} not listed{' yet' if run.live else ''}")
    return ", ".join(counts) or "no cases"


def selection_of(run: RunSummary) -> str:
    options = ((_FLAGS[field], globs) for field, globs in asdict(run.selection).items())
    selection = " ".join(f"{flag} {','.join(globs)}" for flag, globs in options if globs)
    return "imported" if run.imported else selection or "everything"


def time_taken(run: RunSummary) -> str:
    if run.imported or run.live:
        return "-"
    return duration((run.finished - run.started).total_seconds()) if run.finished else "unfinished"


def _row(run: RunSummary) -> Sequence[str]:
    return (
        run.id,
        run.config or "-",
        run.label or "-",
        run.revision or "-",
        f"{run.started:%Y-%m-%d %H:%M}",
        time_taken(run),
        status_of(run),
        counts_of(run),
        selection_of(run),
    )


def run_json(run: RunSummary) -> dict[str, Any]:
    return {
        "run": run.id,
        "label": run.label,
        "config": run.config,
        "revision": run.revision,
        "started": run.started.isoformat(timespec="seconds"),
        "finished": run.finished.isoformat(timespec="seconds") if run.finished else None,
        "exit_code": run.exit_code,
        "live": run.live,
        "imported": run.imported,
        "selection": asdict(run.selection),
        "counts": asdict(run.total),
        "unlisted_cells": run.unlisted,
    }

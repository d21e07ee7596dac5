"""The cells and workloads that a config and a selection ask for. No device is touched."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.bundles import Bundle, load_bundle
from farm.config import Config, Target
from farm.core.cells import COMMON, Cell
from farm.core.errors import UsageError
from farm.core.selection import Selection, matches
from farm.engine.binaries import BinaryWorkload, binary_names
from farm.engine.work import Workload


@dataclass(frozen=True, slots=True)
class Plan:
    config: Config
    selection: Selection
    cells: Sequence[Cell]
    workloads: Sequence[Workload]
    warnings: Sequence[str]


def make_plan(config: Config, selection: Selection) -> Plan:
    every_cell = [
        Cell(target.name, tflite, backend)
        for target in config.targets
        for tflite in target.tflite
        for backend in (*target.backends, COMMON)
    ]
    warnings = list(_unmatched_globs(every_cell, selection))
    columns: dict[tuple[str, str], list[Cell]] = {}
    for cell in every_cell:
        if (
            matches(selection.targets, cell.target)
            and matches(selection.tflite, cell.tflite)
            and matches(selection.backends, cell.backend)
        ):
            columns.setdefault((cell.target, cell.tflite), []).append(cell)
    if not columns:
        fallback = "No target has that combination of version and backend. See `farm targets`."
        raise UsageError(" ".join(warnings) or fallback)

    loaders: dict[Path, _BundleLoader] = {}
    workloads: list[Workload] = []
    for (name, tflite), cells in columns.items():
        target = config.target(name)
        bundle = None
        if target.bundle:
            path = target.bundle.path_for(target.platform, tflite)
            bundle = loaders.setdefault(path, _BundleLoader(path))
        workloads += _workloads(config, selection, target, cells, bundle)
    idle = {name for name, _ in columns} - {workload.target.name for workload in workloads}
    if idle:
        warnings.append(
            f"Nothing to run on {', '.join(sorted(idle))}: set `bundle` and its `tests`."
        )
    if not workloads:
        raise UsageError(warnings[-1])
    cells = [cell for column in columns.values() for cell in column]
    return Plan(config, selection, cells, workloads, warnings)


def _workloads(
    config: Config,
    selection: Selection,
    target: Target,
    cells: Sequence[Cell],
    bundle: Callable[[], Bundle] | None,
) -> Iterator[Workload]:
    if target.bundle and bundle and selection.wants_tests:
        for test, name in binary_names(target.bundle.tests).items():
            yield BinaryWorkload(
                config, selection, target, cells[0].tflite, cells, test, name, bundle
            )


def _unmatched_globs(cells: Sequence[Cell], selection: Selection) -> Iterator[str]:
    for what, globs, names in (
        ("target", selection.targets, [cell.target for cell in cells]),
        ("TFLite version", selection.tflite, [cell.tflite for cell in cells]),
        ("backend", selection.backends, [cell.backend for cell in cells]),
    ):
        for glob in globs:
            if not any(matches([glob], name) for name in names):
                yield f"No {what} matches {glob!r}. There are: {', '.join(dict.fromkeys(names))}."


class _BundleLoader:
    """Reads a bundle once a run, so that every device tests the same one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._bundle: Bundle | None = None

    def __call__(self) -> Bundle:
        with self._lock:
            self._bundle = self._bundle or load_bundle(self._path)
            return self._bundle

"""The cells and workloads that a config and a selection ask for. No device is touched."""

import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from farm.bundles import Bundle, load_bundle
from farm.config import Config
from farm.core.cells import COMMON, Case, Cell
from farm.core.errors import UsageError
from farm.core.history import reaches
from farm.core.runs import Run
from farm.core.selection import Selection, matches
from farm.core.terms import NO_TERMS, Terms
from farm.engine.binaries import BinaryWorkload, binary_names
from farm.engine.work import Workload

if TYPE_CHECKING:
    from farm.engine.models import Shelf


@dataclass(frozen=True, slots=True)
class Plan:
    config: Config
    selection: Selection
    cells: Sequence[Cell]
    workloads: Sequence[Workload]
    warnings: Sequence[str]
    terms: Terms = NO_TERMS
    label: str | None = None
    models: str | None = None
    """A hash of the selected models."""
    picks: Callable[[Cell, Case], bool] = lambda cell, case: True
    """Narrows the selection to single cases."""
    resumes: Run | None = None


def make_plan(config: Config, selection: Selection, only: Container[Cell] | None = None) -> Plan:
    every_cell = [
        Cell(target.name, tflite, backend)
        for target in config.targets
        for tflite in target.tflite
        for backend in (*target.backends, COMMON)
    ]
    warnings = list(_unmatched_globs(config, every_cell, selection))
    columns: dict[tuple[str, str], list[Cell]] = {}
    for cell in every_cell:
        if reaches(selection, cell) and (only is None or cell in only):
            columns.setdefault((cell.target, cell.tflite), []).append(cell)
    if not columns:
        fallback = "No target has that combination of version and backend. See `farm targets`."
        raise UsageError(" ".join(warnings) or fallback)

    shelf = _shelf(config, selection)
    workloads = list(_workloads(config, selection, columns, shelf))
    if idle := {name for name, _ in columns} - {workload.target.name for workload in workloads}:
        remedy = "Set `bundle` and its `tests`, or `models`."
        if selection.models:
            remedy = "Models run on a target's `backends`, or on common with xnnpack and none."
        warnings.append(f"Nothing to run on {', '.join(sorted(idle))}. {remedy}")
    if not workloads:
        raise UsageError(warnings[0])
    cells = [cell for column in columns.values() for cell in column]
    models = shelf.hash if shelf else None
    return Plan(config, selection, cells, workloads, warnings, config.terms, models=models)


def _shelf(config: Config, selection: Selection) -> "Shelf | None":
    sources = [each for each in config.models if matches(selection.models, each.name)]
    if not (sources and selection.wants_models):
        return None
    from farm.engine.models import Shelf  # NumPy and TFLite's schema are slow to import.

    return Shelf(sources)


def _workloads(
    config: Config,
    selection: Selection,
    columns: Mapping[tuple[str, str], Sequence[Cell]],
    shelf: "Shelf | None",
) -> Iterator[Workload]:
    loaders: dict[Path, _BundleLoader] = {}
    for (name, tflite), cells in columns.items():
        target, bundle = config.target(name), None
        if target.bundle:
            path = target.bundle.path_for(target.platform, tflite)
            bundle = loaders.setdefault(path, _BundleLoader(path))
            tests = binary_names(target.bundle.tests) if selection.wants_tests else {}
            for test, binary in tests.items():
                yield BinaryWorkload(config, selection, target, tflite, cells, test, binary, bundle)
        if shelf:
            yield from shelf.workloads(config, target, cells, bundle)


def _unmatched_globs(config: Config, cells: Sequence[Cell], selection: Selection) -> Iterator[str]:
    for what, globs, names in (
        ("target", selection.targets, [cell.target for cell in cells]),
        ("TFLite version", selection.tflite, [cell.tflite for cell in cells]),
        ("backend", selection.backends, [cell.backend for cell in cells]),
        ("model", selection.models, [model.name for model in config.models]),
    ):
        for glob in globs:
            if not any(matches([glob], name) for name in names):
                there_are = ", ".join(dict.fromkeys(names)) or "none"
                yield f"No {what} matches {glob!r}. There are: {there_are}."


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

"""The cells and workloads that a config and a selection ask for. No device is touched."""

import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from farm.bundles import Bundle, load_bundle
from farm.config import Config
from farm.core.cells import COMMON, Case, Cell
from farm.core.errors import Fault, UsageError
from farm.core.history import reaches
from farm.core.runs import Run
from farm.core.selection import Selection, matches
from farm.core.terms import NO_TERMS, Terms
from farm.engine.workloads.binaries import BinaryWorkload, binary_names
from farm.engine.workloads.work import Workload

if TYPE_CHECKING:
    from farm.engine.workloads.models import Shelf


class Plan(Struct, frozen=True):
    config: Config
    selection: Selection
    cells: Sequence[Cell]
    workloads: Sequence[Workload]
    warnings: Sequence[str]
    terms: Terms = NO_TERMS
    label: str | None = None
    models: str | None = None
    """The delegate, and a hash of the selected models."""
    picks: Callable[[Cell, Case], bool] = lambda cell, case: True
    """Narrows the selection to single cases."""
    resumes: Run | None = None
    only_lists: bool = False
    """Its cases are planned, and none runs."""


def select_cells(
    config: Config, selection: Selection, only: Container[Cell] | None = None
) -> list[Cell]:
    """Raises UsageError if there are none."""
    cells = [
        c for c in _every_cell(config) if reaches(selection, c) and (only is None or c in only)
    ]
    if not cells:
        fallback = "No target has that combination of version and backend. See `farm targets`."
        raise UsageError(" ".join(_unmatched_globs(config, selection)) or fallback)
    return cells


def with_backends(config: Config, cells: Iterable[Cell]) -> set[Cell]:
    """Also the cells that a case of `common` may move to."""
    every = set(cells)
    targets = {target.name: target.backends for target in config.targets}
    for cell in [each for each in every if each.backend == COMMON]:
        every.update(map(cell.with_backend, targets.get(cell.target, ())))
    return every


def make_plan(
    config: Config,
    selection: Selection,
    only: Container[Cell] | None = None,
    unbuilt: Mapping[Path, Fault] | None = None,
) -> Plan:
    """`unbuilt` are bundles whose build has failed, so that what lies there is out of date."""
    cells = select_cells(config, selection, only)
    warnings = list(_unmatched_globs(config, selection))
    columns: dict[tuple[str, str], list[Cell]] = {}
    for cell in cells:
        columns.setdefault((cell.target, cell.tflite), []).append(cell)
    shelf = _shelf(config, selection)
    workloads = list(_workloads(config, selection, columns, shelf, unbuilt or {}))
    if idle := {name for name, _ in columns} - {workload.target.name for workload in workloads}:
        remedy = "Set `bundle` and its `tests`, or `models`."
        if selection.models:
            remedy = "Models run on a target's `backends`, or on common with xnnpack and none."
        warnings.append(f"Nothing to run on {', '.join(sorted(idle))}. {remedy}")
    if not workloads:
        raise UsageError(warnings[0])
    models = f"{config.delegate} {shelf.hash}" if shelf else None
    return Plan(config, selection, cells, workloads, warnings, config.terms, models=models)


def _shelf(config: Config, selection: Selection) -> "Shelf | None":
    sources = [each for each in config.models if matches(selection.models, each.name)]
    if not (sources and selection.wants_models):
        return None
    from farm.engine.workloads.models import Shelf  # NumPy and TFLite's schema are slow to import.

    return Shelf(sources)


def _workloads(
    config: Config,
    selection: Selection,
    columns: Mapping[tuple[str, str], Sequence[Cell]],
    shelf: "Shelf | None",
    unbuilt: Mapping[Path, Fault],
) -> Iterator[Workload]:
    loaders: dict[Path, _BundleLoader] = {}
    for (name, tflite), cells in columns.items():
        target, bundle = config.target(name), None
        if target.bundle:
            path = target.bundle.path_for(target.platform, tflite)
            bundle = loaders.setdefault(path, _BundleLoader(path, unbuilt.get(path)))
            tests = binary_names(target.bundle.tests) if selection.wants_tests else {}
            for test, binary in tests.items():
                yield BinaryWorkload(config, selection, target, tflite, cells, test, binary, bundle)
        if shelf:
            yield from shelf.workloads(config, target, cells, bundle)


def _every_cell(config: Config) -> list[Cell]:
    return [
        Cell(target.name, tflite, backend)
        for target in config.targets
        for tflite in target.tflite
        for backend in (*target.backends, COMMON)
    ]


def _unmatched_globs(config: Config, selection: Selection) -> Iterator[str]:
    cells = _every_cell(config)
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

    def __init__(self, path: Path, fault: Fault | None) -> None:
        self._path = path
        self._fault = fault
        self._lock = threading.Lock()
        self._bundle: Bundle | None = None

    def __call__(self) -> Bundle:
        if self._fault:
            raise self._fault
        with self._lock:
            self._bundle = self._bundle or load_bundle(self._path)
            return self._bundle

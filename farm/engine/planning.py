"""The cells and workloads that a config and a selection ask for. No device is touched."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle, load_bundle
from farm.bundles.received import load_kept
from farm.config import Config, Target
from farm.config.axes import axis_named
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.errors import Fault, RuntimeFault, UsageError
from farm.core.history import reaches
from farm.core.selection import Selection, globs_by_axis, matches
from farm.engine.request import FailedBuild, Request
from farm.engine.workloads.binaries import BinaryWorkload, binary_names
from farm.engine.workloads.roles import Workload
from farm.engine.workloads.unread_models import UnreadModels
from farm.fetching import provide_model_libraries

if TYPE_CHECKING:
    from farm.engine.workloads.models import SelectedModels


class Plan(Struct, frozen=True, dict=True):
    """A request's workloads on this host. Their files are read when they are first needed."""

    request: Request
    workloads: Sequence[Workload]
    selected: "SelectedModels | None"

    @cached_property
    def models(self) -> str | None:
        """The delegate, and a hash of the selected models."""
        return f"{self.request.config.delegate} {self.selected.hash}" if self.selected else None

    @property
    def warnings(self) -> list[str]:
        request = self.request
        warnings = list(_unmatched_globs(request.config, request.selection))
        busy = {workload.target.name for workload in self.workloads}
        if idle := {cell.target for cell in request.cells} - busy:
            remedy = "Set `bundle` and its `tests`, or `models`."
            if request.selection.models:
                remedy = "Models run on a target's `backends`, or on common with xnnpack and none."
            warnings.append(f"Nothing to run on {', '.join(sorted(idle))}. {remedy}")
        for axis in request.config.unused_axes:
            if len({dict(cell.variant).get(axis) for cell in request.cells}) > 1:
                warnings.append(
                    f"Nothing depends on the axis {axis}, so its values all run alike. "
                    f"Put {{{axis}}} in `bundle.path`, or {axis} in the `when` of an override."
                )
        return warnings


def narrowed(config: Config, selection: Selection) -> Selection:
    """To the targets that have its devices, so that a stored run tells which cells it was for.

    Raises UsageError if it names an axis that the config lacks, or none of its devices.
    """
    for axis in globs_by_axis(selection.axes):
        axis_named(axis, dict(config.axes))
    if not selection.devices:
        return selection
    targets = [each for each in config.targets if matches(selection.targets, each.name)]
    kept = tuple(each.name for each in targets if may_have_device(each, selection))
    if not kept:
        fallback = "No selected target has that device. See `farm targets`."
        raise UsageError(" ".join(_unmatched_globs(config, selection)) or fallback)
    if len(kept) == len(targets):
        return selection
    # A glob that matches nothing stays, to be warned of.
    unmatched = [g for g in selection.targets if not any(matches([g], t.name) for t in targets)]
    return replace(selection, targets=(*kept, *unmatched))


def with_devices(target: Target, selection: Selection) -> Target:
    """With only those that are selected."""
    devices = tuple(each for each in target.devices if matches(selection.devices, each.name))
    return replace(target, devices=devices)


def may_have_device(target: Target, selection: Selection) -> bool:
    """Only its worker knows the devices of a target that has no transport."""
    return not target.transport or bool(with_devices(target, selection).devices)


def require_transports(config: Config, cells: Iterable[Cell]) -> None:
    """Raises UsageError if only a worker can reach one of their targets."""
    names = {cell.target for cell in cells}
    for target in config.targets:
        if target.name in names and not target.transport:
            raise UsageError(
                f"Only the worker {target.worker} can reach {target.name}. Run it with --server, "
                "choose others with --target, or give it a `transport`."
            )


def select_cells(config: Config, selection: Selection) -> list[Cell]:
    """Raises UsageError if there are none."""
    selection = narrowed(config, selection)
    cells = [cell for cell in config.cells if reaches(selection, cell)]
    if not cells:
        fallback = "No target has that combination of version and backend. See `farm targets`."
        raise UsageError(" ".join(_unmatched_globs(config, selection)) or fallback)
    return cells


def with_backends(config: Config, cells: Iterable[Cell]) -> set[Cell]:
    """Also the cells that a case of `common` may move to."""
    cells = set(cells)
    return cells | {cell for cell in config.cells if cell.common in cells}


def make_request(config: Config, selection: Selection) -> Request:
    """Raises UsageError if there is nothing to run."""
    selection = narrowed(config, selection)
    cells = tuple(select_cells(config, selection))
    plan = make_plan(Request(config=config, selection=selection, cells=cells))
    if not plan.workloads:
        raise UsageError(plan.warnings[0])
    return plan.request


def make_plan(request: Request) -> Plan:
    try:
        selected = _selected_models(request)
    except RuntimeFault as fault:
        return Plan(request, [*_workloads(request, None), *_unread_models(request, fault)], None)
    return Plan(request, list(_workloads(request, selected)), selected)


def _selected_models(request: Request) -> "SelectedModels | None":
    config, selection = request.config, request.selection
    sources = [each for each in config.models if matches(selection.models, each.name)]
    if not (sources and selection.wants_models):
        return None
    provide_model_libraries()
    from farm.engine.workloads.models import SelectedModels

    speeds, run_id = request.earlier_speeds, request.run_id or ""
    if request.received is None:
        return SelectedModels(sources, speeds, run_id)
    return SelectedModels(sources, speeds, run_id, lambda old: load_kept(old.hash, old.path))


def _unread_models(request: Request, fault: Fault) -> Iterator[Workload]:
    config, selection = request.config, request.selection
    names = (each.name for each in config.models if matches(selection.models, each.name))
    cases = tuple(Case.named(Kind.MODEL, name) for name in names)
    for column, cells in _columns(request).items():
        target = with_devices(config.target(column.target), selection)
        if ours := [c for c in cells if (c.backend == COMMON) == config.models_run_on_common]:
            yield UnreadModels(config, target, column.tflite, ours, cases, fault)


def _columns(request: Request) -> dict[Cell, list[Cell]]:
    """The cells that differ only in their backend, by their `common`."""
    columns: dict[Cell, list[Cell]] = {}
    for cell in filter(set(request.config.cells).__contains__, request.cells):
        columns.setdefault(cell.common, []).append(cell)
    return columns


def _workloads(request: Request, selected: "SelectedModels | None") -> Iterator[Workload]:
    config, selection = request.config, request.selection
    failed_builds = {each.path: each for each in request.failed_builds}
    received = {e.path: partial(load_kept, e.hash, e.origin) for e in request.received or ()}
    loaders: dict[Path, _BundleLoader] = {}
    targets = {target.name: with_devices(target, selection) for target in config.targets}
    for column, cells in _columns(request).items():
        target, tflite, bundle = targets[column.target], column.tflite, None
        if target.bundle:
            path = target.bundle.path_for(target.platform, tflite, column.variant)
            load = received.get(path) or partial(load_bundle, path)
            bundle = loaders.setdefault(path, _BundleLoader(load, failed_builds.get(path)))
            tests = binary_names(target.bundle.tests) if selection.wants_tests else {}
            for test, binary in tests.items():
                yield BinaryWorkload(config, selection, target, tflite, cells, test, binary, bundle)
        if selected:
            yield from selected.workloads(config, target, cells, bundle)


def _unmatched_globs(config: Config, selection: Selection) -> Iterator[str]:
    cells = config.cells
    by_axis = globs_by_axis([each.lower() for each in selection.axes])
    devices = [device.name for target in config.targets for device in target.devices]
    knows_devices = all(target.transport for target in config.targets)
    for what, globs, names in (
        ("target", selection.targets, [cell.target for cell in cells]),
        ("TFLite version", selection.tflite, [cell.tflite for cell in cells]),
        ("backend", selection.backends, [cell.backend for cell in cells]),
        *((axis, by_axis.get(axis.lower(), ()), values) for axis, values in config.axes),
        ("device", selection.devices if knows_devices else (), devices),
        ("model", selection.models, [model.name for model in config.models]),
    ):
        for glob in globs:
            if not any(matches([glob], name) for name in names):
                there_are = ", ".join(dict.fromkeys(names)) or "none"
                yield f"No {what} matches {glob!r}. There are: {there_are}."


class _BundleLoader:
    """Reads a bundle once a run, so that every device tests the same one."""

    def __init__(self, load: Callable[[], Bundle], failed_build: FailedBuild | None) -> None:
        self._load = load
        self._failed_build = failed_build
        self._lock = threading.Lock()
        self._bundle: Bundle | None = None

    def __call__(self) -> Bundle:
        if self._failed_build:
            raise Fault(self._failed_build.cause, self._failed_build.message)
        with self._lock:
            self._bundle = self._bundle or self._load()
            return self._bundle

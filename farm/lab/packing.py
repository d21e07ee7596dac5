"""From a client's request to an order, and the files that go with it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import File, bundle_of, load_bundle
from farm.bundles.content import Content
from farm.bundles.received import listing_of
from farm.config import ModelSource, Target
from farm.core.cells import Cell
from farm.core.errors import BundleFault, UsageError
from farm.core.selection import matches
from farm.engine import Request
from farm.fetching import provide_model_libraries
from farm.lab.orders import (
    ModelFile,
    Order,
    OrderedBundle,
    OrderedModel,
    OrderedTarget,
    Settings,
    idle,
)
from farm.runs.recording import criteria_to_store

AS_THEY_ARE = (
    *("selection", "cells", "picks", "earlier", "durations", "earlier_speeds"),
    *("only_lists", "revision", "run_id", "wait", "deadline"),
)
"""The fields that a Request and an Order share."""


class Packed(Struct, frozen=True):
    order: Order
    files: Mapping[str, Content]
    """By SHA-256."""


def pack(request: Request) -> Packed:
    """Raises UsageError for a target with no `worker`.

    A bundle or a model that cannot be read travels as its fault, which the run then reports as a
    local one would.
    """
    config, selection = request.config, request.selection
    busy = {cell.target for cell in request.cells}
    if busy:  # A run that is resumed may have nothing left.
        _require_workers([target for target in config.targets if target.name in busy])
    files: dict[str, Content] = {}
    models = [each for each in config.models if matches(selection.models, each.name)]
    order = Order(
        **{field: getattr(request, field) for field in AS_THEY_ARE},
        config_name=config.name_in(request.state_dir),
        criteria=config.criteria if request.run_id else criteria_to_store(request),
        settings=Settings(**{key: getattr(config, key) for key in Settings.__struct_fields__}),
        targets=tuple(
            _target(each) if each.name in busy else idle(_target(each)) for each in config.targets
        ),
        bundles=tuple(_bundles(request, files)),
        models=tuple(_model(each, files) for each in models if selection.wants_models),
    )
    return Packed(order, files)


def _require_workers(targets: list[Target]) -> None:
    if not targets:
        raise UsageError("The config no longer has any of those targets.")
    if lacking := [target.name for target in targets if not target.worker]:
        raise UsageError(
            f"No worker is named for {', '.join(lacking)}. Give each target of a run through a "
            "server its `worker`, or choose others with --target."
        )


def _target(target: Target) -> OrderedTarget:
    return OrderedTarget(
        name=target.name,
        worker=target.worker,
        platform=target.platform,
        backends=target.backends,
        tflite=target.tflite,
        tests=target.bundle.tests if target.bundle else None,
        env=target.env,
        runtime=target.runtime,
        uses_bundled_tflite=target.uses_bundled_tflite,
    )


def _bundles(request: Request, files: dict[str, Content]) -> Iterator[OrderedBundle]:
    config = request.config
    users: dict[Path, dict[Cell, None]] = {}
    for cell in filter(set(config.cells).__contains__, request.cells):
        if path := config.bundle_path(cell):
            users.setdefault(path, {})[cell.common] = None
    failed_builds = {each.path: each for each in request.failed_builds}
    for path, columns in users.items():
        empty = OrderedBundle(columns=tuple(columns), origin=str(path))
        try:
            if failed := failed_builds.get(path):
                raise BundleFault(failed.cause, failed.message)
            bundle = load_bundle(path)
        except BundleFault as fault:
            yield replace(empty, fault=(fault.cause, str(fault)))
        else:
            files |= {e.content.digest: e.content for e in bundle.entries if isinstance(e, File)}
            yield replace(empty, entries=listing_of(bundle))


def _model(source: ModelSource, files: dict[str, Content]) -> OrderedModel:
    provide_model_libraries()
    from farm.models.bundle.loading import files_of
    from farm.models.graph import InvalidModel

    def listed(path: Path) -> ModelFile:
        content = bundle_of({"file": path}).content_of("file")
        files[content.digest] = content
        return ModelFile(name=path.name, digest=content.digest, size=content.size)

    try:
        manifest, named = files_of(source)
        return OrderedModel(
            name=source.name,
            manifest=listed(manifest) if manifest else None,
            files=tuple(map(listed, named)),
        )
    except (InvalidModel, BundleFault) as fault:
        return OrderedModel(name=source.name, refusal=str(fault))

"""From a worker's share of an order, and that worker's own config, to a request.

No path in the request comes from the order: each is the worker's own, or in its cache.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import asdict, replace

from farm.bundles.cache import cached_folder, user_cache
from farm.bundles.received import KEPT_BUNDLES, keep_bundle
from farm.config import BundleSpec, CaseSettings, Config, ModelSource, Target
from farm.config.models import MANIFEST
from farm.config.overrides import Override
from farm.core.cells import Cell, Kind
from farm.core.errors import Fault
from farm.core.results import Problem
from farm.core.selection import escaped, matches
from farm.engine import Request
from farm.engine.planning import with_devices
from farm.engine.request import FailedBuild, ReceivedBundle
from farm.lab.checking import check_order
from farm.lab.files import is_older
from farm.lab.orders import Order, OrderedModel, OrderedTarget, share_of, with_cells
from farm.lab.packing import AS_THEY_ARE

OWN_CONFIG = ("path", "keep_bundle_days", "keep_run_days")
OWN_TARGET = ("worker", "transport", "devices", "slots", "launcher", "reconnect", "preflight")
"""The fields that only the worker's config decides."""

_KEPT_MODELS = "received/models"

PathOf = Callable[[str], Path]


class Unpacked(Struct, frozen=True):
    request: Request
    problems: tuple[Problem, ...]
    """One for each target that this worker cannot run as ordered. The request lacks its cells."""


def unpack(share: Order, worker: str, own: Config, state_dir: Path, path_of: PathOf) -> Unpacked:
    """`path_of` gives the file that has a SHA-256, which its caller has checked.

    Raises UsageError for an unsound order, and a Fault if the cache cannot take its files.
    """
    check_order(share)
    share = share_of(share, worker)
    offered = {target.name: target for target in own.targets if target.worker == worker}
    problems = [
        Problem(target.name, None, "worker-mismatch", f"The worker {worker} {why}")
        for target in share.targets
        if target.worker and (why := _mismatch(target, offered.get(target.name), share, own))
    ]
    refused = {problem.target for problem in problems}
    cells = tuple(cell for cell in share.cells if cell.target not in refused)
    share = with_cells(share, cells)
    serving = {cell.target for cell in share.cells}
    targets = (
        _joined(target, offered[target.name], share) if target.name in serving else _idle(target)
        for target in share.targets
    )
    try:
        config = Config(
            **asdict(share.settings),
            **{field: getattr(own, field) for field in OWN_CONFIG},
            name=share.config_name,
            targets=tuple(targets),
            models=tuple(_model(model, path_of) for model in share.models),
            criteria=replace(share.criteria, bundle_path=None, config_file=None),
        )
        bundles = list(_bundles(share, config, path_of))
    except OSError as error:
        raise Fault(
            "cache-full",
            f"The worker {worker} cannot keep the run's files in {user_cache()}: {error.strerror}.",
        ) from error
    request = Request(
        **{field: getattr(share, field) for field in AS_THEY_ARE},
        config=replace(config, overrides=(*_runtime_overrides(own, share), *config.overrides)),
        failed_builds=tuple(each for each in bundles if isinstance(each, FailedBuild)),
        received=tuple(each for each in bundles if isinstance(each, ReceivedBundle)),
        state_dir=state_dir,
    )
    return Unpacked(request, tuple(problems))


def prune_unpacked(days: float) -> None:
    """Remove the bundles and models that no order has named for that long. Call it between runs."""
    for kind in (KEPT_BUNDLES, _KEPT_MODELS):
        for folder in (user_cache() / kind).glob("[!.]*"):
            if is_older(folder, days):
                # Renamed first, so that a folder that is half gone is never taken for a whole one.
                shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}.partial")))


def _mismatch(
    wanted: OrderedTarget, target: Target | None, share: Order, own: Config
) -> str | None:
    name = wanted.name
    if not (target and target.devices):
        return f"does not offer {name}. Give it `worker` and `transport` in that worker's config."
    if target.platform != wanted.platform:
        return f"has {name} as {target.platform}, not {wanted.platform}. Correct one `platform`."
    if not with_devices(target, share.selection).devices:
        names = ", ".join(device.name for device in target.devices)
        return f"has no device of {name} that --device chose. It has: {names}."
    cells = [cell for cell in share.cells if cell.target == name]
    known = {None, target.runtime, *_runtimes(own.overrides, cells)}
    asked = [wanted.runtime, *_runtimes(share.settings.overrides, cells)] if share.models else []
    for runtime in asked:
        if runtime not in known and not _is_in_bundle(runtime or ""):
            return (
                f"does not offer the runtime {runtime} for {name}. Name it as a `runtime` in that "
                "worker's config, or put it in the bundle."
            )
    return None


def _runtimes(overrides: tuple[Override, ...], cells: list[Cell]) -> Iterator[str | None]:
    for override in overrides:
        if any(override.when.reaches(cell, Kind.MODEL) for cell in cells):
            yield override.values.runtime


def _is_in_bundle(runtime: str) -> bool:
    parts = PurePosixPath(runtime).parts
    return parts[:1] == ("{bundle}",) and ".." not in parts


def _runtime_overrides(own: Config, share: Order) -> Iterator[Override]:
    """For the targets whose runtime the order leaves open. All else in them is for local runs."""
    left_open = [target.name for target in share.targets if target.worker and not target.runtime]
    for override in own.overrides:
        names = tuple(escaped(name) for name in left_open if matches(override.when.target, name))
        if names and "runtime" in override.changed:
            values = CaseSettings(0.0, 0, runtime=override.values.runtime)
            yield Override(replace(override.when, target=names), ("runtime",), values)


def _idle(target: OrderedTarget) -> Target:
    return Target(
        name=target.name,
        transport=None,
        platform=target.platform,
        backends=target.backends,
        tflite=target.tflite,
        devices=(),
    )


def _joined(ordered: OrderedTarget, own: Target, share: Order) -> Target:
    bundle = None
    if ordered.tests is not None:
        # Nothing lies at these paths. They only tell `Request.received` apart.
        folder = user_cache() / "received/names" / hashlib.sha256(own.name.encode()).hexdigest()
        pattern = "/".join(["{tflite}", *(f"{{{axis}}}" for axis, _ in share.settings.axes)])
        bundle = BundleSpec(folder=folder, pattern=pattern, tests=ordered.tests)
    return replace(
        _idle(ordered),
        **{field: getattr(own, field) for field in OWN_TARGET},
        bundle=bundle,
        env=tuple(sorted(dict(own.env + ordered.env).items())),
        runtime=ordered.runtime or own.runtime,
        uses_bundled_tflite=ordered.uses_bundled_tflite,
    )


def _bundles(
    share: Order, config: Config, path_of: PathOf
) -> Iterator[ReceivedBundle | FailedBuild]:
    for bundle in share.bundles:
        paths = list(filter(None, map(config.bundle_path, bundle.columns)))
        if bundle.fault:
            yield from (FailedBuild(path, *bundle.fault) for path in paths)
        elif paths:
            bundle_hash = keep_bundle(bundle.entries, bundle.origin, path_of)
            yield from (ReceivedBundle(path, bundle_hash, bundle.origin) for path in paths)


def _model(model: OrderedModel, path_of: PathOf) -> ModelSource:
    if model.refusal is not None:
        return ModelSource(model.name, user_cache() / _KEPT_MODELS, refusal=model.refusal)
    copies = {f"{at}/{file.name}": file.digest for at, file in enumerate(model.files)}
    names = list(copies)
    if model.manifest:
        copies[MANIFEST] = model.manifest.digest

    def fill(folder: Path) -> None:
        for name, digest in copies.items():
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(path_of(digest), folder / name)

    key = hashlib.sha256(ascii(copies).encode()).hexdigest()[:32]
    folder = cached_folder(f"{_KEPT_MODELS}/{key}", fill)
    folder.touch()  # Its time is its last use.
    files = tuple(folder / name for name in names)
    return ModelSource(model.name, folder if model.manifest else files[0], received=files)

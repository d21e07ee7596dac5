"""From the targets as they are written to complete ones, with the lab's defaults filled in."""

from collections.abc import Iterable

from farm.config.builds import resolve_build
from farm.config.devices import resolve_devices
from farm.config.document import Place
from farm.config.reading import missing_key
from farm.config.schema import BundleSection, FarmFile, TargetSection, TargetsFile
from farm.config.specs import BundleSpec, Target
from farm.config.values import placeholders_in
from farm.core.cells import ARMNN_BACKENDS, COMMON


def resolve_targets(
    lab: FarmFile, top: Place, included: Iterable[tuple[TargetsFile, Place]]
) -> tuple[Target, ...]:
    targets = []
    defined_at: dict[str, Place] = {}
    spellings = {backend.lower(): backend for backend in ARMNN_BACKENDS}
    files = [(lab, top), *included]
    if not _only_offers_devices(lab, [file for file, _ in files]):
        _require_what_to_test(lab, top, files)
    for file, file_top in files:
        for name, section in file.targets.items():
            place = file_top / "targets" / name
            # Globs ignore letter case, so they could not tell `Pi` from `pi`.
            if first := defined_at.get(name.lower()):
                raise place.error(f"a target of this name is already at {first}. Rename one.")
            defined_at[name.lower()] = place
            targets.append(
                Target(
                    name=name,
                    worker=section.worker,
                    transport=section.transport,
                    platform=section.platform,
                    backends=_backends(section, spellings),
                    tflite=_versions(section, lab, place / "tflite"),
                    devices=resolve_devices(name, section, place),
                    bundle=_bundle((lab.bundle, top), (section.bundle, place)),
                    build=resolve_build((lab.build, top), (section.build, place)),
                    slots=section.slots,
                    env=tuple(sorted(section.env.items())),
                    launcher=section.launcher,
                    runtime=section.runtime or lab.runtime,
                    reconnect=lab.reconnect if section.reconnect is None else section.reconnect,
                    preflight=section.preflight,
                )
            )
            _refuse_clashing_builds(targets[-1], lab, place)
    if not targets:
        raise (top / "targets").error("the lab has no targets. Add `targets:` or `include:`.")
    return tuple(targets)


def _only_offers_devices(lab: FarmFile, files: Iterable[TargetsFile]) -> bool:
    """As a worker's config may. Its clients say what is tested."""
    targets = [target for file in files for target in file.targets.values()]
    if lab.models or lab.bundle or lab.build or not targets:
        return False
    return all(target.worker and not (target.bundle or target.build) for target in targets)


def _require_what_to_test(
    lab: FarmFile, top: Place, files: Iterable[tuple[TargetsFile, Place]]
) -> None:
    if "tflite" not in lab.model_fields_set:
        raise missing_key(top, "tflite")
    for file, file_top in files:
        for name, target in file.targets.items():
            if "backends" not in target.model_fields_set:
                raise missing_key(file_top / "targets" / name, "backends")


def _refuse_clashing_builds(target: Target, lab: FarmFile, place: Place) -> None:
    """Else each variant's build would replace the last, and all would test that one."""
    if not (target.build and target.bundle):
        return
    unplaced = target.build.placeholders - placeholders_in(target.bundle.pattern)
    for axis, values in lab.axes.items():
        if axis in unplaced and len(values) > 1:
            raise place.error(
                f"its `build` depends on {{{axis}}}, but its `bundle.path` does not, so those "
                f"builds would replace each other. Put {{{axis}}} in the path."
            )


def _backends(target: TargetSection, spellings: dict[str, str]) -> tuple[str, ...]:
    """The lab's first spelling of a backend is kept. `common` runs whether listed or not."""
    return tuple(
        spellings.setdefault(backend.lower(), backend)
        for backend in target.backends
        if backend.lower() != COMMON
    )


def _versions(target: TargetSection, lab: FarmFile, place: Place) -> tuple[str, ...]:
    wanted = target.tflite or lab.tflite
    for index, version in enumerate(wanted):
        if version not in lab.tflite:
            raise place.error(
                f"{version} is not among the lab's versions ({', '.join(lab.tflite)}). "
                "Add it to the top-level `tflite`, or remove it here.",
                line_of=index,
            )
    return tuple(version for version in lab.tflite if version in wanted)


def _bundle(*layers: tuple[BundleSection | None, Place]) -> BundleSpec | None:
    """Each layer is a `bundle` and the place that holds it. Later ones win, key by key."""
    written = [(section, place / "bundle") for section, place in layers if section is not None]
    if not written:
        return None
    keys = {}
    for section, place in written:
        keys.update(section.model_dump(exclude_unset=True, exclude={"path"}))
        if section.path:
            keys.update(folder=place.file.parent, pattern=section.path)
    if "pattern" not in keys:
        _, holder = layers[-1]
        raise (holder / "bundle").error("the bundle has no `path`, here or at the top. Add one.")
    return BundleSpec(**keys)

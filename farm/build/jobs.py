"""Which bundles a selection needs."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.config import BuildSpec, Config
from farm.core.cells import Cell, Kind, Variant, spelled
from farm.core.errors import UsageError
from farm.core.platforms import Platform


class BuildJob(Struct, frozen=True):
    spec: BuildSpec
    platform: Platform
    tflite: str
    path: Path
    """Where the bundle goes."""
    tests: tuple[str, ...]
    variant: Variant = ()
    """Only the axes that are in the bundle's path, since it serves all values of the others."""
    work: Path | None = None
    """A $FARM_WORK in place of the usual one. The log goes beside it."""

    def __str__(self) -> str:
        return " ".join([self.platform, self.tflite, *spelled(self.variant)])


def plan_builds(config: Config, cells: list[Cell]) -> list[BuildJob]:
    """One for each bundle, however many targets share it, and none where everything is skipped."""
    jobs: dict[Path, BuildJob] = {}
    kinds = [Kind.TEST, *([Kind.MODEL] if config.models else [])]
    for cell in cells:
        target = config.target(cell.target)
        if not (target.build and target.bundle):
            continue
        if all(config.skip_reason(cell, kind) for kind in kinds):
            continue
        bundle, spec = target.bundle, target.build.for_variant(cell.variant)
        path = bundle.path_for(target.platform, cell.tflite, cell.variant)
        variant = bundle.part_of(cell.variant)
        job = BuildJob(spec, target.platform, cell.tflite, path, bundle.tests, variant)
        other = jobs.setdefault(path, job)
        if replace(other, tests=job.tests) != job:
            axes = "".join(f", {{{axis}}}" for axis, _ in config.axes)
            raise UsageError(
                f"Two different builds, for {other} and for {target.name}'s {job}, would both go "
                f"to {path}. Put {{platform}}{axes} and {{tflite}} in `bundle.path`, and give a "
                "target with its own `build` its own path."
            )
    if not any(target.build and target.bundle for target in config.targets):
        raise UsageError(f"{config.path} does not say how to build. Give it `build` and `bundle`.")
    return list(jobs.values())

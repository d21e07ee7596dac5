"""`--bundle`: one run's own `bundle.path`."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from farm.config import Config
from farm.config.specs import PATH_PLACEHOLDERS
from farm.config.values import placeholders_in, refuse_unknown_placeholders
from farm.core.cells import Cell
from farm.core.errors import UsageError

_OPTIONS = {"platform": "--target", "tflite": "--tflite"}


def with_bundle_path(config: Config, folder: Path, pattern: str) -> Config:
    """For every target. A relative `pattern` starts from `folder`, and may have placeholders."""
    try:
        refuse_unknown_placeholders(pattern, PATH_PLACEHOLDERS, dict(config.axes))
    except ValueError as error:
        raise UsageError(f"--bundle {pattern}: {error}") from None

    targets = tuple(each.with_bundle_at(folder, pattern) for each in config.targets)
    criteria = replace(config.criteria, bundle_path=(str(folder), pattern))
    return replace(config, targets=targets, criteria=criteria)


def check_sharing(config: Config, pattern: str, cells: Iterable[Cell]) -> list[str]:
    """Warnings where the config gives these cells several builds, and `pattern` only one.

    Along an axis that is a UsageError. A wrong platform or TFLite can show in the run, but nothing
    would show that one release had been given another's verdicts.
    """
    merged: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for cell in filter(set(config.cells).__contains__, cells):
        target = config.target(cell.target)
        own = placeholders_in(target.bundle.pattern if target.bundle else None)
        values = {"platform": target.platform.value, "tflite": cell.tflite, **dict(cell.variant)}
        for name in sorted(own - placeholders_in(pattern)):
            merged[name][values[name]] = None
    warnings = []
    for name, its in merged.items():
        if len(its) > 1:
            option = _OPTIONS.get(name, f"--axis {name}=VALUE")
            message = (
                f"--bundle names the same build for every {name} ({', '.join(its)}), though the "
                f"config has one for each. Put {{{name}}} in the path, or choose with {option}."
            )
            if name not in _OPTIONS:
                raise UsageError(message)
            warnings.append(message)
    return warnings

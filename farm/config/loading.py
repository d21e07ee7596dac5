"""Finding farm.yaml, and loading it with the files that it includes."""

import os
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from farm.config.config import Config
from farm.config.document import Place, open_document
from farm.config.overrides import Override
from farm.config.reading import validate
from farm.config.schema import FarmFile, OverrideSection, TargetsFile
from farm.config.targets import resolve_targets
from farm.core.errors import ConfigError

_USUAL_PLACES = (Path("farm.yaml"), Path("configs/farm.yaml"))


def find_config(explicit: Path | None) -> Path:
    """A file that the user named must exist: another lab is never run in its stead."""
    if explicit is not None:
        return _named_by("--config", explicit)
    if from_environment := os.environ.get("FARM_CONFIG"):
        return _named_by("FARM_CONFIG", Path(from_environment))
    for path in _USUAL_PLACES:
        if os.path.lexists(path):
            return path.absolute()
    raise ConfigError(
        "not found, here or in configs/. Name one with --config or FARM_CONFIG, "
        "or make a lab with `farm demo`.",
        _USUAL_PLACES[0].absolute(),
    )


def load_config(path: Path) -> Config:
    top = open_document(_absolute(path))
    lab = validate(top, FarmFile)
    included = [(validate(place, TargetsFile), place) for place in _open_includes(lab, top)]
    return Config(
        path=top.file,
        tflite=lab.tflite,
        targets=resolve_targets(lab, top, included),
        timeout=lab.timeout,
        retries=lab.retries,
        overrides=tuple(map(_override, lab.overrides)),
    )


def _named_by(source: str, path: Path) -> Path:
    path = _absolute(path)
    if not os.path.lexists(path):
        raise ConfigError(f"no such file. Correct the path in {source}.", path)
    return path


def _absolute(path: Path) -> Path:
    """Free of `..`, but a file that is a symlink keeps its own folder for relative paths."""
    # Unlike Path's methods, these do not raise for an unknown user or a symlink loop.
    folder, name = os.path.split(os.path.expanduser(path))  # noqa: PTH111
    return Path(os.path.realpath(folder), name)


def _open_includes(lab: FarmFile, top: Place) -> Iterator[Place]:
    """Each file once, and never farm.yaml itself, which `*.yaml` also matches."""
    seen = {top.file}
    for index, pattern in enumerate(lab.include):
        files = _matching(pattern, top.file.parent)
        if not files:
            raise (top / "include").error(
                f"no file matches {pattern!r} from {top.file.parent}. Correct it, or remove it.",
                line_of=index,
            )
        for file in files:
            if file not in seen:
                seen.add(file)
                yield open_document(file)


def _matching(pattern: str, folder: Path) -> list[Path]:
    # Path.glob takes no absolute pattern, and would match the hidden files that editors leave.
    names = glob(pattern.replace("[", "[[]"), root_dir=folder, recursive=True)  # noqa: PTH207
    return [_absolute(folder / name) for name in sorted(names)]


def _override(section: OverrideSection) -> Override:
    changed = sorted(section.model_fields_set - {"when", "env"})
    return Override(
        when=section.when,
        changes=tuple((key, getattr(section, key)) for key in changed),
        env=tuple(section.env.items()),
    )

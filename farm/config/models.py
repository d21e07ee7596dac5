"""From the globs under `models` to named files and folders. None of them is opened here."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from farm.config.document import Place
from farm.config.paths import matching

MANIFEST = "model.yaml"


class ModelSource(Struct, frozen=True):
    name: str
    path: Path
    """A .tflite file, or a folder with a model.yaml."""
    received: tuple[Path, ...] | None = None
    """For one from another host, the files that are read in place of those that it names."""
    refusal: str | None = None
    """Why that host could not read it."""


def is_model_file(path: Path) -> bool:
    return path.suffix.lower() == ".tflite" and not os.path.isdir(path)  # noqa: PTH112


def find_models(patterns: Sequence[str], place: Place) -> tuple[ModelSource, ...]:
    """Each model once. A glob may also match other things, such as a README."""
    folder = place.file.parent
    matched = [matching(pattern, folder) for pattern in patterns]
    everything = {path for paths in matched for path in paths}
    by_name: dict[str, ModelSource] = {}
    for index, (pattern, paths) in enumerate(zip(patterns, matched, strict=True)):
        if forgotten := next(_left_out(paths, everything), None):
            raise place.error(
                f"{forgotten.parent} holds {forgotten.name} but no {MANIFEST}. "
                "Add one, or add a pattern for the .tflite files in that folder.",
                line_of=index,
            )
        sources = [source for path in paths if (source := _source(path, everything))]
        if not sources:
            raise place.error(
                f"no .tflite file or folder with a {MANIFEST} matches {pattern!r} from {folder}. "
                "Correct it, or remove it.",
                line_of=index,
            )
        for source in sources:
            first = by_name.setdefault(source.name.lower(), source)
            if first != source:
                message = f"{first.path} and {source.path} have the same name. Rename one."
                raise place.error(message, line_of=index)
            if not source.name.isprintable():
                message = f"the name {source.name!r} is not printable text. Rename that model."
                raise place.error(message, line_of=index)
    return tuple(by_name.values())


def _is_bundle(path: Path) -> bool:
    return os.path.lexists(path / MANIFEST)


def _source(path: Path, everything: set[Path]) -> ModelSource | None:
    if path.name == MANIFEST:
        path = path.parent
    elif is_model_file(path):
        if not (_is_bundle(path.parent) and {path.parent, path.parent / MANIFEST} & everything):
            return ModelSource(path.stem, path)
        path = path.parent  # `**` matches both a bundle and its model.
    return ModelSource(path.name, path) if _is_bundle(path) else None


def _left_out(paths: Sequence[Path], everything: set[Path]) -> Iterator[Path]:
    """A model in each matched folder from which nothing at all would run."""
    for path in paths:
        inside = list(filter(is_model_file, matching("*", path)))
        if inside and not _is_bundle(path) and everything.isdisjoint(inside):
            yield inside[0]

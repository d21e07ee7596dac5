"""Finding farm.yaml, and loading it with the files that it includes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from farm.config.axes import read_axes
from farm.config.config import Config
from farm.config.criteria import read_expectations
from farm.config.document import Place, open_document
from farm.config.models import find_models
from farm.config.overrides import CaseSettings, Override, Scope
from farm.config.paths import USUAL_CONFIGS, absolute, matching, usual_state
from farm.config.reading import suggest, validate
from farm.config.schema import FarmFile, OverrideSection, TargetsFile
from farm.config.targets import resolve_targets
from farm.core.criteria import Criteria
from farm.core.errors import ConfigError
from farm.core.selection import matches


def find_config(explicit: Path | None) -> Path:
    """A file that the user named must exist: another lab is never run in its stead."""
    if explicit is not None:
        return _named_by("--config", explicit)
    if from_environment := os.environ.get("FARM_CONFIG"):
        return _named_by("FARM_CONFIG", Path(from_environment))
    for path in USUAL_CONFIGS:
        if os.path.lexists(path):
            return path.absolute()
    raise ConfigError(
        "not found, here or in configs/. Name one with --config or FARM_CONFIG, "
        "or make a lab with `farm demo`.",
        USUAL_CONFIGS[0].absolute(),
    )


def find_state(explicit: Path | None, config_path: Callable[[], Path]) -> Path:
    """The folder that runs are stored in."""
    if explicit is not None:
        return explicit
    if from_environment := os.environ.get("FARM_STATE"):
        return absolute(Path(from_environment))
    return usual_state(config_path())


def load_config(path: Path, *, for_worker: bool = False) -> Config:
    """A worker may share its file with clients, whose models and known failures it lacks."""
    top = open_document(absolute(path))
    axes = read_axes(top)
    lab = validate(top, FarmFile, axes)
    if for_worker:
        lab = lab.model_copy(update={"models": (), "expectations": None})
    included = [(validate(place, TargetsFile, axes), place) for place in _open_includes(lab, top)]
    targets = resolve_targets(lab, top, included)
    names = {"target": [target.name for target in targets], **axes}
    _check_globs(lab.overrides, names, top / "overrides")
    return Config(
        path=top.file,
        name=lab.name,
        tflite=lab.tflite,
        axes=tuple(lab.axes.items()),
        targets=targets,
        timeout=lab.timeout,
        retries=lab.retries,
        models=find_models(lab.models, top / "models"),
        delegate=lab.delegate,
        delegate_options=tuple(lab.delegate_options.items()),
        tolerance=lab.tolerance,
        locate=lab.locate,
        timing=lab.timing,
        backtraces=lab.backtraces,
        overrides=tuple(map(_override, lab.overrides)),
        criteria=_criteria(lab, top),
        expectations_file=lab.expectations,
        keep_bundle_days=lab.keep.bundle_days,
        keep_run_days=lab.keep.run_days,
        backend_subcases=lab.backend_subcases,
    )


def _criteria(lab: FarmFile, top: Place) -> Criteria:
    ids = [section.id for section in lab.causes]
    for position, cause_id in enumerate(ids):
        if cause_id in ids[:position]:
            message = f"{cause_id!r} is there twice. Give one cause a list of patterns."
            raise (top / "causes" / position).error(message)
    if lab.expectations and not os.path.lexists(lab.expectations):
        message = f"there is no {lab.expectations}. Correct the path, or make an empty file."
        raise (top / "expectations").error(message)
    return Criteria(
        causes=tuple(section.cause for section in lab.causes),
        expectations=read_expectations(lab.expectations, lab.axes) if lab.expectations else (),
    )


def _named_by(source: str, path: Path) -> Path:
    path = absolute(path)
    try:
        path.lstat()
    except OSError as error:
        why = "no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise ConfigError(f"{why}. Correct the path in {source}.", path) from error
    return path


def _open_includes(lab: FarmFile, top: Place) -> Iterator[Place]:
    """Each file once, and never farm.yaml itself, which `*.yaml` also matches."""
    seen = {top.file}
    for index, pattern in enumerate(lab.include):
        files = matching(pattern, top.file.parent)
        if not files:
            raise (top / "include").error(
                f"no file matches {pattern!r} from {top.file.parent}. Correct it, or remove it.",
                line_of=index,
            )
        for file in files:
            if file not in seen:
                seen.add(file)
                yield open_document(file)


def _check_globs(
    overrides: Sequence[OverrideSection], names: Mapping[str, Sequence[str]], place: Place
) -> None:
    """`names` has all that some keys of `when` can match. A slip would silently change nothing."""
    for position, override in enumerate(overrides):
        for key, globs in override.when:
            for index, glob in enumerate(globs if key in names else ()):
                if not any(matches([glob], name) for name in names[key]):
                    message = f"{glob!r} matches no {key}. {suggest(glob, names[key])}"
                    raise (place / position / "when" / key).error(message, line_of=index)


def _override(section: OverrideSection) -> Override:
    changed = sorted(section.model_fields_set - {"when", "env", "delegate_options"})
    values = CaseSettings(
        timeout=0.0,
        retries=0,
        env=tuple(section.env.items()),
        delegate_options=tuple(section.delegate_options.items()),
    )
    values = replace(values, **{key: getattr(section, key) for key in changed})
    return Override(Scope(**section.when.globs), tuple(changed), values)

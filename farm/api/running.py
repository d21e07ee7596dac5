"""Loading a config, running a selection, and reading a stored run."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from farm import config as configs
from farm.api.results import Run
from farm.core.errors import UsageError
from farm.core.selection import Selection
from farm.engine import make_plan, make_request
from farm.runs.recording import RecordedRun
from farm.runs.series import name_at_hand
from farm.store import Store

AnyPath = str | PathLike[str]
Globs = str | Iterable[str]


class Config:
    """Get one from `load_config`."""

    def __init__(self, lab: configs.Config) -> None:
        self._lab = lab
        self.path: Path = lab.path
        self.tflite: Sequence[str] = lab.tflite
        self.axes: Mapping[str, Sequence[str]] = dict(lab.axes)
        self.targets: Sequence[str] = tuple(target.name for target in lab.targets)

    def __repr__(self) -> str:
        return f"<farm.Config {self.path}>"


def load_config(path: AnyPath | None = None) -> Config:
    """By default it is found as the command finds it. Raises FarmError, with the file and line."""
    return Config(configs.load_config(configs.find_config(_path(path))))


def run(
    config: Config,
    *,
    target: Globs = (),
    tflite: Globs = (),
    backend: Globs = (),
    suite: Globs = (),
    case: Globs = (),
    model: Globs = (),
    axis: Mapping[str, Globs] | None = None,
    device: Globs = (),
    label: str | None = None,
    revision: str | None = None,
    state: AnyPath | None = None,
) -> Run:
    """As `farm run`, but it prints nothing. Failures and problems are in the Run, not raised."""
    selection = Selection(*map(_globs, (target, tflite, backend, suite, case, model)))
    selection = replace(selection, axes=_axis_globs(axis or {}), devices=_globs(device))
    request = make_request(config._lab, selection)
    for warning in make_plan(request).warnings:
        warnings.warn(warning, stacklevel=2)
    state_dir = configs.find_state(_path(state), lambda: config.path)
    request = replace(request, state_dir=state_dir, revision=revision)
    return Run(RecordedRun(request, label).run())


def load_run(
    name: str | None = None, *, config: Config | None = None, state: AnyPath | None = None
) -> Run:
    """The latest run, or the one with this id, start of an id, label, or `LABEL~1`.

    The latest run and a label are those of `config`, which by default is found as the command does.
    """
    folder = configs.find_state(
        _path(state), lambda: config.path if config else configs.find_config(None)
    )
    at_hand = config._lab.name_in(folder) if config else name_at_hand(None, folder)
    with Store(folder, config=at_hand) as store:
        return Run(store.load(name))


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _axis_globs(given: Mapping[str, Globs]) -> tuple[str, ...]:
    if not isinstance(given, Mapping):
        raise UsageError(f"`axis` takes a mapping, such as {{'release': '23.08'}}, not {given!r}.")
    return tuple(f"{axis}={glob}" for axis, globs in given.items() for glob in _globs(globs))


def _globs(given: Globs) -> tuple[str, ...]:
    globs = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(glob, str) and glob for glob in globs):
        raise UsageError(
            f"A selection takes names or globs as text, such as '2.10', not {given!r}."
        )
    return globs

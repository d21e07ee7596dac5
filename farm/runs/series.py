"""Whose history a command reads or adds to, where configs may share a state folder."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from farm.config import Config, default_name, find_config, written_name
from farm.core.errors import ConfigError
from farm.store import Store


def store_of(config: Config, state_dir: Path) -> Store:
    return Store(state_dir, config=config.name_in(state_dir))


def name_at_hand(
    explicit: Path | None, state_dir: Path, warn: Callable[[str], None] = lambda message: None
) -> str | None:
    """For a reader of stored runs, which needs no config. None where there is none to go by."""
    try:
        path = find_config(explicit)
    except ConfigError:
        return None
    with Store(state_dir, read_only=True) as store:
        stored = store.configs()
    is_named = bool(explicit or os.getenv("FARM_CONFIG"))
    return name_among(stored, path, state_dir, str(state_dir), is_named, warn)


def name_among(
    stored: Sequence[str],
    path: Path,
    state_dir: Path,
    place: str,
    is_named: bool,
    warn: Callable[[str], None],
) -> str | None:
    """`stored` are the configs that have runs in `place`, a state folder or a server."""
    name = default_name(path, state_dir)
    try:
        if written := written_name(path):
            return written
    except ConfigError:
        if len(stored) > 1:  # There is no telling which of them is meant.
            raise
        return None
    if stored and name not in stored and not is_named:
        # The config merely lies here, and the store may be a copy, such as a CI job's.
        warn(f"No run in {place} is of the config {path}, so those of other configs count.")
        return None
    return name


def new_history_warning(name: str, file_name: str, store: Store, state_dir: Path) -> str | None:
    """A config that has moved or been renamed would otherwise lose its alerts in silence."""
    stored = store.configs()
    if not stored or name in stored:
        return None
    return (
        f"This run starts the history of the config {name!r}, and is not compared with the runs "
        f"of other configs in {state_dir}. If this is the lab that ran there last, "
        f"put `name: {stored[0]}` in {file_name}."
    )

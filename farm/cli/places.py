"""Finding the config and the state folder that a command line means."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from farm.core.errors import ConfigError, UsageError

if TYPE_CHECKING:
    from farm.config import Config, Target
    from farm.reports.commands import Commands
    from farm.store import Store


def chosen_config() -> "Config":
    from farm.config import find_config, load_config

    return load_config(find_config(_given("config")))


def chosen_targets(config: "Config", globs: tuple[str, ...]) -> list["Target"]:
    from farm.core.selection import matches

    for glob in globs:
        if not any(matches([glob], target.name) for target in config.targets):
            there_are = ", ".join(target.name for target in config.targets)
            raise UsageError(f"No target matches {glob!r}. There are: {there_are}.")
    return [target for target in config.targets if matches(globs, target.name)]


def state_dir() -> Path:
    from farm.config import find_config, find_state

    return find_state(_given("state"), lambda: find_config(_given("config")))


def optional_config() -> "Config | None":
    """None only where no lab is named and none lies in the usual places."""
    return chosen_config() if _config_is_named() or config_file() else None


def runs_dir(create: bool = False) -> Path:
    """Where the runs are stored. Those imported with no lab are in the current folder."""
    try:
        return state_dir()
    except ConfigError:
        here = Path(".farm").absolute()
        if _config_is_named() or not (create or here.is_dir()):
            raise
        return here


def stored_runs() -> "Store":
    """The store, for a command that reads it. Labels name the runs of the config at hand."""
    from farm.store import Store

    folder = runs_dir()
    return Store(folder, config=config_at_hand(folder), config_file=config_file())


def config_at_hand(folder: Path) -> str | None:
    """The name that this command line's config has in that state folder."""
    from farm.cli.terminal import warn
    from farm.runs.series import name_at_hand

    return name_at_hand(_given("config"), folder, warn)


def commands_here() -> "Commands":
    """For the lab that this command line means, where there is no run to go by."""
    from farm.reports.commands import commands_for

    if click.get_current_context(silent=True) is None:
        return commands_for(None, None)
    try:
        return commands_for(config_file(), state_dir())
    except ConfigError:
        return commands_for(None, None)


def config_file() -> Path | None:
    from farm.config import find_config

    try:
        return find_config(_given("config"))
    except ConfigError:
        return None


def _config_is_named() -> bool:
    return bool(click.get_current_context().meta.get("farm.config") or os.getenv("FARM_CONFIG"))


def _given(name: str) -> Path | None:
    return click.get_current_context().meta.get(f"farm.{name}")


def remember(context: click.Context, option: click.Parameter, value: Path | None) -> None:
    if value is not None:
        context.meta[f"farm.{option.name}"] = value

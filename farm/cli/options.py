"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from farm.config import Config

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)


def place_options(command: Command) -> Command:
    """`--config` and `--state`, which may stand before or after a command's name."""
    for name, metavar, help in (
        (
            "--state",
            "DIR",
            "Where runs are stored. [default: FARM_STATE, or .farm beside the config]",
        ),
        ("--config", "FILE", "The lab. [default: FARM_CONFIG, farm.yaml, or configs/farm.yaml]"),
    ):
        command = click.option(
            name, metavar=metavar, help=help, expose_value=False, callback=_remember
        )(command)
    return command


def glob_option(flag: str, name: str, what: str) -> Callable[[Command], Command]:
    return click.option(
        flag, name, multiple=True, metavar="GLOB", callback=_split, help=f"Only these {what}."
    )


def chosen_config() -> "Config":
    from farm.config import find_config, load_config

    return load_config(find_config(_given("config")))


def state_dir() -> Path:
    if chosen := _given("state") or os.environ.get("FARM_STATE"):
        return Path(chosen).expanduser()
    from farm.config import find_config

    return find_config(_given("config")).parent / ".farm"


def _given(name: str) -> Path | None:
    text = click.get_current_context().meta.get(f"farm.{name}")
    return Path(text).expanduser() if text else None


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"farm.{option.name}"] = value


def _split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    globs: list[str] = []
    for value in values:
        parts = [part.strip() for part in value.split(",") if part.strip()]
        if not parts:
            # As from a variable that is not set. Running everything would be a surprise.
            raise click.BadParameter("it is empty. Give a name or a glob, or leave the option out.")
        globs += parts
    return tuple(globs)

"""Finding the config, the state folder and the server that a command line means."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from farm.core.errors import ConfigError, UsageError

if TYPE_CHECKING:
    from farm.client.server import Server
    from farm.client.store import RemoteStore
    from farm.config import Config, Target
    from farm.lab.api import ServerApi
    from farm.reports.commands import Commands
    from farm.store import StoredRuns


def chosen_config() -> "Config":
    from farm.config import find_config, load_config

    return load_config(find_config(_given("config")))


def chosen_targets(config: "Config", globs: tuple[str, ...]) -> list["Target"]:
    from farm.core.selection import matches

    require_matches(globs, [target.name for target in config.targets])
    return [target for target in config.targets if matches(globs, target.name)]


def require_matches(globs: tuple[str, ...], targets: list[str]) -> None:
    from farm.core.selection import matches

    for glob in globs:
        if not any(matches([glob], target) for target in targets):
            there_are = ", ".join(targets) or "none"
            raise UsageError(f"No target matches {glob!r}. There are: {there_are}.")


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


def chosen_server() -> str | None:
    """Its address. What was typed counts before FARM_SERVER, so --state means this host."""
    typed, is_here = _given("server"), _given("no_server") or _given("state")
    if typed and is_here:
        other = "--no-server" if _given("no_server") else "--state"
        raise UsageError(f"--server means the server's runs, and {other} this host's. Give one.")
    url = typed or os.environ.get("FARM_SERVER")
    if not url or is_here or not _given("takes_server"):
        return None
    from farm.lab.extra import require_extra

    require_extra("--server" if typed else "FARM_SERVER")
    from farm.lab.api import checked_url

    return checked_url(url)


def withhold_token() -> None:
    """Nothing that farm starts inherits it: a build or a test may be a stranger's change."""
    click.get_current_context().meta["farm.token"] = os.environ.pop("FARM_TOKEN", "")


def server_api(url: str) -> "ServerApi":
    from farm.lab.api import ServerApi

    return ServerApi.from_environment(url, {**os.environ, "FARM_TOKEN": _given("token")})


def server_at_hand() -> "Server":
    """The chosen one. A command has one connection to it, which ends with the command."""
    context = click.get_current_context()
    if "farm.connection" not in context.meta:
        url = chosen_server()
        assert url
        from farm.client.server import Server

        context.meta["farm.connection"] = Server(context.with_resource(server_api(url)))
    server: Server = context.meta["farm.connection"]
    return server


@contextmanager
def stored_runs(config: "Config | None" = None, *, of_all: bool = False) -> Iterator["StoredRuns"]:
    """For reading. Labels name the runs of `config`, of the config at hand, or `of_all` configs."""
    from farm.store import Store

    if chosen_server():
        yield remote_store(config, of_all=of_all)
        return
    folder = runs_dir()
    name = None
    if config:
        name = config.name_in(folder)
    elif not of_all:
        name = config_at_hand(folder)
    with Store(folder, config=name, config_file=config_file()) as store:
        yield store


def remote_store(config: "Config | None", *, of_all: bool = False) -> "RemoteStore":
    from farm.cli.terminal import warn
    from farm.client.store import RemoteStore
    from farm.config.paths import usual_state
    from farm.runs.series import name_among
    from farm.store.series import configs_of

    server, file = server_at_hand(), config_file()
    if config:
        return RemoteStore(server, name_in_store(config), config.path)
    if of_all or not file:
        return RemoteStore(server)
    stored = configs_of(RemoteStore(server).entries())
    name = name_among(stored, file, usual_state(file), server.url, _config_is_named(), warn)
    return RemoteStore(server, name, file)


def name_in_store(config: "Config") -> str:
    """The name that this config's runs have, on the server if one is chosen."""
    from farm.config.paths import usual_state

    return config.name_in(usual_state(config.path) if chosen_server() else runs_dir())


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
        if server := chosen_server():
            return commands_for(config_file(), None, server=server)
        return commands_for(config_file(), state_dir())
    except UsageError:
        return commands_for(None, None)


def config_file() -> Path | None:
    from farm.config import find_config

    try:
        return find_config(_given("config"))
    except ConfigError:
        return None


def _config_is_named() -> bool:
    return bool(click.get_current_context().meta.get("farm.config") or os.getenv("FARM_CONFIG"))


def _given(name: str) -> Any:
    return click.get_current_context().meta.get(f"farm.{name}")


def remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        context.meta[f"farm.{option.name}"] = value

"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import click

from farm.cli.completion import completing
from farm.cli.places import remember
from farm.core.results import Flag

Command = TypeVar("Command", bound=Callable[..., Any])


class _TypedPath(click.Path):
    """A shell leaves the ~ of `--json=~/x` as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if value == "":
            self.fail("it is empty. Give a path, or leave it out.", param, ctx)
        if value == "-":
            self.fail("give a path. /dev/stdin and /dev/stdout are paths too.", param, ctx)
        try:
            path = Path(value).expanduser()
        except RuntimeError:
            self.fail(f"there is no home folder for {value!r}.", param, ctx)
        super().convert(path, param, ctx)
        return path


PATH = _TypedPath(readable=False)
FILE = _TypedPath(readable=False, dir_okay=False)
FOLDER = _TypedPath(readable=False, file_okay=False)


def verbose_option(command: Command) -> Command:
    return click.option(
        "-v",
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=_be_verbose,
        help="Show each command that is sent to a device.",
    )(command)


def place_options(command: Command) -> Command:
    """`--config`, `--state` and `--verbose`, which may stand before or after a command's name."""
    command = verbose_option(command)
    for name, metavar, help in (
        (
            "--state",
            "DIR",
            "Where runs are stored. [default: FARM_STATE, or .farm beside the config]",
        ),
        ("--config", "FILE", "The lab. [default: FARM_CONFIG, farm.yaml, or configs/farm.yaml]"),
    ):
        command = click.option(
            name, type=PATH, metavar=metavar, help=help, expose_value=False, callback=remember
        )(command)
    return command


def server_options(command: Command) -> Command:
    """`--server` and `--no-server`. Only a command that has them goes by FARM_SERVER."""
    command = click.option(
        "--no-server",
        is_flag=True,
        expose_value=False,
        callback=remember,
        help="Use this host's runs and devices, though FARM_SERVER is set.",
    )(command)
    return click.option(
        "--server",
        metavar="URL",
        expose_value=False,
        callback=_remember_server,
        help="Go through this `farm serve --workers`, with FARM_TOKEN. [default: FARM_SERVER]",
    )(command)


def _remember_server(context: click.Context, option: click.Parameter, url: str | None) -> None:
    context.meta["farm.takes_server"] = True
    remember(context, option, not_blank(context, option, url))


def glob_option(flag: str, name: str, what: str) -> Callable[[Command], Command]:
    return click.option(
        flag,
        name,
        multiple=True,
        metavar="GLOB",
        callback=comma_list,
        shell_complete=completing(name),
        help=f"Only these {what}.",
    )


def axis_option(
    metavar: str = "NAME=GLOB", help: str = "Only these values of an axis."
) -> Callable[[Command], Command]:
    return click.option(
        "--axis",
        "axes",
        multiple=True,
        metavar=metavar,
        callback=_axis_list,
        shell_complete=completing("axes"),
        help=help,
    )


def selection_options(command: Command) -> Command:
    command = axis_option()(command)
    for flag, name, what in (
        ("--model", "models", "models"),
        ("--case", "cases", "test cases"),
        ("--suite", "suites", "test suites"),
        ("--backend", "backends", "backends"),
        ("--tflite", "tflite", "TFLite versions"),
        ("--target", "targets", "targets"),
    ):
        command = glob_option(flag, name, what)(command)
    return command


def format_option(*formats: str) -> Callable[[Command], Command]:
    names = click.Choice(formats, case_sensitive=False)
    return click.option("--format", type=names, default=formats[0], show_default=True)


def no_docker_option(command: Command) -> Command:
    help = "Build with this machine's compilers."
    return click.option("--no-docker", is_flag=True, help=help)(command)


def wait_option(command: Command) -> Command:
    return click.option(
        "--wait",
        metavar="TIME",
        default="10m",
        show_default=True,
        callback=_seconds,
        help="How long to wait for a device that another farm has.",
    )(command)


def seconds_until(
    context: click.Context, option: click.Parameter, text: str | None
) -> float | None:
    """A duration, or the next time that this machine's clock shows HH:MM."""
    if text is None:
        return None
    if ":" not in text:
        if seconds := _seconds(context, option, text):
            return seconds
        raise click.BadParameter("that leaves no time to run anything.")
    try:
        clock = datetime.strptime(text.strip(), "%H:%M").time()
    except ValueError:
        raise click.BadParameter(f"{text!r} is no time of day. Write 06:30, or 6h.") from None
    now = datetime.now()
    then = datetime.combine(now.date(), clock)
    if then <= now:
        then += timedelta(days=1)
    return then.timestamp() - now.timestamp()


def flag_list(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> tuple[Flag, ...]:
    names = click.Choice([flag.value for flag in Flag], case_sensitive=False)
    typed = (name.replace("-", "_") for name in comma_list(context, option, values))
    return tuple(Flag(names.convert(name, option, context)) for name in typed)


def not_blank(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty. Give it some text, or leave the option out.")
    return value


def _axis_list(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if not values:
        return ()
    from farm.core.selection import axis_globs

    try:
        return axis_globs(values)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _be_verbose(_: click.Context, __: click.Parameter, wanted: bool) -> None:
    if wanted:
        from farm.cli.terminal import show_commands

        show_commands()


def _seconds(_: click.Context, __: click.Parameter, text: str) -> float:
    from farm.config.durations import parse_budget

    try:
        return parse_budget(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def comma_list(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    from farm.core.selection import split_globs

    globs: list[str] = []
    for value in values:
        parts = [part.strip() for part in split_globs(value) if part.strip()]
        if not parts:
            # As from a variable that is not set. Running everything would be a surprise.
            raise click.BadParameter("it is empty. Give a name or a glob, or leave the option out.")
        globs += parts
    return tuple(globs)

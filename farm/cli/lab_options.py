"""The options that stand in for a farm.yaml, and writing them out again as a command."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from farm.cli.options import FILE, PATH, Command, not_blank
from farm.core.errors import FarmError

if TYPE_CHECKING:
    from farm.reports.commands import Option


def lab_options(command: Command) -> Command:
    for option in reversed(
        (
            click.option("--bundle", type=PATH, help="The folder or tar archive of a build."),
            click.option("--ssh", metavar="[USER@]HOST[:PORT]", help="A board, or its alias."),
            click.option("--ssh-config", type=FILE, help="Read this in place of ~/.ssh/config."),
            click.option("--adb", metavar="SERIAL", help="A phone, as `adb devices` lists it."),
            click.option("--local", is_flag=True, help="This machine."),
            click.option(
                "--workdir",
                metavar="DIR",
                callback=not_blank,
                help="The folder on the device that farm works in.",
            ),
            click.option(
                "--delegate",
                metavar="LIBRARY",
                callback=not_blank,
                help="One in the bundle, or xnnpack or none. [default: the bundle's]",
            ),
            click.option(
                "--option",
                "options",
                multiple=True,
                metavar="KEY=VALUE",
                help="An option for the delegate. Repeat it for more.",
            ),
            click.option(
                "--timeout",
                metavar="TIME",
                callback=_seconds,
                help="The longest that one invocation may take. [default: 5m]",
            ),
        )
    ):
        command = option(command)
    return command


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    from farm.config.durations import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@contextmanager
def rewording_errors() -> Iterator[None]:
    try:
        yield
    except FarmError as error:
        from farm.reports.rewording import reworded

        error.args = (reworded(str(error)),)
        raise


def command_like(name: str, model: Path, typed: Mapping[str, Any], *more: "Option") -> str:
    """A command for the same build and device. `typed` holds the values of the options."""
    from farm.reports.commands import Commands

    keys = ("bundle", "ssh", "ssh_config", "adb", "workdir", "delegate", "tflite", "timeout")
    options: list[Option] = [
        (key.replace("_", "-"), value if isinstance(value, Path) else str(value))
        for key in keys
        if (value := typed[key]) is not None
    ]
    if typed["local"]:
        options.append("--local")
    options += [("option", each) for each in typed["options"]]
    return Commands().line(name, *options, *more, arguments=[model])

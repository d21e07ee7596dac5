"""The options that stand in for a farm.yaml, and writing them out again as a command."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from farm.cli.options import FILE, PATH, Command, not_blank
from farm.core.errors import FarmError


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


def repro_command(model: Path, typed: Mapping[str, Any], backend: str | None, folder: Path) -> str:
    """`typed` holds the values of `farm check`'s options."""
    words = ["farm", "repro", _path(model)]
    for name in ("bundle", "ssh", "ssh_config", "adb", "workdir", "delegate", "tflite", "timeout"):
        if (value := typed[name]) is not None:
            text = _path(value) if isinstance(value, Path) else str(value)
            words += [f"--{name.replace('_', '-')}", text]
    if typed["local"]:
        words.append("--local")
    for option in typed["options"]:
        words += ["--option", option]
    if backend:
        words += ["--backend", backend]
    return " ".join(map(_quoted, [*words, "--anonymous", "-o", _path(folder)]))


def _path(path: Path) -> str:
    """As it was typed, unless it would then read as an option or a home folder."""
    return str(path.absolute() if str(path).startswith(("-", "~")) else path)


def _quoted(word: str) -> str:
    """What a terminal would not show as it stands is left to printf."""
    from farm.cli.terminal import stdout_page

    if word.isprintable() and stdout_page().shown(word) == word:
        return shlex.quote(word)
    plain = re.compile(rb"[\w./]")
    pieces = (bytes([byte]) for byte in os.fsencode(word))
    escaped = (each.decode() if plain.match(each) else f"\\{each[0]:03o}" for each in pieces)
    return f"\"$(printf '{''.join(escaped)}')\""

"""`farm exec` and `farm shell`."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from farm.cli.completion import completing
from farm.cli.options import PATH, Command, axis_option, place_options, seconds_until, wait_option
from farm.cli.places import chosen_config, state_dir
from farm.core.errors import UsageError

if TYPE_CHECKING:
    from farm.config import Config
    from farm.core.cells import Variant
    from farm.core.events import Listener
    from farm.engine.deployed_device import DeployedDevice

_TIMED_OUT = 124


def _cell_options(command: Command) -> Command:
    for decorate in (
        place_options,
        wait_option,
        click.option("--bundle", type=PATH, help="Deploy this in place of `bundle.path`."),
        click.option("--any-device", is_flag=True, help="Take whichever device is free first."),
        click.option("--device", metavar="NAME", help="[default: the target's first in service]"),
        axis_option("NAME=VALUE", "[default: each axis's last]"),
        click.option(
            "--backend",
            metavar="NAME",
            shell_complete=completing("backends"),
            help="For its `env`.",
        ),
        click.option(
            "--tflite",
            metavar="VERSION",
            shell_complete=completing("tflite"),
            help="[default: the target's last]",
        ),
        click.argument("target", shell_complete=completing("targets")),
    ):
        command = decorate(command)
    return command


@click.command("exec")
@_cell_options
@click.option("--timeout", metavar="TIME", default="24h", show_default=True, callback=seconds_until)
@click.argument("command", nargs=-1, required=True)
def exec_(command: tuple[str, ...], timeout: float, **place: Any) -> int:
    """Run COMMAND in TARGET's deployed bundle, with a run's environment. Put -- before it.

    A program of the bundle's gets the launcher. The exit status is the command's own, or 124 after
    the timeout.
    """
    from farm.cli.terminal import tell, write_bytes

    with _deployed_device("farm exec", **place) as deployed:
        if _names_a_path_to_a_program(deployed, command):
            _tell_of_libc()
        ending = deployed.run(command, write_bytes, timeout, {})
    if ending.signal:
        tell(f"{command[0]} {ending}.")
    return ending.status if ending.timeout is None else _TIMED_OUT


@click.command()
@_cell_options
def shell(**place: Any) -> int:
    """Open a shell in TARGET's deployed bundle, with a run's environment and its lease."""
    from shlex import join

    from farm.cli.terminal import tell
    from farm.targets.terminals import terminal_command

    with _deployed_device("farm shell", **place) as deployed:
        tell(f"{deployed.device.name}, TFLite {deployed.cell.column}, in {deployed.site.root}")
        if launcher := [*map(deployed.site.expand, deployed.site.launcher)]:
            tell(f"A run starts its programs with: {join(launcher)}")
        if deployed.without_libc:
            _tell_of_libc()
        script = deployed.script(["sh"], {})
        command = terminal_command(
            deployed.device.session, deployed.shell, script, sys.stdin.isatty()
        )
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell.
        try:
            return subprocess.call(command)
        except FileNotFoundError:
            raise UsageError(f"This needs `{command[0]}` on the PATH.") from None


def _names_a_path_to_a_program(deployed: "DeployedDevice", command: tuple[str, ...]) -> bool:
    """Whether a program of the device's may start one of the bundle's without its C library."""
    from farm.targets.own_libc import LAUNCH

    text = " ".join(command)
    if not (deployed.without_libc and deployed.bundle) or deployed.is_of_the_bundle(command[0]):
        return False
    return LAUNCH not in text and any(f"/{name}" in text for name in deployed.bundle.programs)


def _tell_of_libc() -> None:
    from farm.cli.terminal import tell
    from farm.targets.own_libc import LAUNCH

    tell(
        "The bundle has its own C library, which would break the device's programs. One of the "
        f"bundle's gets it when you type its bare name, or put `{LAUNCH}` before its path."
    )


@contextmanager
def _deployed_device(
    purpose: str,
    target: str,
    tflite: str | None,
    backend: str | None,
    axes: tuple[str, ...],
    device: str | None,
    any_device: bool,
    bundle: Path | None,
    wait: float,
) -> Iterator["DeployedDevice"]:
    from farm.cli.terminal import notices, tell
    from farm.core.cells import COMMON, Cell
    from farm.engine.deployed_device import deployed_device
    from farm.engine.leasing import RunContext
    from farm.engine.planning import require_transports
    from farm.runs.other_bundle import with_bundle_path
    from farm.targets.leases import Holder

    if device and any_device:
        raise UsageError("--device names one device, and --any-device takes any. Give only one.")
    config = chosen_config()
    if bundle:
        config = with_bundle_path(config, Path.cwd(), str(bundle))
    chosen = config.target(_one("target", target, [each.name for each in config.targets]))
    specs = {spec.name: spec for spec in chosen.devices}
    cell = Cell(
        chosen.name,
        _one("version", tflite or chosen.tflite[-1], [*chosen.tflite]),
        _one("backend", backend or COMMON, [*chosen.backends, COMMON]),
        _variant(config, axes),
    )
    require_transports(config, [cell])
    spec = specs[_one("device", device or chosen.devices[0].name, [*specs])]
    context = RunContext(config, state_dir(), Holder.here(purpose), wait)
    siblings = [] if device else chosen.devices[1:]
    listener = notices()
    if siblings and not any_device:
        listener = _offering([each.name for each in siblings], listener)
    with deployed_device(
        context, cell, spec, listener, siblings, first_free=any_device
    ) as deployed:
        if any_device:
            tell(f"Took {deployed.device.name}.")
        yield deployed


def _offering(siblings: list[str], listener: "Listener") -> "Listener":
    """It offers --any-device, once, when the waiting starts."""
    from farm.cli.terminal import tell
    from farm.core.events import DeviceBusy, Event
    from farm.engine.leasing import WAITING

    offers = [f"Add --any-device to take {' or '.join(siblings)} if that is free sooner."]

    def listen(event: Event) -> None:
        listener(event)
        if offers and isinstance(event, DeviceBusy) and event.activity.startswith(WAITING):
            tell(offers.pop())

    return listen


def _variant(config: "Config", typed: tuple[str, ...]) -> "Variant":
    from farm.config.axes import one_value_each

    axes = dict(config.axes)
    wanted = one_value_each(typed, axes)
    chosen = {axis: _one(axis, wanted.get(axis, its[-1]), [*its]) for axis, its in axes.items()}
    return tuple(sorted(chosen.items()))


def _one(what: str, wanted: str, names: list[str]) -> str:
    from farm.core.selection import matches

    found = [name for name in names if matches([wanted], name)]
    if len(found) != 1:
        raise UsageError(f"{wanted!r} does not name one {what}. There are: {', '.join(names)}.")
    return found[0]

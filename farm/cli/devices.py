"""`farm devices`, `reserve`, `release`, `disable` and `enable`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from farm.cli.options import (
    format_option,
    glob_option,
    place_options,
    seconds_until,
    server_options,
)
from farm.cli.places import (
    chosen_config,
    chosen_server,
    chosen_targets,
    require_matches,
    server_at_hand,
    state_dir,
)
from farm.core.errors import UsageError

if TYPE_CHECKING:
    from farm.client.server import Lab
    from farm.engine.sharing import SharedDevice

_REASON = click.option("--reason", metavar="TEXT", help="What the others are told.")


@click.command()
@glob_option("--target", "globs", "targets")
@format_option("text", "json")
@server_options
@place_options
def devices(globs: tuple[str, ...], format: str) -> None:
    """Show who has each device, since when and why, and its recent losses."""
    from farm.cli.terminal import stdout_page, write_text
    from farm.core.availability import DeviceStatus, WorkerStatus, statuses_as_json
    from farm.reports.ci_commands import inert_json
    from farm.reports.devices import print_devices, print_workers
    from farm.runs.devices import RECENT_DAYS, device_statuses

    statuses: Sequence[DeviceStatus]
    workers: Sequence[WorkerStatus] = ()
    if chosen_server():
        lab = _on_server(globs)
        statuses, workers = lab.devices, lab.workers
    else:
        config = chosen_config()
        statuses = device_statuses(config, state_dir(), chosen_targets(config, globs), settle=True)
    if format == "json":
        write_text(inert_json(statuses_as_json(statuses, workers), indent=2) + "\n", None)
    else:
        page = stdout_page()
        print_devices(statuses, RECENT_DAYS, page)
        print_workers(workers, page)


def _on_server(globs: tuple[str, ...]) -> "Lab":
    from msgspec.structs import replace

    from farm.client.server import lab_of
    from farm.core.selection import matches

    lab = lab_of(server_at_hand())
    require_matches(globs, list(dict.fromkeys(each.target for each in lab.devices)))
    return replace(lab, devices=tuple(each for each in lab.devices if matches(globs, each.target)))


@click.command()
@click.argument("device")
@click.option(
    "--for",
    "seconds",
    metavar="TIME",
    default="1h",
    show_default=True,
    callback=seconds_until,
    help="A duration, or the time of day at which it ends.",
)
@_REASON
@place_options
def reserve(device: str, seconds: float, reason: str | None) -> None:
    """Keep DEVICE for your own commands from this state folder. Repeat it to change the end."""
    shared = _named(device)
    mark, user = shared.reserve(seconds, reason)
    _say(f"{shared.name} is reserved {mark}.", user)


@click.command()
@click.argument("device")
@click.option("--force", is_flag=True, help="End someone else's reservation.")
@place_options
def release(device: str, force: bool) -> None:
    """End your reservation of DEVICE."""
    shared = _named(device)
    mark = shared.release(force=force)
    _say(f"{shared.name} is no longer reserved {mark}." if mark else f"{device} was not reserved.")


@click.command()
@click.argument("device")
@_REASON
@place_options
def disable(device: str, reason: str | None) -> None:
    """Take DEVICE out of every controller's use, until `farm enable`. It may be dead."""
    shared = _named(device)
    fault, user = shared.disable(reason or "")
    if fault:
        _say(f"{shared.name} is disabled in this state folder. {fault}")
        _say("It is marked for the others when a command from here next reaches it.")
    else:
        _say(f"{shared.name} is disabled.", user)


@click.command()
@click.argument("device")
@place_options
def enable(device: str) -> None:
    """Put a disabled DEVICE back in use."""
    shared = _named(device)
    mark = shared.enable()
    if mark:
        _say(f"{shared.name} is enabled. It was disabled {mark}.")
    else:
        _say(f"{shared.name} was not disabled.")


def _say(sentence: str, user: str | None = None) -> None:
    from farm.cli.terminal import stdout_page

    page = stdout_page()
    page.line(sentence)
    if user:
        page.line(f"It is still in use by {user}, which keeps it until its work is done.")


def _named(name: str) -> "SharedDevice":
    """By its own name, as TARGET/NAME, or by the name of a target that has no other."""
    from farm.engine.disabling import address_of
    from farm.engine.sharing import SharedDevice
    from farm.store.folder import prepare_folder

    pairs = [(target.name, spec) for target in chosen_config().targets for spec in target.devices]
    found = [
        (target, spec) for target, spec in pairs if name in (spec.name, f"{target}/{spec.name}")
    ]
    found = found or [(target, spec) for target, spec in pairs if name == target]
    if not found:
        names = ", ".join(dict.fromkeys(spec.name for _, spec in pairs))
        raise UsageError(f"No device is called {name!r}. There are: {names}.")
    if len({address_of(spec) for _, spec in found}) > 1:
        names = ", ".join(f"{target}/{spec.name}" for target, spec in found)
        raise UsageError(f"{name!r} stands for several devices. Name one of: {names}.")
    try:
        prepare_folder(state_dir())
    except OSError as error:
        raise UsageError(f"Cannot make the state folder {state_dir()}: {error.strerror}.") from None
    return SharedDevice(found[0][1], state_dir())

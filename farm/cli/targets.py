"""`farm targets`."""

from typing import TYPE_CHECKING

import click

from farm.cli.options import place_options
from farm.cli.places import chosen_config

if TYPE_CHECKING:
    from farm.config import Target


@click.command()
@place_options
def targets() -> None:
    """List the targets and the axes in the config. No device is contacted."""
    from farm.cli.terminal import stdout_page

    config, page = chosen_config(), stdout_page()
    heading = ("TARGET", "TRANSPORT", "PLATFORM", "TFLITE", "BACKENDS", "DEVICES")
    page.columns([heading, *map(_row, config.targets)])
    if config.axes:
        page.line()
        page.columns([("AXIS", "VALUES"), *((axis, ",".join(its)) for axis, its in config.axes)])


def _row(target: "Target") -> tuple[str, ...]:
    devices = ",".join(device.name for device in target.devices) or "-"
    if target.slots > 1:
        devices += f" ({target.slots} slots)"
    return (
        target.name,
        target.transport or f"worker {target.worker}",
        target.platform,
        ",".join(target.tflite),
        ",".join(target.backends) or "-",
        devices,
    )

"""`farm targets`."""

import click

from farm.cli.options import place_options
from farm.cli.places import chosen_config


@click.command()
@place_options
def targets() -> None:
    """List the targets and the axes in the config. No device is contacted."""
    from farm.cli.terminal import stdout_page

    config, page = chosen_config(), stdout_page()
    rows = [("TARGET", "TRANSPORT", "PLATFORM", "TFLITE", "BACKENDS", "DEVICES")] + [
        (
            target.name,
            target.transport or f"worker {target.worker}",
            target.platform,
            ",".join(target.tflite),
            ",".join(target.backends) or "-",
            (",".join(device.name for device in target.devices) or "-")
            + f" ({target.slots} slots)" * (target.slots > 1),
        )
        for target in config.targets
    ]
    page.columns(rows)
    if config.axes:
        page.line()
        page.columns([("AXIS", "VALUES"), *((axis, ",".join(its)) for axis, its in config.axes)])

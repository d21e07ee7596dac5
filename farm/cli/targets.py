"""`farm targets`."""

import click

from farm.cli.options import place_options
from farm.cli.places import chosen_config


@click.command()
@place_options
def targets() -> None:
    """List the targets in the config. No device is contacted."""
    from farm.cli.terminal import stdout_page

    rows = [("TARGET", "TRANSPORT", "PLATFORM", "TFLITE", "BACKENDS", "DEVICES")] + [
        (
            target.name,
            target.transport,
            target.platform,
            ",".join(target.tflite),
            ",".join(target.backends) or "-",
            ",".join(device.name for device in target.devices)
            + f" ({target.slots} slots)" * (target.slots > 1),
        )
        for target in chosen_config().targets
    ]
    stdout_page().columns(rows)

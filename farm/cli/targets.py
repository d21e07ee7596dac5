"""`farm targets`."""

import click

from farm.cli.options import chosen_config, place_options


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
    # One line a target however narrow the terminal is, so that scripts can read it.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    page = stdout_page()
    for number, row in enumerate(rows):
        page.line("  ".join(map(str.ljust, row, widths)).rstrip(), "" if number else "bold")

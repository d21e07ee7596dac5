"""`farm init` and `farm schema`."""

import json
from pathlib import Path

import click

from farm.cli.options import FILE
from farm.core.errors import UsageError


@click.command()
@click.option(
    "--ssh", multiple=True, metavar="[USER@]HOST[:PORT]", help="A board, or an alias of one."
)
@click.option("--adb", multiple=True, metavar="SERIAL", help="A phone, as `adb devices` lists it.")
@click.option("--local", is_flag=True, help="This machine too. It is the default with no other.")
@click.option("-o", "--output", type=FILE, default="farm.yaml", show_default=True)
def init(ssh: tuple[str, ...], adb: tuple[str, ...], local: bool, output: Path) -> None:
    """Write a first farm.yaml, asking each device for its platform. Repeat an option for more."""
    from farm.cli.terminal import check_writable, tell, write_text
    from farm.engine.first_config import first_config, specs_for
    from farm.reports.commands import commands_for

    if output.exists():
        raise UsageError(f"{output} is there already. Move it aside, or name another with -o.")
    check_writable(output)
    write_text(first_config(specs_for(ssh, adb, local or not (ssh or adb)), tell), output)
    doctor = commands_for(output, None).line("doctor")
    tell(f"Wrote {output}. Set its `tflite` and `bundle.path`, and then run `{doctor}`.")


@click.command()
def schema() -> None:
    """Print the JSON Schema of farm.yaml, for an editor."""
    from farm.cli.terminal import write_text
    from farm.config.json_schema import json_schema

    write_text(json.dumps(json_schema(), indent=2) + "\n", None)

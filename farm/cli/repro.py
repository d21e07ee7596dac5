"""`farm repro`."""

from contextlib import suppress
from pathlib import Path

import click

from farm.cli.options import FOLDER, glob_option, place_options
from farm.cli.places import chosen_config, state_dir
from farm.core.errors import UsageError


@click.command()
@click.argument("model")
@glob_option("--target", "targets", "targets")
@glob_option("--tflite", "tflite", "TFLite versions")
@glob_option("--backend", "backends", "backends")
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    default="repro",
    show_default=True,
    help="A new or empty folder.",
)
@click.option("--anonymous", is_flag=True, help="Use random weights and inputs, and drop names.")
@place_options
def repro(model: str, output: Path, anonymous: bool, **globs: tuple[str, ...]) -> None:
    """Write the smallest part of MODEL that still fails, as a model bundle.

    Cells are tried in turn, first those in which it failed in the latest run.
    """
    from farm.cli.terminal import check_writable, stdout_page, tell
    from farm.core.selection import Selection
    from farm.engine import make_plan, make_request
    from farm.engine.repro import write_reproducer
    from farm.store import Store

    if output.exists() and any(output.iterdir()):
        raise UsageError(f"{output} is not empty. Choose another folder with -o.")
    check_writable(output / "model.yaml")
    selection = Selection(models=(model,), **globs)
    plan = make_plan(make_request(chosen_config(), selection))
    suspects = set()
    with Store(state_dir()) as store, suppress(UsageError):
        failures = (result for result in store.load().results if result.outcome.is_failure)
        suspects = {result.cell for result in failures if selection.includes(result.case)}
    summary = write_reproducer(
        plan, state_dir(), output, suspects=suspects, anonymous=anonymous, progress=tell
    )
    page = stdout_page()
    for line in [*summary.splitlines(), f"Written to {output}. List it under `models` to run it."]:
        page.line(line)

"""`farm check`."""

from pathlib import Path
from typing import Any

import click

from farm.cli.lab_options import command_like, lab_options, rewording_errors
from farm.cli.options import FILE, PATH, comma_list, verbose_option
from farm.core.cells import COMMON
from farm.core.results import Result


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=PATH)
@lab_options
@click.option(
    "--tflite",
    metavar="VERSION",
    help="Such as 2.9. [default: the bundle's own, else the newest that fits the device]",
)
@click.option(
    "--backend",
    "backends",
    multiple=True,
    metavar="NAME",
    callback=comma_list,
    help="Only these backends. [default: all that can run]",
)
@click.option("--json", type=FILE, help="Write the results as JSON.")
@verbose_option
def check(models: tuple[Path, ...], json: Path | None, **typed: Any) -> int:
    """Say whether a delegate computes each MODEL as TFLite does, and whose fault it is if not.

    A MODEL is a .tflite file, or a folder with a model.yaml. Name a build with --bundle, and a
    device with --ssh, --adb or --local. No farm.yaml is read, and no run is stored.

    \b
    Exit status:
      0  every model passed    2  wrong usage
      1  a model failed        3  something did not run
    """
    from tempfile import TemporaryDirectory

    from msgspec.structs import replace

    from farm.cli.running import run_in_terminal
    from farm.cli.terminal import leaving_no_stale, stdout_page, tell
    from farm.config.arguments import read_arguments
    from farm.core.runs import Run
    from farm.core.selection import EVERYTHING
    from farm.engine import make_request
    from farm.fetching import provide_model_libraries
    from farm.reports.commands import repro_folder

    files = {"json": json} if json else {}
    with leaving_no_stale(files.values()):
        provide_model_libraries()
    from farm.reports.check import print_answer
    from farm.runs.discovery import discover

    def command_for(result: Result) -> str:
        [model] = [each for each in lab.config.models if each.name == result.case.name]
        backend = [] if result.cell.backend == COMMON else [("backend", result.cell.backend)]
        output = ("output", repro_folder(model.name))
        return command_like("repro", model.path, typed, *backend, "--anonymous", output)

    def show(run: Run) -> None:
        print_answer(run, lab, command_for, stdout_page())

    with leaving_no_stale(files.values()), rewording_errors():
        lab = discover(read_arguments(models, **typed), tell)
        with TemporaryDirectory(prefix="farm-check-") as state:
            request = make_request(lab.config, EVERYTHING)
            request = replace(request, state_dir=Path(state), keeps_state=False)
            return run_in_terminal(request, files, show=show).exit_code

"""`farm repro`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from farm.cli.lab_options import command_like, lab_options, rewording_errors
from farm.cli.options import FOLDER, PATH, axis_option, glob_option, place_options
from farm.cli.places import chosen_config, state_dir
from farm.core.errors import UsageError
from farm.core.selection import EVERYTHING, Selection


@click.command()
@click.argument("model")
@glob_option("--target", "targets", "targets")
@glob_option("--tflite", "tflite", "TFLite versions")
@glob_option("--backend", "backends", "backends")
@axis_option()
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    default="repro",
    show_default=True,
    help="A new or empty folder.",
)
@click.option("--anonymous", is_flag=True, help="Use random weights and inputs, and drop names.")
@lab_options
@place_options
def repro(
    model: str,
    output: Path,
    anonymous: bool,
    targets: tuple[str, ...],
    tflite: tuple[str, ...],
    backends: tuple[str, ...],
    axes: tuple[str, ...],
    **lab: Any,
) -> None:
    """Write the smallest part of MODEL that still fails, as a model bundle.

    Cells are tried in turn, first those in which it failed in the latest run.

    With --bundle and a device no farm.yaml is read. MODEL is then a path, and the options mean
    what they do for `farm check`. With --bundle and --target, it replaces `bundle.path`.
    """
    from farm.cli.terminal import check_writable, stdout_page

    if output.exists() and any(output.iterdir()):
        raise UsageError(f"{output} is not empty. Choose another folder with -o.")
    check_writable(output / "model.yaml")
    given = {name for name, value in lab.items() if value not in (None, False, ())}
    if not given or (targets and given == {"bundle"}):
        selection = Selection(targets, tflite, backends, models=(model,), axes=axes)
        summary = _in_the_lab(selection, lab["bundle"], output, anonymous)
        advice = "List it under `models` to run it."
    else:
        if axes:
            raise UsageError("Without a farm.yaml there is no --axis.")
        if targets or len(tflite) > 1:
            raise UsageError("Without a farm.yaml there is no --target, and only one --tflite.")
        lab |= {"tflite": tflite[0] if tflite else None, "backends": backends}
        summary = _on_one_device(PATH.convert(model, None, None), output, anonymous, lab)
        check = command_like("check", output, lab, *(("backend", each) for each in backends))
        advice = f"`{check}` runs it."
    stdout_page().lines([*summary.splitlines(), f"Written to {output}. {advice}"])


def _in_the_lab(selection: Selection, bundle: Path | None, output: Path, anonymous: bool) -> str:
    from farm.cli.terminal import tell
    from farm.engine import make_plan, make_request
    from farm.fetching import provide_model_libraries
    from farm.runs.other_bundle import with_bundle_path
    from farm.runs.series import store_of

    config = chosen_config()
    provide_model_libraries()
    from farm.engine.repro import write_reproducer

    if bundle:
        config = with_bundle_path(config, Path.cwd(), str(bundle))
    plan = make_plan(make_request(config, selection))
    suspects = set()
    with store_of(config, state_dir()) as store, suppress(UsageError):
        failures = (result for result in store.load().results if result.outcome.is_failure)
        suspects = {result.cell for result in failures if selection.includes(result.case)}
    return write_reproducer(
        plan, state_dir(), output, suspects=suspects, anonymous=anonymous, progress=tell
    )


def _on_one_device(model: Path, output: Path, anonymous: bool, typed: dict[str, Any]) -> str:
    from farm.cli.terminal import tell
    from farm.config.arguments import read_arguments
    from farm.engine import make_plan, make_request
    from farm.fetching import provide_model_libraries

    provide_model_libraries()
    from farm.engine.repro import write_reproducer
    from farm.runs.discovery import discover

    with rewording_errors():
        lab = discover(read_arguments([model], **typed), tell)
        plan = make_plan(make_request(lab.config, EVERYTHING))
        return write_reproducer(
            plan, Path(), output, suspects=(), anonymous=anonymous, progress=tell
        )

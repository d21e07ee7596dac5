"""`farm import`."""

from pathlib import Path

import click

from farm.cli.options import axis_option, place_options
from farm.cli.places import optional_config, runs_dir

LOG = click.Path(readable=False, allow_dash=True, path_type=Path)


def _name(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (value.strip() and value.isprintable()):
        raise click.BadParameter("give a name on one line.")
    return value and value.strip()


@click.command("import")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=LOG)
@click.option("--target", required=True, metavar="NAME", callback=_name, help="Where it ran.")
@click.option("--tflite", required=True, metavar="VERSION", callback=_name, help="On which TFLite.")
@axis_option("NAME=VALUE", "With which value of an axis.")
@click.option(
    "--run", "name", metavar="NAME", callback=_name, help="The run to make, or to add the logs to."
)
@click.option("--label", metavar="TEXT", callback=_name, help="A note on the run.")
@click.option("--revision", metavar="TEXT", callback=_name, help="What was built, as a commit.")
@click.option(
    "--backend",
    metavar="NAME",
    callback=_name,
    help="Whose passes a console log counts, where it does not show that.",
)
@click.option(
    "--binary",
    default="DelegateUnitTests",
    show_default=True,
    metavar="NAME",
    callback=_name,
    help="The test binary, as `bundle.tests` names it.",
)
@place_options
def import_(
    logs: tuple[Path, ...],
    target: str,
    tflite: str,
    axes: tuple[str, ...],
    name: str | None,
    label: str | None,
    revision: str | None,
    backend: str | None,
    binary: str,
) -> None:
    """Store doctest or GoogleTest logs as a run. A LOG of - is standard input."""
    from farm.analysis.logged import Origin
    from farm.cli.terminal import stdout, warn
    from farm.config.axes import logged_variant
    from farm.core.cells import ARMNN_BACKENDS, COMMON
    from farm.core.criteria import NO_CRITERIA
    from farm.reports.terminal import print_report
    from farm.runs.importing import import_logs
    from farm.runs.series import store_of
    from farm.store import Store

    config = optional_config()
    known = config.known_backends if config else ARMNN_BACKENDS
    if backend:
        backend = {each.lower(): each for each in (*known, COMMON)}.get(backend.lower(), backend)
        known = known if backend in (*known, COMMON) else (*known, backend)
    variant = logged_variant(axes, dict(config.axes) if config else {})
    if config and config.axes and not variant:
        warn("Without --axis, these logs are compared with none of the variants of this lab.")
    criteria = config.criteria if config else NO_CRITERIA
    origin = Origin(target, tflite, binary, backend, known, criteria, variant)
    folder = runs_dir(create=True)
    with store_of(config, folder) if config else Store(folder) as store:
        run, warnings = import_logs(logs, origin, store, name, label, revision)
    for warning in warnings:
        warn(warning)
    print_report(run, stdout())

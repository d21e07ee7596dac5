"""`farm import`."""

from pathlib import Path

import click
from click.core import ParameterSource

from farm.cli.options import axis_option, place_options
from farm.cli.places import optional_config, runs_dir

LOG = click.Path(readable=False, allow_dash=True, path_type=Path)


def _name(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (value.strip() and value.isprintable()):
        raise click.BadParameter("give a name on one line.")
    return value and value.strip()


@click.command("import")
@click.argument("logs", metavar="RUN.json... | LOG...", nargs=-1, required=True, type=LOG)
@click.option("--target", metavar="NAME", callback=_name, help="Where the logs were made.")
@click.option("--tflite", metavar="VERSION", callback=_name, help="On which TFLite.")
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
    target: str | None,
    tflite: str | None,
    axes: tuple[str, ...],
    name: str | None,
    label: str | None,
    revision: str | None,
    backend: str | None,
    binary: str,
) -> None:
    """Store runs from their JSON reports, or doctest or GoogleTest logs as a run.

    Logs need --target and --tflite. A report takes no option but --config and --state.
    A file of - is standard input.
    """
    if target is None or tflite is None:
        _refuse_options_of_logs(missing="--target" if target is None else "--tflite")
        _import_reports(logs)
        return

    from farm.analysis.logged import Origin
    from farm.cli.terminal import stdout, warn
    from farm.config.axes import logged_variant
    from farm.core.cells import ARMNN_BACKENDS, COMMON
    from farm.core.criteria import NO_CRITERIA
    from farm.reports.terminal import print_report
    from farm.runs.log_import import import_logs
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


def _refuse_options_of_logs(missing: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name not in ("logs", "config", "state"):
            raise click.UsageError(
                f"Missing option '{missing}', which logs need. "
                f"For a JSON report, leave out {option.opts[0]}."
            )


def _import_reports(files: tuple[Path, ...]) -> None:
    from farm.cli.terminal import stdout, warn
    from farm.reports.text import one_line
    from farm.runs.report_import import runs_in
    from farm.store import ImportEffect, Store

    effects = {
        ImportEffect.ADDED: "imported",
        ImportEffect.UPDATED: "updated",
        ImportEffect.ALREADY_STORED: "already stored",
        ImportEffect.OUTDATED: "already stored, in a later state",
    }
    config, folder = optional_config(), runs_dir(create=True)
    runs = sorted(runs_in(files, config, folder), key=lambda run: run.started)
    with Store(folder) as store:
        arrivals = store.add_runs(runs)
    console = stdout()
    for run, arrival in zip(runs, arrivals, strict=True):
        label = f" ({run.label})" if run.label else ""
        line = f"Run {run.id}{label}, exit status {run.exit_code}: {effects[arrival.effect]}"
        if arrival.run_id != run.id:
            line += f" as {arrival.run_id}, since its id was taken"
        console.out(one_line(f"{line}.", console.encoding), highlight=False)
    if config:
        ours = config.name_in(folder)
        for name in dict.fromkeys(run.config for run in runs if run.config != ours):
            warn(
                f"Runs of the config {name!r} have a history apart from that of {ours!r}. "
                "If they are of one lab, give both configs the same `name`."
            )

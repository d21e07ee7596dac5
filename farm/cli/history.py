"""`farm history`."""

import click

from farm.cli.options import (
    axis_option,
    format_option,
    glob_option,
    not_blank,
    place_options,
    server_options,
)
from farm.cli.places import stored_runs
from farm.core.errors import UsageError


@click.command()
@click.argument("patterns", metavar="PATTERN...", nargs=-1, required=True)
@glob_option("--target", "targets", "targets")
@glob_option("--tflite", "tflite", "TFLite versions")
@glob_option("--backend", "backends", "backends")
@axis_option()
@click.option("--label", metavar="TEXT", callback=not_blank, help="Only runs with this label.")
@format_option("terminal", "json")
@server_options
@place_options
def history(
    patterns: tuple[str, ...],
    targets: tuple[str, ...],
    tflite: tuple[str, ...],
    backends: tuple[str, ...],
    axes: tuple[str, ...],
    label: str | None,
    format: str,
) -> None:
    """Show since when and since which revision a case fails, and how flaky it is.

    PATTERN is a glob on the whole name of a case, a model or a suite.
    """
    from farm.analysis.history import histories
    from farm.cli.terminal import stdout, write_text
    from farm.core.selection import Selection
    from farm.reports.history import print_histories, render_json

    where = Selection(targets, tflite, backends, axes=axes)
    with stored_runs() as store:
        pasts = store.past_of_cases([each.strip() for each in patterns], where, label)
        found = histories(pasts, where)
        if label and not found and not store.runs(1, label):
            raise UsageError(f"No run has the label {label!r}. `farm runs` shows the labels.")
    if not found:
        raise UsageError(
            f"No case with a stored verdict matches {' or '.join(map(repr, patterns))}"
            f"{'' if where.is_everything else ' in the selected cells'}"
            f"{f' under the label {label!r}' if label else ''}. "
            "A pattern matches the whole name, so put * on each side of a part of one."
        )
    if format == "json":
        write_text(render_json(found), None)
    else:
        print_histories(found, stdout())

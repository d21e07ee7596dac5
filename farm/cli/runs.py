"""`farm runs`."""

import click

from farm.cli.options import format_option, not_blank, place_options, server_options
from farm.cli.places import stored_runs
from farm.core.errors import UsageError


@click.command()
@click.option(
    "-n", "--limit", type=click.IntRange(min=1), default=20, show_default=True, metavar="COUNT"
)
@click.option("--label", metavar="TEXT", callback=not_blank, help="Only runs with this label.")
@format_option("terminal", "json")
@server_options
@place_options
def runs(limit: int, label: str | None, format: str) -> None:
    """List the stored runs, newest first."""
    from farm.cli.terminal import stdout, tell, write_text
    from farm.reports.runs import print_runs, render_json

    with stored_runs(of_all=True) as store:
        found = store.runs(limit + 1, label)
    if label and not found:
        raise UsageError(f"No run has the label {label!r}. `farm runs` shows the labels.")
    if format == "json":
        write_text(render_json(found[:limit]), None)
        return
    print_runs(found[:limit], stdout())
    if len(found) > limit:
        tell("There are older runs. Raise --limit to see them.")

"""`farm report`."""

from pathlib import Path

import click

from farm.cli.options import FILE, format_option, place_options, server_options
from farm.cli.places import stored_runs
from farm.reports import FORMATS, render


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@format_option(*FORMATS)
@click.option("-o", "--output", type=FILE, help="Write to this file.")
@server_options
@place_options
def report(run_id: str | None, format: str, output: Path | None) -> int:
    """Render a stored run: the latest, or RUN.

    RUN is an id, the start of one, or a label, which stands for its latest run. LABEL~1 is the
    one before that.
    """
    from farm.cli.terminal import stdout, write_text
    from farm.core.runs import ExitStatus
    from farm.reports.terminal import print_report

    with stored_runs() as store:
        run = store.load(run_id)
        status = ExitStatus.INCOMPLETE if store.met_damage else ExitStatus.OK
        text = None if format == "terminal" and not output else render(run, format, store)
    if text is None:
        print_report(run, stdout(), full=True)
    else:
        write_text(text, output)
    return status

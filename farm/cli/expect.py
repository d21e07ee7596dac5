"""`farm expect`."""

import click

from farm.cli.options import place_options
from farm.cli.places import runs_dir


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@place_options
def expect(run_id: str | None) -> None:
    """Draft known.yaml entries for a run's unexpected failures.

    Read them, put in your own reasons, and add them to the file that `expectations` names:

    \b
      farm expect >> known.yaml
    """
    from farm.analysis.drafting import draft_expectations
    from farm.analysis.expectations import stale_expectations
    from farm.cli.terminal import tell, write_text
    from farm.reports.known import as_yaml
    from farm.store import Store

    with Store(runs_dir()) as store:
        run = store.load(run_id)
    if drafts := as_yaml(draft_expectations(run)):
        # The empty line also ends the last one of a file that lacks its newline.
        write_text(f"\n{drafts}", None)
    else:
        tell(f"Run {run.id} has no unexpected failure.")
    for stale in stale_expectations(run):
        tell(f"{stale.expectation.place} no longer matches: {stale.why}.", "yellow")

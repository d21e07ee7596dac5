"""`farm expect`."""

import click

from farm.cli.options import place_options, server_options
from farm.cli.places import chosen_config, name_in_store, stored_runs
from farm.core.errors import UsageError


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--prune", is_flag=True, help="Remove the entries that no longer match instead.")
@server_options
@place_options
def expect(run_id: str | None, prune: bool) -> None:
    """Draft known.yaml entries for a run's unexpected failures.

    Read them, put in your own reasons, and add them to the file that `expectations` names:

    \b
      farm expect >> known.yaml

    --prune edits that file and keeps its comments. It leaves an entry alone unless all that the
    entry covers ran in RUN, and none of that is flaky.
    """
    if prune:
        _prune(run_id)
    else:
        _draft(run_id)


def _draft(run_id: str | None) -> None:
    from farm.analysis.drafting import draft_expectations
    from farm.analysis.expectations import stale_expectations
    from farm.cli.terminal import tell, write_text
    from farm.reports.known import as_yaml

    with stored_runs() as store:
        run = store.load(run_id)
    if drafts := as_yaml(draft_expectations(run)):
        # The empty line also ends the last one of a file that lacks its newline.
        write_text(f"\n{drafts}", None)
    else:
        tell(f"Run {run.id} has no unexpected failure.")
    for stale in stale_expectations(run):
        tell(f"{stale.expectation.place} no longer matches: {stale.why}.", "yellow")


def _prune(run_id: str | None) -> None:
    from farm.analysis.pruning import unused_expectations
    from farm.cli.terminal import stdout_page, write_file
    from farm.config.criteria import read_expectations
    from farm.config.editing import ListFile
    from farm.core.selection import EVERYTHING
    from farm.reports.text import one_line
    from farm.store import StoreError

    config = chosen_config()
    if not (file := config.expectations_file):
        raise UsageError(f"{config.path} names no `expectations`, so there is nothing to prune.")
    with stored_runs() as store:
        run = store.load(run_id)
        if run.config not in (None, name_in_store(config)):
            raise UsageError(f"Run {run.id} is of another config, {run.config}. Name one of this.")
        found = unused_expectations(
            config.criteria.expectations,
            run,
            config.cells,
            lambda name: store.past_of_cases([name], EVERYTHING),
        )
        unused = {each.expectation: each for each in found}
        if store.met_damage:
            raise StoreError("Part of the history is damaged, so nothing was removed.")
    # It is read again, since someone may have saved it in the meantime.
    entries = read_expectations(file, dict(config.axes))
    document = ListFile(file.read_bytes())
    listed = {position: unused[each] for position, each in enumerate(entries) if each in unused}
    removed = document.removable([at for at, each in listed.items() if not each.doubt])
    if removed:
        write_file(document.without(removed), file)
    page = stdout_page()
    for position, each in listed.items():
        entry = f"{each.expectation.place} ({one_line(each.expectation.reason)})"
        if position in removed:
            page.line(f"Removed {entry}: {each.why}.")
        else:
            page.line(f"Kept {entry}: {each.doubt or 'another entry uses its anchor'}.", "yellow")
    page.line(f"Removed {len(removed)} of {len(entries)} from {file.name}, going by run {run.id}.")

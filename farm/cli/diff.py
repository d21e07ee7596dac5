"""`farm diff`."""

import click
from msgspec.structs import replace

from farm.cli.options import flag_list, format_option, place_options, server_options
from farm.cli.places import stored_runs
from farm.core.results import Flag


@click.command()
@click.argument("old_name", metavar="[A]", required=False)
@click.argument("new_name", metavar="[B]", required=False)
@format_option("terminal", "markdown", "json")
@click.option("--full", is_flag=True, help="Name every case, however many.")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="FLAG",
    callback=flag_list,
    help="Count gaining this flag as a regression, such as slower or less_delegated.",
)
@click.option(
    "--strict",
    is_flag=True,
    help="Be a gate: exit 3 where a case has no verdict now, or a failure cannot be compared.",
)
@server_options
@place_options
def diff(
    old_name: str | None,
    new_name: str | None,
    format: str,
    full: bool,
    fail_on: tuple[Flag, ...],
    strict: bool,
) -> int:
    """Show what changed from run A to run B. Exit 1 on a regression.

    B is the latest run by default. Without A, or where A is B itself, each case is compared with
    its last real verdict before B, in B's series first. A run is named by its id, the start of it,
    its label, or LABEL~1 for the one before that label's latest. With --strict, A is by default
    the baseline that B was run with, if it had one.
    """
    from farm.analysis.diff import diff_runs
    from farm.analysis.gate import decide_gate
    from farm.cli.terminal import stdout, write_text
    from farm.core.runs import STATUS_OF_ANSWER, ExitStatus
    from farm.reports.diff import print_diff, render_json, render_markdown
    from farm.runs.gating import strict_diff

    with stored_runs() as store:
        new = store.load(new_name)
        fail_on = (*new.criteria.fail_on, *fail_on)
        new = replace(new, criteria=replace(new.criteria, fail_on=fail_on))
        old = new if old_name is None else store.load(old_name)
        if strict:
            found = strict_diff(new, None if old.id == new.id else old, store)
        else:
            found = diff_runs(new, store.past_of(new) if old.id == new.id else old)
        in_doubt = store.met_damage
    gate = decide_gate(found, damaged=in_doubt) if strict else None
    if format == "terminal":
        print_diff(found, stdout(), full, gate)
    elif format == "json":
        write_text(render_json(found, gate), None)
    else:
        write_text(render_markdown(found, full, gate), None)
    if gate:
        return STATUS_OF_ANSWER[gate.answer]
    if in_doubt and not found.regressed:
        return ExitStatus.INCOMPLETE
    return int(found.regressed)

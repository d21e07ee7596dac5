"""`farm gc`."""

import click

from farm.cli.options import glob_option, place_options
from farm.cli.places import chosen_config, chosen_targets, commands_here, state_dir

_DAYS = click.IntRange(0, 36_500)


@click.command()
@glob_option("--target", "globs", "targets")
@click.option("--bundle-days", type=_DAYS, metavar="N", help="In place of `keep.bundle_days`.")
@click.option("--run-days", type=_DAYS, metavar="N", help="In place of `keep.run_days`.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@place_options
def gc(globs: tuple[str, ...], bundle_days: int | None, run_days: int | None, dry_run: bool) -> int:
    """Remove unused bundles from the devices, old runs, and the builds that `bisect` kept.

    It exits 3 if a device is in use or cannot be reached. One that is disabled, or reserved by
    someone else, is left alone.
    """
    from farm.bisecting.builds import clear_builds
    from farm.cli.terminal import stdout_page
    from farm.core.runs import ExitStatus
    from farm.core.words import plural
    from farm.engine.leasing import RunContext
    from farm.engine.upkeep import clear_lab
    from farm.reports.wording import device_heading
    from farm.runs.series import store_of
    from farm.targets.leases import Holder

    config, page = chosen_config(), stdout_page()
    targets = chosen_targets(config, globs)
    verb = "would remove" if dry_run else "removed"
    with store_of(config, state_dir()) as store:
        runs = store.prune(config.keep_run_days if run_days is None else run_days, dry_run=dry_run)
        if runs and not dry_run:
            store.compact()
    page.line(f"the store: {verb} {plural(len(runs), 'run')}")

    status = ExitStatus.OK
    context = RunContext(config, state_dir(), Holder.here("farm gc"), wait=0)
    days = config.keep_bundle_days if bundle_days is None else bundle_days
    if builds := clear_builds(state_dir(), days, dry_run):
        page.line(f"bisecting: {verb} {plural(builds, 'build')}")
    for visit in clear_lab(targets, context, days, dry_run):
        device = device_heading(visit.target.name, visit.spec.name)
        for problem in visit.problems:
            page.line(
                f"{device}: {problem.cause}: {commands_here().completed(problem.message)}", "yellow"
            )
            status = ExitStatus.INCOMPLETE
        if visit.out:
            page.line(f"{device}: left alone: {commands_here().completed(visit.out.message)}")
        elif not visit.problems:
            page.line(f"{device}: {verb} {plural(len(visit.notes), 'bundle')}")
    return status

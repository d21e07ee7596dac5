"""`farm run`."""

from dataclasses import replace
from pathlib import Path

import click

from farm.cli.options import (
    FILE,
    chosen_config,
    flag_list,
    glob_option,
    not_blank,
    place_options,
    state_dir,
)
from farm.core.results import Flag


@click.command()
@glob_option("--target", "targets", "targets")
@glob_option("--tflite", "tflite", "TFLite versions")
@glob_option("--backend", "backends", "backends")
@glob_option("--suite", "suites", "test suites")
@glob_option("--case", "cases", "test cases")
@glob_option("--model", "models", "models")
@click.option("--json", type=FILE, help="Write the results as JSON.")
@click.option("--junit", type=FILE, help="Write the results as JUnit XML.")
@click.option("--html", type=FILE, help="Write the report as one HTML page.")
@click.option("--markdown", type=FILE, help="Write the report as Markdown.")
@click.option("--label", callback=not_blank, help="A name for the run, such as nightly.")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="FLAG",
    callback=flag_list,
    help=f"Exit 1 if a result has one of: {', '.join(Flag)}.",
)
@click.option("--dry-run", is_flag=True, help="Print the plan, and touch no device.")
@place_options
def run(
    json: Path | None,
    junit: Path | None,
    html: Path | None,
    markdown: Path | None,
    label: str | None,
    fail_on: tuple[Flag, ...],
    dry_run: bool,
    **globs: tuple[str, ...],
) -> int:
    """Deploy to each target, run its cases and print the matrix.

    A GLOB matches a whole name in any letter case, with * and ?. Repeat an option, or separate
    globs by commas, to select more. --suite or --case alone runs no models, and --model alone no
    test binaries.

    \b
    Exit status:
      0  everything ran and nothing failed    2  wrong usage or config, or nothing selected
      1  something failed                     3  something did not run
    """
    from farm.cli.running import print_plan, run_plan
    from farm.cli.terminal import warn
    from farm.core.selection import Selection
    from farm.engine import make_plan

    plan = make_plan(chosen_config(), Selection(**globs))
    plan = replace(plan, label=label, terms=replace(plan.terms, fail_on=fail_on))
    for warning in plan.warnings:
        warn(warning)
    if dry_run:
        print_plan(plan)
        return 0
    reports = {"json": json, "junit": junit, "html": html, "markdown": markdown}
    files = {format: file for format, file in reports.items() if file}
    return run_plan(plan, state_dir(), files).exit_code

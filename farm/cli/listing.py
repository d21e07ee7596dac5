"""`farm list`."""

import click
from msgspec.structs import asdict, replace

from farm.cli.options import (
    format_option,
    glob_option,
    place_options,
    selection_options,
    wait_option,
)
from farm.cli.places import chosen_config, state_dir


@click.command("list")
@selection_options
@glob_option("--device", "devices", "devices, and their targets")
@format_option("terminal", "json")
@wait_option
@place_options
def list_(format: str, wait: float, **globs: tuple[str, ...]) -> int:
    """List the selected cases, one to a line. A binary lists its own on a device, so this deploys.

    It exits 3 if a cell could not be listed, and 2 if nothing matches.
    """
    from farm.cli.terminal import notices, stdout_page, tell, warn, write_text
    from farm.core.runs import ExitStatus
    from farm.core.selection import Selection
    from farm.engine import make_plan, make_request
    from farm.reports.ci_commands import inert_json
    from farm.reports.json import cell_json
    from farm.runs.survey import survey

    request = make_request(chosen_config(), Selection(**globs))
    for warning in make_plan(request).warnings:
        warn(warning)
    found = survey(replace(request, state_dir=state_dir(), wait=wait), notices())
    pairs = [(cell, case) for cell, cases in found.cases.items() for case in cases]
    if format == "json":
        cases = [cell_json(cell) | asdict(case) for cell, case in pairs]
        write_text(inert_json({"schema": 1, "cases": cases}, indent=2) + "\n", None)
    else:
        stdout_page().lines(f"{cell}: {case}" for cell, case in pairs)
    if found.unlisted:
        return ExitStatus.INCOMPLETE
    if not pairs:
        tell("No case matches. A glob matches a whole name, so put * on each side of a part.")
    return ExitStatus.OK if pairs else ExitStatus.USAGE

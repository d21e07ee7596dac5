"""`farm doctor`."""

import click

from farm.cli.options import axis_option, glob_option, place_options
from farm.cli.places import chosen_config, commands_here, state_dir


@click.command()
@glob_option("--target", "targets", "targets")
@glob_option("--tflite", "tflite", "TFLite versions")
@glob_option("--backend", "backends", "backends")
@axis_option()
@glob_option("--device", "devices", "devices, and their targets")
@place_options
def doctor(**globs: tuple[str, ...]) -> int:
    """Check each device, and each bundle against it. Nothing is sent, and no suite runs.

    It exits 3 if something would keep cases from running.
    """
    from farm.cli.terminal import stdout_page, warn
    from farm.core.runs import ExitStatus
    from farm.core.selection import Selection
    from farm.core.words import plural
    from farm.engine import make_plan, make_request
    from farm.engine.leasing import RunContext
    from farm.engine.upkeep import examine_lab
    from farm.reports.content.causes import entries_for
    from farm.reports.terminal.parts import print_problem
    from farm.reports.wording import device_heading
    from farm.targets.leases import Holder

    plan = make_plan(make_request(chosen_config(), Selection(**globs)))
    for warning in plan.warnings:
        warn(warning)
    page, problems, visits = stdout_page(), [], []
    for visit in examine_lab(
        plan, RunContext(plan.request.config, state_dir(), Holder.here("farm doctor"))
    ):
        verdict = ("PROBLEM  ", "yellow") if visit.problems else ("ok       ", "green")
        if visit.out:
            verdict = ("out      ", "yellow")
            visit.remarks.append(commands_here().completed(visit.out.message))
        notes = f": {', '.join(visit.notes)}" if visit.notes else ""
        page.spans([verdict, (device_heading(visit.target.name, visit.spec.name) + notes, "")])
        for remark in visit.remarks:
            page.paragraph(remark)
        problems += visit.problems
        visits.append(visit)
    served = {visit.target.name for visit in visits if not visit.out}
    problems += [visit.out for visit in visits if visit.out and visit.target.name not in served]
    page.line()
    entries = entries_for([*map(commands_here().in_problem, problems)])
    for entry in entries:
        print_problem(entry, page)
    page.line(f"{plural(len(entries), 'problem')}." if entries else "No problem found.", "bold")
    return ExitStatus.INCOMPLETE if entries else ExitStatus.OK

"""`farm run`."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from farm.cli.build import build_for
from farm.cli.options import (
    FILE,
    PATH,
    flag_list,
    glob_option,
    no_docker_option,
    not_blank,
    place_options,
    seconds_until,
    selection_options,
    server_options,
    wait_option,
)
from farm.cli.places import chosen_config, chosen_server, state_dir, stored_runs
from farm.core.errors import Fault, UsageError
from farm.core.results import Flag

if TYPE_CHECKING:
    from farm.cli.remote import ThroughServer
    from farm.config import Config
    from farm.core.selection import Selection
    from farm.engine import Request


@click.command()
@selection_options
@glob_option("--device", "devices", "devices, and their targets")
@click.option("--bundle", type=PATH, metavar="PATH", help="Test this in place of `bundle.path`.")
@click.option("--failed", metavar="RUN", help="Only the cases that failed in this run.")
@click.option("--resume", metavar="RUN", help="Go on with this run, from where it ended.")
@click.option("--build", is_flag=True, help="Bring the bundles up to date first.")
@no_docker_option
@click.option("--json", type=FILE, help="Write the results as JSON.")
@click.option("--junit", type=FILE, help="Write the results as JUnit XML.")
@click.option("--html", type=FILE, help="Write the report as one HTML page.")
@click.option("--markdown", type=FILE, help="Write the report as Markdown.")
@click.option("--label", callback=not_blank, help="A name for the run, such as nightly.")
@click.option(
    "--revision",
    callback=not_blank,
    help="What was built, such as a commit. [default: what `farm build` recorded]",
)
@click.option(
    "--baseline",
    metavar="RUN",
    callback=not_blank,
    help="Be a gate: exit 1 only for what has broken since this run.",
)
@click.option(
    "--fail-on",
    multiple=True,
    metavar="FLAG",
    callback=flag_list,
    help=f"Exit 1 if a result has one of: {', '.join(Flag)}.",
)
@click.option(
    "--backtraces",
    type=click.IntRange(min=0),
    metavar="N",
    help="Take the stacks of this many crashes and hangs in each cell. [default: `backtraces`]",
)
@click.option(
    "--deadline", metavar="TIME", callback=seconds_until, help="End after 6h, say, or at 06:30."
)
@wait_option
@click.option(
    "--on-regression",
    metavar="COMMAND",
    callback=not_blank,
    help="Run this if a case has regressed, with a Markdown summary as its input.",
)
@click.option("--dry-run", is_flag=True, help="Print the plan, and touch no device.")
@server_options
@click.option("--detach", is_flag=True, help="Print the run's id and address, and do not wait.")
@place_options
def run(
    bundle: Path | None,
    failed: str | None,
    resume: str | None,
    build: bool,
    no_docker: bool,
    json: Path | None,
    junit: Path | None,
    html: Path | None,
    markdown: Path | None,
    label: str | None,
    revision: str | None,
    baseline: str | None,
    fail_on: tuple[Flag, ...],
    backtraces: int | None,
    deadline: float | None,
    wait: float,
    on_regression: str | None,
    dry_run: bool,
    detach: bool,
    **globs: tuple[str, ...],
) -> int:
    """Deploy to each target, run its cases and print the matrix.

    A GLOB matches a whole name in any letter case, with * and ?. Repeat an option, or separate
    globs by commas, to select more. --suite or --case alone runs no models, and --model alone no
    test binaries. A RUN is an id, the start of one, a label, or LABEL~1 for the one before.

    \b
    Exit status:
      0  everything ran and nothing failed    2  wrong usage or config, or nothing selected
      1  something failed                     3  something did not run

    With --baseline, old failures do not count, and one that cannot be compared gives 3.
    """
    from farm.cli.terminal import leaving_no_stale, tell, warn

    reports = {"json": json, "junit": junit, "html": html, "markdown": markdown}
    files = {format: file for format, file in reports.items() if file}
    with leaving_no_stale(() if dry_run else files.values()):
        from farm.cli.running import print_plan, run_in_terminal
        from farm.core.selection import Selection
        from farm.engine import make_plan
        from farm.runs.reruns import request_rest

        started = monotonic()
        selection = Selection(**globs)
        if no_docker and not build:
            raise UsageError("--no-docker says how to build. Give --build too, or leave it out.")
        server = None if dry_run else _through_server(files, on_regression, wait, detach)
        if resume is not None:
            of_a_new_run = (bundle, build, label, revision, baseline, fail_on)
            if failed is not None or any(of_a_new_run) or not selection.is_everything:
                raise UsageError(
                    "--resume takes the bundles, selection, label and --fail-on from its run, "
                    "and its revision and baseline too."
                )
            config = chosen_config()
            with stored_runs(config) as store:
                earlier = store.load(resume)
                if server and earlier.finished is None:
                    if store.is_live(earlier.id):
                        if deadline or backtraces is not None:
                            warn("It is still going, with its own --deadline and --backtraces.")
                        return server.follow(earlier, config)
                    earlier = store.load(earlier.id)  # It may have just ended.
                request = request_rest(config, earlier, store.load)
        elif chosen := _new_request(selection, failed, fail_on, bundle):
            request = _as_gate(chosen, baseline) if baseline else chosen
        elif baseline:
            raise UsageError(f"Nothing failed in run {failed}, so the gate has nothing to judge.")
        else:
            tell(f"Nothing failed in run {failed}, apart from any known failures.")
            return 0
        if backtraces is not None:
            request = replace(request, config=replace(request.config, backtraces=backtraces))
        if build and not dry_run:
            request = _built(request, no_docker, deadline)
        plan = make_plan(request)
        if resume is None:
            for warning in plan.warnings:
                warn(warning)
        if dry_run:
            print_plan(plan)
            return 0
        left = None if deadline is None else deadline - (monotonic() - started)
        request = replace(
            request, state_dir=state_dir(), wait=wait, deadline=left, revision=revision
        )
        if server:
            return server.run(request, label)
        return run_in_terminal(request, files, label, on_regression).exit_code


def _through_server(
    files: dict[str, Path], on_regression: str | None, wait: float, detach: bool
) -> "ThroughServer | None":
    if not chosen_server():
        if detach:
            raise UsageError("--detach leaves the run with a server. Name one with --server.")
        return None
    if detach and (files or on_regression):
        raise UsageError(
            "--detach does not wait for the results, so it has no reports and no --on-regression. "
            "Give those with --resume, which follows the run."
        )
    from farm.cli.remote import ThroughServer

    return ThroughServer(files, on_regression, wait=wait, detach=detach)


def _new_request(
    selection: "Selection", failed: str | None, fail_on: tuple[Flag, ...], bundle: Path | None
) -> "Request | None":
    from farm.cli.terminal import warn
    from farm.engine import make_request
    from farm.runs.other_bundle import check_sharing, with_bundle_path

    written = chosen_config()
    config = with_bundle_path(written, Path.cwd(), str(bundle)) if bundle else written
    config = replace(config, criteria=replace(config.criteria, fail_on=fail_on))
    if failed is None:
        request: Request | None = make_request(config, selection)
    else:
        request = _failures_of(failed, config, selection)
    if request and bundle:
        for warning in check_sharing(written, str(bundle), request.cells):
            warn(warning)
    return request


def _failures_of(failed: str, config: "Config", selection: "Selection") -> "Request | None":
    from farm.cli.terminal import warn
    from farm.core.runs import ExitStatus
    from farm.runs.reruns import request_failures

    with stored_runs(config) as store:
        earlier = store.load(failed)
    request = request_failures(config, selection, earlier)
    if request and earlier.criteria.bundle_path and not config.criteria.bundle_path:
        warn(
            f"Run {earlier.id} tested --bundle {earlier.criteria.bundle_path[1]}, and this run "
            "tests `bundle.path`. Give --bundle again to test the same."
        )
    if earlier.status_without_gate not in (ExitStatus.OK, ExitStatus.FAILURES):
        message = (
            f"Run {earlier.id} is incomplete, and --failed leaves out what did not run in it. "
            f"`farm run --resume {earlier.id}` runs that."
        )
        if not request:
            raise Fault("incomplete", f"Nothing is known to have failed. {message}")
        warn(message)
    return request


def _as_gate(request: "Request", name: str) -> "Request":
    """Before the run is stored, so that its own label still means the run before it."""
    from farm.cli.terminal import warn
    from farm.runs.gating import baseline_warning, with_baseline

    with stored_runs(request.config) as store:
        try:
            baseline = store.load(name)
        except UsageError as error:
            raise UsageError(f"There is no baseline {name!r}. {error}") from error
        if warning := baseline_warning(baseline, request):
            warn(warning)
        return with_baseline(request, baseline, store)


def _built(request: "Request", no_docker: bool, deadline: float | None) -> "Request":
    from farm.engine.request import FailedBuild

    builds = build_for(request.config, request.selection, no_docker, deadline=deadline)
    failed = [FailedBuild(b.job.path, b.fault.cause, str(b.fault)) for b in builds if b.fault]
    return replace(request, failed_builds=tuple(failed))

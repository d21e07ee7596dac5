"""`farm bisect`."""

from contextlib import ExitStack
from pathlib import Path

import click

from farm.cli.options import (
    PATH,
    format_option,
    glob_option,
    no_docker_option,
    not_blank,
    place_options,
    selection_options,
    wait_option,
)
from farm.cli.places import chosen_config, state_dir
from farm.core.errors import UsageError


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH)
@selection_options
@glob_option("--device", "devices", "devices")
@click.option("--good", metavar="REV", callback=not_blank, help="[default: the last good run's]")
@click.option("--bad", metavar="REV", callback=not_blank, help="[default: the first bad run's]")
@click.option("--bundles", is_flag=True, help="Search the builds at PATH..., good first, bad last.")
@click.option("--label", metavar="TEXT", callback=not_blank, help="Go by the runs with this label.")
@click.option("--slower", is_flag=True, help="Search for a model's slowdown.")
@no_docker_option
@wait_option
@format_option("terminal", "markdown", "json")
@place_options
def bisect(
    paths: tuple[Path, ...],
    good: str | None,
    bad: str | None,
    bundles: bool,
    label: str | None,
    slower: bool,
    no_docker: bool,
    wait: float,
    format: str,
    **globs: tuple[str, ...],
) -> int:
    """Find the commit of `build.source` that broke the selected cases or models.

    It exits 0 when it has found it, 1 when the ends do not differ, and 3 when it cannot tell.
    """
    from farm.bisecting import choosing, report
    from farm.bisecting.builds import commit_builds
    from farm.bisecting.candidates import Bundles, Candidates, Commits
    from farm.bisecting.judges import make_judge
    from farm.bisecting.repository import Repository
    from farm.bisecting.searching import Search, SearchEnding
    from farm.cli.build import offering_no_docker
    from farm.cli.terminal import notices, stdout_page, tell, write_text
    from farm.core.events import CaseFinished, Event
    from farm.core.selection import Selection
    from farm.runs.series import store_of

    log = notices()

    def trouble(event: Event) -> None:
        if not isinstance(event, CaseFinished):  # Each step sums those up.
            log(event)

    def detail(news: str) -> None:
        tell(f"  {news}", "dim")

    if paths and not bundles:
        raise UsageError(
            f"What is {paths[0]}? Name a case with --case, commits with --good and --bad, "
            "and builds with --bundles."
        )
    if bundles and (good or bad):
        raise UsageError("Give either --bundles, or --good and --bad.")
    config, state, selection = chosen_config(), state_dir(), Selection(**globs)
    with store_of(config, state) as store:
        breakages = choosing.find_breakages(config, selection, store, label, slower)
    selection = choosing.narrow(config, selection, breakages, tell)
    judge = make_judge(
        config, selection, state, slower=slower, wait=wait, listener=trouble, progress=detail
    )
    with ExitStack() as stack, offering_no_docker():
        candidates: Candidates
        if bundles:
            candidates = Bundles(paths)
        else:
            job = choosing.build_job(config, selection)
            repository = Repository.around(job.spec.source)
            ends = choosing.choose_ends(repository, good, bad, next(iter(breakages), None), tell)
            builds = commit_builds(config, job, repository, state, detail, docker=not no_docker)
            candidates = Commits(repository, *ends, stack.enter_context(builds))
        answer = Search(candidates, judge, tell).run()
    if format == "terminal":
        report.print_answer(answer, stdout_page())
    elif format == "json":
        write_text(report.render_json(answer, selection), None)
    else:
        write_text(report.render_markdown(answer), None)
    statuses = {SearchEnding.FOUND: 0, SearchEnding.ENDS_ALIKE: 1, SearchEnding.CANNOT_TELL: 3}
    return statuses[answer.ending]

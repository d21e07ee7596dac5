"""`farm build`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from farm.cli.options import no_docker_option, place_options, selection_options
from farm.cli.places import chosen_config, state_dir
from farm.core.errors import Fault

if TYPE_CHECKING:
    from farm.build import Built
    from farm.config import Config
    from farm.core.selection import Selection


@click.command()
@selection_options
@no_docker_option
@click.option("--force", is_flag=True, help="Build even what is current, or was made otherwise.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), default=1, metavar="N", help="Platforms at once."
)
@click.option("--show-output", is_flag=True, help="Print what the command prints, as it goes.")
@place_options
def build(
    no_docker: bool, force: bool, jobs: int, show_output: bool, **globs: tuple[str, ...]
) -> int:
    """Build the bundles that the selected targets and versions need. Exit 1 if one fails."""
    from farm.cli.terminal import stdout_page
    from farm.core.selection import Selection

    done = build_for(chosen_config(), Selection(**globs), no_docker, force, jobs, show_output)
    failed, fresh = sum(bool(each.fault) for each in done), sum(each.fresh for each in done)
    stdout_page().line(f"{fresh} built, {len(done) - fresh - failed} current, {failed} failed.")
    return int(bool(failed))


def build_for(
    config: "Config",
    selection: "Selection",
    no_docker: bool,
    force: bool = False,
    jobs: int = 1,
    show_output: bool = False,
    deadline: float | None = None,
) -> "list[Built]":
    from farm.build import build_all, plan_builds
    from farm.cli.terminal import tell
    from farm.engine.planning import select_cells

    def show(data: bytes) -> None:
        if show_output:
            tell(data.decode(errors="replace"), "dim")

    wanted = plan_builds(config, select_cells(config, selection))
    signal.signal(signal.SIGALRM, _too_late)
    signal.setitimer(signal.ITIMER_REAL, deadline or 0)
    try:
        with offering_no_docker():
            return build_all(
                config,
                wanted,
                state_dir(),
                tell,
                docker=not no_docker,
                force=force,
                at_once=jobs,
                heard=show,
            )
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def offering_no_docker() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        if fault.cause != "no-engine":
            raise
        remedy = "Start one, or give --no-docker to use this machine's compilers."
        raise Fault(fault.cause, f"{fault} {remedy}") from fault


def _too_late(*_: object) -> None:
    raise Fault("deadline", "The --deadline came before the builds were done, so nothing ran.")

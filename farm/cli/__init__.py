"""Arguments in, exit status out.

Commands import what they need when they run, so that `farm --help` and completion stay quick.
"""

import io
import os
import signal
import traceback
from collections.abc import Sequence
from contextlib import suppress

import click

from farm.cli import (
    bisect,
    build,
    check,
    completion,
    demo,
    devices,
    diff,
    doctor,
    expect,
    explain,
    gc,
    history,
    importing,
    listing,
    report,
    repro,
    run,
    runs,
    serve,
    starting,
    targets,
    token,
    visiting,
    worker,
)
from farm.cli.options import place_options
from farm.cli.places import withhold_token
from farm.cli.signals import until_signalled, was_signalled
from farm.core.errors import FarmError

_ONLY_HERE = (
    *("import", "gc", "bisect", "repro", "list", "doctor", "shell", "exec"),
    *("reserve", "release", "disable", "enable"),
)
"""They use runs or devices, and cannot go through a server."""


class _Farm(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        """An error's advice is completed here, while --config and --state are still known."""
        try:
            return super().invoke(ctx)
        except FarmError as error:
            from farm.cli.terminal import complain

            complain(str(error))
            return error.exit_status


@click.group(
    cls=_Farm, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="delegate-farm", prog_name="farm")
@place_options
def farm() -> None:
    """Run a TFLite delegate's tests on a lab of devices, with a true verdict for every case."""
    from farm.cli.terminal import show_warnings, warn

    show_warnings()
    withhold_token()
    name = click.get_current_context().invoked_subcommand
    if name in _ONLY_HERE and os.environ.get("FARM_SERVER"):
        warn(f"farm {name} does not go through FARM_SERVER. It uses this host's runs and devices.")


for command in (
    *(run.run, check.check, build.build, doctor.doctor, targets.targets, gc.gc, demo.demo),
    *(report.report, runs.runs, diff.diff, history.history, expect.expect, repro.repro),
    *(importing.import_, explain.explain, listing.list_, visiting.shell, visiting.exec_),
    *(starting.init, starting.schema, completion.completion, bisect.bisect, serve.serve),
    *(devices.devices, devices.reserve, devices.release, devices.disable, devices.enable),
    *(token.token, worker.worker),
):
    farm.add_command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    return until_signalled(lambda: _status_of(arguments))


def _status_of(arguments: Sequence[str] | None) -> int:
    try:
        return int(farm.main(arguments, "farm", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        _show(shown.getvalue())
        return 2
    except click.Abort:
        return 128 + signal.SIGINT
    except Exception:
        if was_signalled():
            raise
        _show(traceback.format_exc())
        _show("This is a fault in farm itself. What had finished is stored.\n")
        return os.EX_SOFTWARE


def _show(text: str) -> None:
    from farm.reports.ci_commands import inert

    with suppress(OSError):
        click.echo(inert(text), err=True, nl=False)

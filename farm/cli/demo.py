"""`farm demo`."""

import shlex
from pathlib import Path

import click

from farm.cli.options import PATH


@click.command()
@click.argument("folder", metavar="[DIR]", default="farm-demo", type=PATH)
def demo(folder: Path) -> int:
    """Make an example lab in DIR (farm-demo), and run it. It needs no root and no hardware."""
    from farm.cli.running import run_plan
    from farm.cli.terminal import tell
    from farm.config import load_config
    from farm.core.runs import ExitStatus
    from farm.core.selection import Selection
    from farm.demo import create_lab
    from farm.engine import make_plan

    config = load_config(create_lab(folder, tell))
    run = run_plan(make_plan(config, Selection()), config.path.parent / ".farm", {})
    tell(
        "\nThe library under test is an example, not Arm NN. "
        "Its known failures are real differences between the TFLite versions. Next:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  farm report --format html -o report.html\n"
        "  farm run --target rpi4 --suite '*CpuAcc*'\n"
        "  farm run --config xnnpack.yaml    # a model that TFLite's own delegate gets wrong"
    )
    return ExitStatus.OK if run.exit_code is ExitStatus.FAILURES else run.exit_code

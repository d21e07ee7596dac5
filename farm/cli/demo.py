"""`farm demo`."""

import shlex
from pathlib import Path

import click

from farm.cli.options import PATH

_AFTER_EXAMPLE = """
The library under test is an example, not Arm NN. \
Its known failures are real differences between the TFLite versions. Next:
  cd {folder}
  farm report --format html -o report.html
  farm run --target rpi4 --suite '*CpuAcc*'
  farm run --config xnnpack.yaml    # a model that TFLite's own delegate gets wrong"""

_AFTER_ARMNN = """
This is Arm NN 23.08's own delegate, and its known failures are real. DelegateUnitTests is linked \
to Debian's TFLite 2.14, so tests have that one column. Models run on 2.7 and 2.9 too.
rpi4 is an emulated board. It starts when a command needs it, and turns itself off when idle. Next:
  cd {folder}
  farm report --format html -o report.html
  farm run --target rpi4 --suite '*CpuAcc*'
  farm run --model '*'    # names the operator that this release gets wrong without an error"""


@click.command()
@click.argument("folder", metavar="[DIR]", default="farm-demo", type=PATH)
@click.option(
    "--armnn",
    is_flag=True,
    help="Build the real Arm NN from Debian's packages, and test it on an emulated board. "
    "It needs apt, and takes minutes.",
)
def demo(folder: Path, armnn: bool) -> int:
    """Make an example lab in DIR (farm-demo), and run it. It needs no root and no hardware."""
    from msgspec.structs import replace

    from farm.cli.running import run_in_terminal
    from farm.cli.terminal import tell
    from farm.config import load_config
    from farm.core.runs import ExitStatus
    from farm.core.selection import Selection
    from farm.demo import create_lab
    from farm.demo.armnn.lab import create_armnn_lab
    from farm.engine import make_request

    create, afterword = (create_armnn_lab, _AFTER_ARMNN) if armnn else (create_lab, _AFTER_EXAMPLE)
    config = load_config(create(folder, tell))
    run = run_in_terminal(
        replace(make_request(config, Selection()), state_dir=config.path.parent / ".farm"), {}
    )
    tell(afterword.format(folder=shlex.quote(str(folder))))
    return ExitStatus.OK if run.exit_code is ExitStatus.FAILURES else run.exit_code

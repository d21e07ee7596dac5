"""`farm explain`."""

from pathlib import Path

import click

from farm.cli.importing import LOG
from farm.cli.options import place_options
from farm.cli.places import optional_config


@click.command()
@click.argument("log", type=LOG)
@place_options
def explain(log: Path) -> None:
    """Print the causes in any log, and store nothing. A LOG of - is standard input."""
    from farm.analysis import explanation
    from farm.cli.terminal import stdout
    from farm.reports.explanation import print_explanation
    from farm.runs.log_import import read_log

    config = optional_config()
    own = config.criteria.causes if config else ()
    print_explanation(explanation.explain(read_log(log), own), stdout())

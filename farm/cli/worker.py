"""`farm worker`."""

from functools import partial

import click

from farm.cli.options import not_blank, place_options
from farm.cli.places import chosen_config, config_file, server_api, state_dir
from farm.cli.signals import on_first_signal


@click.command()
@click.option(
    "--server",
    required=True,
    envvar="FARM_SERVER",
    metavar="URL",
    help="The address of `farm serve --workers`. FARM_TOKEN has this worker's token.",
)
@click.option(
    "--name",
    required=True,
    metavar="NAME",
    callback=not_blank,
    help="That of its token. It serves the config's targets that have `worker: NAME`.",
)
@click.option("--temporal", metavar="HOST:PORT", help="The lab's own Temporal, if it has one.")
@place_options
def worker(server: str, name: str, temporal: str | None) -> None:
    """Run a server's tests on the devices that this host can reach."""
    from farm.lab.extra import require_extra

    require_extra("farm worker")
    from farm.cli.terminal import tell
    from farm.config import load_config
    from farm.worker.serving import Worker
    from farm.worker.shares import LabHost

    file = config_file() or chosen_config().path  # The second says why there is none.
    config_loader = partial(load_config, file, for_worker=True)
    with server_api(server) as api:
        serving = Worker(LabHost(name, api, config_loader, state_dir(), tell))
        serving.join()
        with on_first_signal(lambda _: serving.stop.set()):
            serving.serve(temporal)

"""`farm serve`."""

from contextlib import ExitStack
from pathlib import Path

import click

from farm.cli.options import FILE, not_blank, place_options
from farm.cli.places import config_at_hand, config_file, runs_dir
from farm.core.errors import UsageError


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    callback=not_blank,
    help="Where to listen. 0.0.0.0 lets the whole network in.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8470,
    show_default=True,
    metavar="PORT",
    help="0 takes a free one.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Answer to this host name too, such as a proxy's.",
)
@click.option(
    "--tls-cert", type=FILE, metavar="FILE", help="Serve HTTPS with this PEM certificate."
)
@click.option("--tls-key", type=FILE, metavar="FILE", help="Its key, if that is in another file.")
@click.option("--workers", is_flag=True, help="Take runs for workers. Every request needs a token.")
@click.option(
    "--temporal",
    metavar="HOST:PORT",
    callback=not_blank,
    help="With --workers, use the lab's own Temporal and not an embedded one.",
)
@place_options
def serve(
    host: str,
    port: int,
    hosts: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    workers: bool,
    temporal: str | None,
) -> None:
    """Show the stored runs and the devices in a browser, and take runs for workers."""
    from farm.cli.terminal import tell, warn, write_text
    from farm.lab.extra import require_extra
    from farm.server.app import create_app
    from farm.server.listening import checked_certificate, is_local, listen, server_of, url_of
    from farm.server.sources import Sources

    certificate = checked_certificate(tls_cert, tls_key)
    if temporal and not workers:
        raise UsageError("--temporal needs --workers.")
    if workers:
        require_extra("farm serve --workers")
    folder = runs_dir(create=workers)
    sources = Sources(folder, config=config_at_hand(folder), config_file=config_file())
    with listen(host, port) as listener, ExitStack() as started:
        names = (host, *hosts) if is_local(listener) or hosts else None
        if workers:
            from farm.server.hub.starting import taking_runs

            app = started.enter_context(taking_runs(sources, names, temporal, tell))
            if not is_local(listener) and not certificate:
                warn("Tokens cross the network as they are. Give --tls-cert, or use a TLS proxy.")
        else:
            app = create_app(sources, hosts=names)
            if not is_local(listener):
                warn("Anyone who can reach this port can read every run, with its output.")
        tell(f"Serving {folder}. Ctrl-C ends it.")
        write_text(f"{url_of(listener, certificate)}\n", None)
        server_of(app, certificate).run([listener])

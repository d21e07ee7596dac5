"""`farm serve`."""

from pathlib import Path

import click

from farm.cli.options import FILE, not_blank, place_options
from farm.cli.places import config_at_hand, config_file, runs_dir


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
@place_options
def serve(
    host: str, port: int, hosts: tuple[str, ...], tls_cert: Path | None, tls_key: Path | None
) -> None:
    """Show the stored runs and the devices in a browser."""
    from farm.cli.terminal import tell, warn, write_text
    from farm.server.app import create_app
    from farm.server.listening import checked_certificate, is_local, listen, server_of, url_of
    from farm.server.sources import Sources

    certificate = checked_certificate(tls_cert, tls_key)
    folder = runs_dir()
    sources = Sources(folder, config=config_at_hand(folder), config_file=config_file())
    with listen(host, port) as listener:
        is_guarded = is_local(listener) or hosts
        app = create_app(sources, hosts=(host, *hosts) if is_guarded else None)
        if not is_local(listener):
            warn("Anyone who can reach this port can read every run, with its output.")
        tell(f"Serving {folder}. Ctrl-C ends it.")
        write_text(f"{url_of(listener, certificate)}\n", None)
        server_of(app, certificate).run([listener])
